"""Gives the data a version: the digest of this step's result."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from roadworks.logs.catalog import find_logs, require_roles
from roadworks.logs.versions import Snapshot, refuse_leaks, stamp, version_of
from roadworks.steps.config import SnapshotStep
from roadworks.steps.context import Context
from roadworks.store.hashing import hash_file, hash_json


def run(context: Context) -> None:
    data = context.config(SnapshotStep).data
    roots = context.log_roots(data)
    found, rejected = find_logs(data, roots)
    require_roles((role for log in found for role in log.roles), rejected)

    hashes = _RememberedHashes(context, roots)
    with ThreadPoolExecutor(context.cpus) as pool:
        logs = list(pool.map(lambda log: version_of(log, hashes.of), found))
    hashes.save()
    snapshot = Snapshot(logs=logs, rejected=rejected)
    refuse_leaks(snapshot)
    context.write(snapshot)
    print(f"{len(logs)} logs, {len(rejected)} set aside. Hashed {len(hashes.fresh)} files.")


class _RememberedHashes:
    """Hashes only the files that have changed since the last snapshot of their folder."""

    def __init__(self, context: Context, roots: dict[str, Path]) -> None:
        self._files = context.store.files
        self._names = {root: f"hashes/{hash_json(str(root))}.json" for root in roots.values()}
        self._known: dict[str, list[str]] = {}
        for name in self._names.values():
            self._known |= json.loads(self._files.read(name) or "{}")
        self.fresh: set[Path] = set()

    def of(self, path: Path) -> str:
        now = stamp(path)
        then, digest = self._known.get(str(path), ("", ""))
        if now != then:
            digest = hash_file(path)
            self._known[str(path)] = [now, digest]
            self.fresh.add(path)
        return digest

    def save(self) -> None:
        for root, name in self._names.items():
            inside = {
                path: entry for path, entry in self._known.items() if path.startswith(f"{root}/")
            }
            self._files.write(name, json.dumps(inside).encode())
