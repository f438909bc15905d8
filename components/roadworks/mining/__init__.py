"""Turns a policy's failures in the simulator into training samples."""
