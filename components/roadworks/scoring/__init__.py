"""Pure functions from motion to metrics."""
