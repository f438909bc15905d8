"""What the adapters share whose simulator reaches the policy through a shim."""

import math
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from roadworks import shims
from roadworks.benchmarks.official.adapter import Adapter, Shard
from roadworks.driver.shim_server import serve_shims
from roadworks.scene.driving import Driver

SHIM_PACKAGE = "roadworks_shims"


class ShimmedAdapter(Adapter):
    """A subclass's module imports its shims, if only for type checkers: keys follow imports."""

    def prepare(self, shard: Shard) -> None:
        """With the shard's folder on its path, an interpreter can import `SHIM_PACKAGE`."""
        for source in Path(shims.__file__).parent.glob("*.py"):
            write_text(shard.folder / SHIM_PACKAGE / source.name, source.read_text())

    def serve(self, driver: Driver, shard: Shard) -> AbstractContextManager[object]:
        return serve_shims(driver, shard.folder, self.config.cameras)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def number(cell: Any) -> float | None:
    """A result file's value, or None where it is undefined."""
    return None if cell is None or not math.isfinite(cell) else float(cell)
