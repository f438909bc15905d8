"""Stores and whole caches, built from logs as the steps build them."""

import drives

from roadworks.cache.build import StoreRecipe, build_store
from roadworks.cache.index import write_index
from roadworks.cache.loader import Samples
from roadworks.cache.summary import LogSummary
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity


def build(log_folder, out, **changes):
    """Builds one store in `out`, and returns its summary."""
    config = drives.config()
    recipe = {
        "observation": config.observation,
        "labels": config.labels,
        "cache": config.cache,
        "missing_camera": "render",
        "reader": "roadworks.logs.reader:read_log",
        "rate_hz": 2,
        "max_route_kink_deg": None,
    }
    out.mkdir(parents=True, exist_ok=True)
    build_store(log_folder, StoreRecipe(**recipe | changes), out)
    return LogSummary.model_validate_json((out / LogSummary.file_name).read_bytes())


def snapshot(names):
    """A log's role is what its split ends with."""
    roles = {name: name.split("/")[0].rpartition("_")[2] for name in sorted(names)}
    logs = [LogVersion(name=n, source="s", roles=[role], digest=n) for n, role in roles.items()]
    return Snapshot(logs=logs, rejected=[])


def samples(log_folders, home, **changes):
    return Samples(*indexed(log_folders, home, **changes))


def indexed(log_folders, home, **changes):
    """A store, and the index of a cache in it."""
    store = Store(StoreConfig(uri=str(home / "store"), scratch=str(home / "scratch")))

    def publish(name, folder, parts):
        identity = Identity(kind="cache", config={"name": name}, inputs={}, code={})
        return store.publish(identity, folder, "run", {}, parts)

    summaries, links = {}, {}
    for folder in log_folders:
        name = f"{folder.parent.name}/{folder.name}"
        with store.draft() as out:
            summaries[name], links[name] = (
                build(folder, out, **changes),
                publish(name, out, {}).link,
            )
    with store.draft() as out:
        usable = write_index(snapshot(summaries), summaries, out)
        return store, publish("index", out, {name: links[name] for name in usable})
