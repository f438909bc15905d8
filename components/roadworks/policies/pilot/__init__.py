"""A flow-matching planner on a frozen backbone, after SimForge Pilot."""
