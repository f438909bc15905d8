"""Hashes listed logs, and remembers the hashes: `hashes/<root>/<page>.json` in the store."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from roadworks.logs.catalog import FoundLog
from roadworks.logs.roots import DataRoot
from roadworks.logs.versions import OWN_MAP, SYNC_FILE, LogVersion, city_map
from roadworks.store.files import Files, Listing
from roadworks.store.hashing import hash_file, hash_json
from roadworks.store.threads import in_threads

_Value = TypeVar("_Value")
_PAGES = 256
_LOGS_BETWEEN_SAVES = 256


def page_of(log: FoundLog) -> int:
    """Shards take whole pages, so that each page has one writer, however many shards there are."""
    return zlib.crc32(log.name.encode()) % _PAGES


class _Page:
    """Values that hold for as long as their stamps do. Losing one costs only time."""

    def __init__(self, store: Files, name: str, blank: bool) -> None:
        self._store, self._name, self._changed = store, name, False
        try:
            self._known: dict[str, Any] = {} if blank else json.loads(store.read(name) or "{}")
        except ValueError:
            self._known = {}

    def recall(self, key: str, stamp: str, compute: Callable[[], _Value]) -> _Value:
        if key not in self._known or self._known[key][0] != stamp:
            self._known[key], self._changed = (stamp, compute()), True
        value: _Value = self._known[key][1]
        return value

    def save(self) -> None:
        if self._changed:
            self._store.write(self._name, json.dumps(self._known).encode())
            self._changed = False


class Hasher:
    """For the logs of one root. It refuses what has changed since it was listed."""

    def __init__(self, root: DataRoot, maps_stamp: str, store: Files, afresh: bool) -> None:
        self._root, self._maps_stamp, self._store, self._afresh = root, maps_stamp, store, afresh
        self._maps = self._as_listed("maps", maps_stamp)
        self._map_hashes: dict[str, str] = {}
        self.hashed: list[str] = []
        """The files that it had to read."""

    def versions(self, logs: Sequence[FoundLog]) -> Iterator[LogVersion]:
        numbers = set(map(page_of, logs))
        pages = dict(zip(numbers, in_threads(self._page, numbers), strict=True))
        for start in range(0, len(logs), _LOGS_BETWEEN_SAVES):
            batch = logs[start : start + _LOGS_BETWEEN_SAVES]
            contents = in_threads(lambda log: self._content(log, pages[page_of(log)]), batch)
            in_threads(_Page.save, pages.values())
            for log, (hashes, city) in zip(batch, contents, strict=True):
                road = {OWN_MAP: self._map_hash(city)} if city else {}
                yield LogVersion.of(log, hashes | road)

    def _page(self, name: object) -> _Page:
        return _Page(self._store, f"hashes/{hash_json(self._root.uri)}/{name}.json", self._afresh)

    def _content(self, log: FoundLog, page: _Page) -> tuple[dict[str, str], str | None]:
        """The hashes of its own files, and the name of the city map that it uses."""
        folder = f"logs/{log.name}"
        hashes = page.recall(folder, log.stamp, partial(self._hash_log, folder, log.stamp, page))
        if not self._maps or OWN_MAP in hashes or SYNC_FILE not in hashes:
            return hashes, None
        city = page.recall(f"city of {folder}", hashes[SYNC_FILE], partial(self._city, folder))
        return hashes, city if city in self._maps else None

    def _hash_log(self, folder: str, stamp: str, page: _Page) -> dict[str, str]:
        files = self._as_listed(folder, stamp)
        hashes = {name: self._hash(folder, name, files, page) for name in files}
        self._as_listed(folder, stamp)
        return hashes

    def _city(self, folder: str) -> str | None:
        with self._root.borrowed(f"{folder}/{SYNC_FILE}") as path:
            return city_map(path)

    def _map_hash(self, city: str) -> str:
        if city not in self._map_hashes:
            page = self._page(f"maps/{city}")
            self._map_hashes[city] = self._hash("maps", city, self._maps, page)
            self._as_listed("maps", self._maps_stamp)
            page.save()
        return self._map_hashes[city]

    def _hash(self, folder: str, name: str, files: Listing, page: _Page) -> str:
        def read() -> str:
            self.hashed.append(f"{folder}/{name}")
            with self._root.borrowed(f"{folder}/{name}") as path:
                return hash_file(path)

        return page.recall(f"{folder}/{name}", hash_json(files[name]), read)

    def _as_listed(self, folder: str, stamp: str) -> Listing:
        if self._root.stamp(files := self._root.listing(folder)) != stamp:
            raise self._root.changed(folder)
        return files
