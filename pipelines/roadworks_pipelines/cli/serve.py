"""`roadworks serve`: a checkpoint at the wheel of a simulator that the user starts."""

import os
import sys
from typing import Annotated, Literal

import typer

from roadworks.driver.alpasim.config import ServerConfig
from roadworks.settings import validated
from roadworks_pipelines.cli.model_names import (
    ModelName,
    model_to_drive,
    provenance_in,
    warn_of_lost_options,
)
from roadworks_pipelines.cli.options import StoreUri, open_store

app = typer.Typer(help="Serve a policy to a simulator.", no_args_is_help=True)
_DEFAULT = ServerConfig()


@app.command()
def alpasim(
    model: ModelName,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(envvar="ROADWORKS_DRIVER", help="Driver settings, as driver.veto=true."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="ALPASIM_DRIVER_PORT", help="0 for a free one.")
    ] = _DEFAULT.port,
    host: Annotated[
        str, typer.Option(envvar="ALPASIM_DRIVER_HOST", help="Whoever reaches it can use it.")
    ] = _DEFAULT.host,
    camera: Annotated[
        list[str] | None,
        typer.Option(help="A logical id, as front=ID or front_left=ID. Repeat it for each camera."),
    ] = None,
    max_rollouts: Annotated[int, typer.Option(min=1, help="Open at once.")] = _DEFAULT.max_rollouts,
    max_message_mb: Annotated[int, typer.Option(min=1, max=1024)] = _DEFAULT.max_message_mb,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    store: StoreUri = None,
) -> None:
    """Serve a policy as an AlpaSim driver, until it is stopped."""
    chosen = (choice.rpartition("=") for choice in camera or ())
    settings = {
        "host": host or _DEFAULT.host,
        "port": port,
        "cameras": _DEFAULT.cameras | {role or "front": (name,) for role, _, name in chosen},
        "max_rollouts": max_rollouts,
        "max_message_mb": max_message_mb,
    }
    config = validated(ServerConfig, settings)
    opened = open_store(store)
    checkpoint, driver = model_to_drive(opened, model, overrides or [])
    warn_of_lost_options(opened, model, provenance_in(checkpoint).network.model, driver)
    as_json = config.model_dump_json(), driver.model_dump_json()
    command = [sys.executable, "-P", "-m", "roadworks.driver.alpasim"]
    os.execv(sys.executable, [*command, str(checkpoint), *as_json, device])
