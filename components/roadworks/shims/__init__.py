"""Code that runs in a simulator's own interpreter, as the package `roadworks_shims`.

It may use Python 3.9, NumPy 1.x, that simulator's modules and relative imports, and nothing else.
"""
