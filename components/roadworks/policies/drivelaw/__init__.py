"""DriveLaW (2025): a planner that reads the features of a video generator."""
