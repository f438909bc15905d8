"""The policy beside a simulator. It serves until SIGTERM, then puts the results in the store."""

import argparse
import os
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from roadworks.benchmarks.official.adapter import Adapter, Shard
from roadworks.benchmarks.official.order import KEPT, Order, Place, Receipt, open_adapter
from roadworks.benchmarks.official.rows import described, read_rows
from roadworks.driver.controls import ConstantVelocity
from roadworks.errors import RoadworksError, UsageError
from roadworks.scene.driving import Driver, Plan, Situation
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.results import TABLE_FILE
from roadworks.store.runs import Run

_POLL_S = 0.1


class _Watched:
    """Keeps a driver's error, which a simulator would score as bad driving, or just log."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self.frame_ages_s, self.cameras = driver, driver.frame_ages_s, driver.cameras
        self.error: Exception | None = None
        self.was_asked = False

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        self.was_asked = True
        try:
            return self._driver.plan(situations)
        except Exception as error:
            self.error = self.error or error
            raise


def main() -> int:
    parser = argparse.ArgumentParser(f"python -m {__package__}.sidecar", description=__doc__)
    for name in ("run", "step", "order", "--store", "--scratch"):
        parser.add_argument(name)
    parser.add_argument("--root", type=Path)
    parser.add_argument("--first-port", type=int)
    options = parser.parse_args()
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    run = Run.open(Store(StoreConfig(uri=options.store, scratch=options.scratch)), options.run)
    order = Order.fetch(run, options.step, options.order)
    place, adapter = Place(options.root, options.first_port), open_adapter(order.benchmark)
    if (shard := order.shard(place)).folder.exists():
        # Kubernetes restarts every sidecar, but what the simulator did without one is void.
        print("The policy has ended before, and does not start again.", file=sys.stderr)
        return RoadworksError.exit_status
    shard.folder.mkdir()

    with run.store.draft() as out:
        try:
            was_asked = _serve(adapter, _driver(run.store, order), shard, place, signals)
        except Exception as error:
            permanent = isinstance(error, UsageError)
            receipt = Receipt(policy_error=described(error), permanent=permanent)
        else:
            receipt = _harvest(adapter, shard, was_asked, out)
        (out / receipt.file_name).write_bytes(receipt.encoded())
        run.store.publish(order.identity, out, run.id, inputs={}, parts={})
    return RoadworksError.exit_status if receipt.policy_error else 0


def _driver(store: Store, order: Order) -> Driver:
    if order.checkpoint is None:
        return ConstantVelocity()
    from roadworks.driver.neural import NeuralDriver  # a control needs no torch

    return NeuralDriver.load(store.open(order.checkpoint), order.device, order.driver)


def _serve(
    adapter: Adapter, driver: Driver, shard: Shard, place: Place, signals: list[int]
) -> bool:
    """Returns whether the simulator asked for any plan."""
    watched = _Watched(driver)
    adapter.prepare(replace(shard, cameras=driver.cameras))
    with adapter.serve(watched, shard):
        _open_to_all(shard.folder)
        place.ready.touch()
        while not signals and watched.error is None:
            time.sleep(_POLL_S)
    if watched.error is not None:
        raise watched.error
    return watched.was_asked


def _open_to_all(folder: Path) -> None:
    """The makers' containers run as other users. On a machine, the folder above is private."""
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o777 if os.access(path, os.X_OK) else 0o666)


def _harvest(adapter: Adapter, shard: Shard, was_asked: bool, out: Path) -> Receipt:
    table, receipt = read_rows(adapter, shard)
    if len(table) and not was_asked:
        receipt.fault = "The simulator has results, but never asked the policy for a plan."
    elif len(table):
        table.to_parquet(out / TABLE_FILE)
    for pattern in adapter.kept:
        for path in filter(Path.is_file, shard.folder.glob(pattern)):
            copy = out / KEPT / path.relative_to(shard.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return receipt


if __name__ == "__main__":
    sys.exit(main())
