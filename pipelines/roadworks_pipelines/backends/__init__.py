"""Backends translate a graph for an engine."""
