"""Artifacts, run records and step identity."""
