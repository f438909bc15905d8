"""Data roots whose logs are a few bytes each, for all that never reads a log."""

import pyarrow as pa
from py123d.api.utils.arrow_metadata_utils import add_metadata_to_arrow_schema
from py123d.datatypes import LogMetadata

from roadworks.logs.config import DataConfig
from roadworks.store.files import open_files

TOWN_MAP = "maps/city/city_town.arrow"


def put_log(place, name, location=None, files=None):
    """With a `location`, its `sync.arrow` is real enough to name a city's map."""
    split, log = name.split("/")
    sync = name.encode()
    if location is not None:
        metadata = LogMetadata("city", split, log, location, None)
        schema, sink = (
            add_metadata_to_arrow_schema(pa.schema([]), metadata),
            pa.BufferOutputStream(),
        )
        pa.ipc.new_file(sink, schema).close()
        sync = sink.getvalue().to_pybytes()
    for file, data in ({"sync.arrow": sync, "camera/0.jpg": b"pixels"} | (files or {})).items():
        open_files(place).write(f"logs/{name}/{file}", data)


def put_logs(place, *names):
    for name in names:
        put_log(place, name)


def data_config(place, **source):
    roles = {"train": ["*_train"], "val": ["*_val"], "eval": ["*_val"]}
    sources = {"logs": {"root": place} | roles | source}
    return DataConfig(root=place, sources=sources, missing_camera="skip", never_train_on=["*_test"])
