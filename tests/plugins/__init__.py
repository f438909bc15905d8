"""Examples of what can be plugged in by import path. The contract tests run on them too."""
