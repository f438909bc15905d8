"""Gives training the champion's weights, or the downloaded ones while there is no champion."""

import shutil

from roadworks.reporting.config import ModelStep
from roadworks.steps.context import Context
from roadworks.tracking.champions import History


def run(context: Context) -> None:
    history = History(context.store, context.config(ModelStep).model)
    start = history.current
    # On the data that made the champion, start where it did. Training is then all reuse, where
    # otherwise each promotion would set off another night of training on the same samples.
    if start is not None and start.cache == context.inputs["index-cache"].digest:
        start = history.version(start.parent)
    link = start.checkpoint if start else context.inputs["weights"].link
    # An exact copy has the same digest, by which later steps tell whose weights these are.
    shutil.copytree(context.store.open(link), context.out, dirs_exist_ok=True)
    print(f"Starting from version {start.version}." if start else "Starting from scratch.")
