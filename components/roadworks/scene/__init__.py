"""Drives, observations and plans. Ego frame: rear axle, x forward, y left, SI units."""
