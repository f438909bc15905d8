"""Odyssey: long closed-loop routes through reconstructed nuPlan scenes."""
