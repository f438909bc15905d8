"""Benchmarks: a fixed list of scenes, and a row of metrics for each."""
