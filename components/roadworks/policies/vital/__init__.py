"""VITAL: plans as visual motion tokens, plus a few residual values that make them exact."""
