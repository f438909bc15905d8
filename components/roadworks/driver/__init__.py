"""Drivers: from a situation to a plan."""
