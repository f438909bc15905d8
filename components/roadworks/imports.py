"""Importing torch or MLflow makes a million objects, of which the collector can free none."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

atexit.register(gc.freeze)  # or the interpreter takes a second to leave


@contextmanager
def long_import() -> Iterator[None]:
    """Keeps the garbage collector from going through them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
