"""The built-in closed-loop simulator."""
