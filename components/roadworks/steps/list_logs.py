"""Fixes the list of logs that all shards of a run work on, whatever arrives later."""

from roadworks.logs.catalog import catalog_behind
from roadworks.steps.config import THE_LOGS
from roadworks.steps.context import Context


def run(context: Context) -> None:
    catalog = catalog_behind(context.identity.inputs[THE_LOGS])
    context.write(catalog)
    print(f"{len(catalog.logs)} logs, {len(catalog.rejected)} set aside.")
