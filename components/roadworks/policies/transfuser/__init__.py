"""Latent TransFuser with a flow-matching planner."""
