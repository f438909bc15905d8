"""`python -m roadworks.driver.alpasim CHECKPOINT SERVER DRIVER DEVICE`, for `roadworks serve`."""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from roadworks.driver.alpasim.config import ServerConfig
from roadworks.driver.alpasim.server import serving
from roadworks.driver.config import DriverConfig
from roadworks.driver.neural import NeuralDriver
from roadworks.errors import RoadworksError
from roadworks.policies.config import WEIGHTS_FILE
from roadworks.scene.driving import Driver, Frame, Situation
from roadworks.scene.geometry import Polyline
from roadworks.store.hashing import hash_file, hash_json


def serve(checkpoint: Path, config: ServerConfig, options: DriverConfig, device: str) -> None:
    driver = NeuralDriver.load(checkpoint, device, options)
    _warm_up(driver)
    model_id = hash_json([hash_file(checkpoint / WEIGHTS_FILE), options.changes])[:12]
    if options.changes:
        print(f"Driver settings: {json.dumps(options.changes)}", file=sys.stderr)
    with serving(driver, config, model_id) as address:
        print(f"The AlpaSim driver listens on {address}. Ctrl-C stops it.", file=sys.stderr)
        while True:
            time.sleep(1)  # briefly, since a signal that reaches another thread wakes nobody


def _warm_up(driver: Driver) -> None:
    """The first plan is slow, and the challenge counts the time of every `drive`."""
    frames = [Frame(0.0, np.zeros((8, 8, 3), np.uint8), camera) for camera in driver.cameras]
    driver.plan([Situation(0.0, np.zeros(3), 0.0, Polyline(np.zeros((1, 2))), 0.0, frames)])


def main(checkpoint: str, config: str, driver: str, device: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            options = DriverConfig.model_validate_json(driver)
            serve(Path(checkpoint), ServerConfig.model_validate_json(config), options, device)
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
