"""The arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import Run


class EngineName(StrEnum):
    argo = "argo"
    kubeflow = "kubeflow"


Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OVERRIDE]...", help="Such as profile=small or posttrain.lr=1e-4."),
]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run id, or latest.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
StoreUri = Annotated[
    str | None,
    typer.Option(
        "--store", envvar="ROADWORKS_STORE", help="The runs' store.uri, if not the default."
    ),
]
Backend = Annotated[EngineName, typer.Option("--backend")]
ClusterFile = Annotated[
    Path | None,
    typer.Option(
        "--cluster",
        envvar="ROADWORKS_CLUSTER",
        help="A YAML file with the key `cluster`, such as the chart's values.",
    ),
]


def open_store(uri: str | None) -> Store:
    return Store(StoreConfig(uri=uri))


def open_run(name: str, store: str | None) -> Run:
    return Run.open(open_store(store), name)
