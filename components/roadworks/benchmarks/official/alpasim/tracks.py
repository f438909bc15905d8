"""Each track's scenes, data and renderer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from roadworks.benchmarks.official.adapter import Need, Process, Scene, Shard
from roadworks.benchmarks.official.alpasim.adapter import USER_CONFIG, AlpaSim, service
from roadworks.benchmarks.official.alpasim.config import (
    AlpaSimNuPlanConfig,
    AlpaSimPhysicalAIConfig,
)
from roadworks.errors import UsageError

_NUREC_CAMERAS = (
    "camera_front_wide_120fov",
    "camera_front_tele_30fov",
    "camera_cross_left_120fov",
    "camera_cross_right_120fov",
    "camera_rear_left_70fov",
    "camera_rear_right_70fov",
)
_NUPLAN_CAMERAS = ("CAM_F0", "CAM_L0", "CAM_L1", "CAM_L2", "CAM_R0", "CAM_R1", "CAM_R2", "CAM_B0")

# The wizard writes the path at which Docker would mount the scenes, and has no setting for it.
_UNMOUNT = """import pathlib, sys
file = pathlib.Path(sys.argv[1])
file.write_text(file.read_text().replace("/mnt/nre-data", ascii(sys.argv[2])))"""


class PhysicalAI(AlpaSim):
    published_scenes, preset = 441, "e2e_challenge=dev"
    services = ("driver", "controller", "renderer", "physics")
    config: AlpaSimPhysicalAIConfig

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        yield Need(
            self.config.data,
            "Download the suite's NuRec scenes (.usdz, gated on Hugging Face as"
            " nvidia/PhysicalAI-Autonomous-Vehicles-NuRec), and set data to their folder.",
        )
        yield Need(
            self.config.ego_hoods,
            "Set ego_hoods to a copy of data/nre-artifacts/ego-hoods of AlpaSim's checkout.",
        )

    def scenes(self) -> list[Scene]:
        try:
            suites = pd.read_csv(self.config.scene_list, usecols=["test_suite_id", "scene_id"])
        except ValueError:
            raise _not_a_list(self.config.scene_list, "sim_suites_curated.csv") from None
        names = suites["scene_id"][suites["test_suite_id"] == self.config.suite]
        return [
            Scene(name, name.removeprefix("clipgt-"), _NUREC_CAMERAS)
            for name in sorted(names.dropna())
        ]

    def _data_settings(self) -> dict[str, dict[str, Any]]:
        return {"scenes": {"local_usdz_dir": self.config.data}}

    def _world(self, shard: Shard) -> list[Process]:
        config, plain, folder = self.config, self._without_gpu, shard.folder
        unmount = [plain.python, "-c", _UNMOUNT, f"{folder}/{USER_CONFIG}", config.data]
        loading = [f"--artifact-glob={config.data}/**/*.usdz"]
        loading += [f"--cache-size={self._cached_scenes}"]
        renderer = [config.renderer.python, "serve-grpc", *loading, "--no-enable-nrend"]
        renderer += [f"--egocar-hood-dir={config.ego_hoods}", "--enable-editing-actors"]
        renderer += [f"--download-cache-dir={folder}/nurec", "--max-workers=4"]
        renderer += ["--enable-harmonizer"] if config.harmonizer else []
        physics = [plain.python, "-m", "alpasim_physics.server", *loading, "--use-ground-mesh=true"]
        return [
            Process("scene-paths", plain, unmount, "init"),
            service("renderer", shard, config.renderer, *renderer, OMP_NUM_THREADS="1"),
            service("physics", shard, config.simulator, *physics, WARP_CACHE_PATH=f"{folder}/warp"),
        ]


class NuPlan(AlpaSim):
    published_scenes, preset = 1485, "e2e_challenge_nuplan=full"
    services = ("driver", "controller", "renderer")
    config: AlpaSimNuPlanConfig

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        for part in ("navtest/assets", "navtest/configs", "nuplan_test"):
            yield Need(
                f"{self.config.data}/{part}",
                "Unpack the Hugging Face data set OpenDriveLab/AlpasimChallenge2026_nuplan_track,"
                " and set data to its folder.",
            )

    def scenes(self) -> list[Scene]:
        """A name is the log's, a hyphen and a token."""
        try:
            names = yaml.safe_load(Path(self.config.scene_list).read_bytes())["scenes"]["scene_ids"]
            return [Scene(name, name.rsplit("-", 1)[0], _NUPLAN_CAMERAS) for name in sorted(names)]
        except (OSError, yaml.YAMLError, TypeError, KeyError, AttributeError):
            raise _not_a_list(self.config.scene_list, "navtest_full.yaml") from None

    def _data_settings(self) -> dict[str, dict[str, Any]]:
        return {"defines": {"worldengine_root": self.config.data}}

    def _world(self, shard: Shard) -> list[Process]:
        simulator = self.config.simulator
        renderer = [simulator.python, "-m", "alpasim_mtgs.server.main"]
        renderer += [f"--user-config={shard.folder}/{USER_CONFIG}"]
        renderer += [f"--cache-size={self._cached_scenes}"]
        return [service("renderer", shard, simulator, *renderer)]


def _not_a_list(path: str, example: str) -> UsageError:
    return UsageError(f"scene_list must be a file like AlpaSim's {example}, and {path} is not.")
