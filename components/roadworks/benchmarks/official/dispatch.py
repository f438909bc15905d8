"""Drives scenes in shards, and keeps what is done, so that another try fills only the gaps."""

import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock

import pandas as pd

from roadworks.benchmarks.config import OfficialBenchmarkConfig
from roadworks.benchmarks.official.adapter import Scene
from roadworks.benchmarks.official.order import KEPT, Order, Receipt
from roadworks.benchmarks.official.scene_list import deal
from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.errors import RoadworksError, UsageError
from roadworks.store.artifacts import Link
from roadworks.store.identity import Identity
from roadworks.store.results import TABLE_FILE
from roadworks.store.runs import Run

Launch = Callable[[Order, int, Event], str | None]
"""Runs a shard in one of `shards_at_once` slots until it ends or the event is set."""


@dataclass
class Ledger:
    """One driver's finished shards. The newest attempt under `identity` links to all of them."""

    run: Run
    identity: Identity
    scenes: Sequence[Scene]
    checkpoint: Link | None
    driver: DriverConfig = PLAIN
    link: Link | None = None
    shards: dict[str, Link] = field(default_factory=dict)
    crashes: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """These two are of this try only."""

    def __post_init__(self) -> None:
        if found := self.run.store.find(self.identity):
            self.link, self.shards = found.link, dict(found.parts)

    def add(self, shard: Link) -> None:
        self._publish(self.shards | {f"shard-{len(self.shards):05d}": shard})

    def clear(self) -> None:
        self._publish({})

    def table(self) -> pd.DataFrame:
        """In the list's order, however the scenes were dealt."""
        tables = [pd.read_parquet(folder / TABLE_FILE) for folder in self._folders()]
        if not tables:
            return pd.DataFrame(columns=["scene"])
        table = pd.concat(tables, ignore_index=True).infer_objects()
        places = {scene.name: place for place, scene in enumerate(self.scenes)}
        order = table.assign(place=table["scene"].map(places)).sort_values(["place", "rollout"])
        return table.loc[order.index].reset_index(drop=True)

    def kept(self) -> list[Path]:
        return [folder / KEPT for folder in self._folders()]

    def gaps(self) -> list[Scene]:
        done = set(self.table()["scene"])
        return [scene for scene in self.scenes if scene.name not in done]

    def shortfall(self) -> str | None:
        """Which scenes are missing and why, in brief."""
        if not (gaps := self.gaps()):
            return None
        crashed = [scene.name for scene in gaps if scene.name in self.crashes]
        sentences = [f"lacks {len(gaps)} of {len(self.scenes)} scenes."]
        if crashed:
            reason = self.crashes[crashed[0]].removesuffix(".")
            sentences.append(f"{len(crashed)} crashed, such as {crashed[0]}: {reason}.")
        elif not self.faults:
            sentences.append(f"The simulator reported nothing for {gaps[0].name}.")
        return " ".join([*sentences, *list(dict.fromkeys(self.faults))[:2]])

    def _folders(self) -> list[Path]:
        return [self.run.store.open(link) for link in self.shards.values()]

    def _publish(self, shards: dict[str, Link]) -> None:
        inputs = {"checkpoint": self.checkpoint} if self.checkpoint else {}
        with self.run.store.draft() as empty:
            published = self.run.store.publish(self.identity, empty, self.run.id, inputs, shards)
        self.link, self.shards = published.link, shards


@dataclass(frozen=True)
class Dispatcher:
    step: str
    benchmark: OfficialBenchmarkConfig
    device: str
    launch: Launch

    def fill(self, ledger: Ledger, on_shard: Callable[[], None] = lambda: None) -> None:
        """Tries each gap once. A dead simulator costs its shard; a failing policy raises."""
        stop, lock, slots = Event(), Lock(), SimpleQueue[int]()
        for slot in range(self.benchmark.shards_at_once):
            slots.put(slot)

        def drive(scenes: tuple[Scene, ...]) -> None:
            if stop.is_set():
                return
            order, slot = self._order(ledger, scenes), slots.get()
            try:
                fault = self.launch(order, slot, stop)
                with lock:
                    _collect(ledger, order, fault)
            except BaseException:
                stop.set()
                raise
            finally:
                slots.put(slot)

        with ThreadPoolExecutor(self.benchmark.shards_at_once) as pool:
            try:
                shards = deal(ledger.gaps(), self.benchmark.shards)
                for future in as_completed([pool.submit(drive, scenes) for scenes in shards]):
                    future.result()
                    on_shard()
            finally:
                stop.set()  # also on SIGTERM: those that run shut down, and keep what they have

    def _order(self, ledger: Ledger, scenes: tuple[Scene, ...]) -> Order:
        order = Order(
            name=secrets.token_hex(6),
            step=self.step,
            benchmark=self.benchmark,
            scenes=scenes,
            checkpoint=ledger.checkpoint,
            driver=ledger.driver,
            device=self.device,
        )
        order.post(ledger.run)
        return order


def _collect(ledger: Ledger, order: Order, fault: str | None) -> None:
    store = ledger.run.store
    artifact = store.find(order.identity)
    receipt = Receipt.of(store, artifact) if artifact else None
    receipt = receipt or Receipt(fault=None if fault else "The policy stored no results.")
    for text in filter(None, (fault, receipt.fault)):
        print(f"Shard {order.name}: {text}")
        ledger.faults.append(text.splitlines()[0])
    if receipt.policy_error:
        kind = UsageError if receipt.permanent else RoadworksError
        raise kind(f"The policy failed, so there is no score. {receipt.policy_error}")
    for scene, reason in receipt.crashes.items():
        print(f"Crashed: {scene}: {reason}")
    ledger.crashes |= receipt.crashes
    if artifact and TABLE_FILE in artifact.files:
        ledger.add(artifact.link)
