"""What AlpaSim's tracks share.

AlpaSim's wizard only writes the configs here. Its services then run as plain processes, which
needs no Docker, and so works inside one pod.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import PurePosixPath
from typing import Any, ClassVar, get_args

import pandas as pd
import yaml

from roadworks.benchmarks.official.adapter import Adapter, Crash, Need, Process, Result, Shard
from roadworks.benchmarks.official.alpasim.config import AlpaSimConfig
from roadworks.benchmarks.official.alpasim.results import SUMMARY, Failure, read_summary
from roadworks.benchmarks.official.config import Installation
from roadworks.driver.alpasim.config import ServerConfig
from roadworks.driver.alpasim.server import serving
from roadworks.scene.driving import Driver

LOOPBACK = "127.0.0.1"
USER_CONFIG = "generated-user-config-0.yaml"
_SERVICES = ("driver", "controller", "renderer", "physics")


def port_of(service: str, shard: Shard) -> int:
    return shard.ports[_SERVICES.index(service)]


def service(name: str, shard: Shard, where: Installation, *command: str, **env: str) -> Process:
    """One of AlpaSim's gRPC servers."""
    port = port_of(name, shard)
    listening = [*command, f"--host={LOOPBACK}", f"--port={port}"]
    return Process(name, where, listening, "service", port, env)


class AlpaSim(Adapter):
    metric, kept = "scene_score", (SUMMARY,)
    navigation = "the recorded drive on lane centres, 40 to 80 m ahead"
    config: AlpaSimConfig
    preset: ClassVar[str]
    """The challenge's, as `group=name` among the wizard's configs."""
    services: ClassVar[tuple[str, ...]]
    """Those that the runtime calls."""

    @abstractmethod
    def _data_settings(self) -> dict[str, dict[str, Any]]:
        """The wizard's settings that say where the scenes are."""

    @abstractmethod
    def _world(self, shard: Shard) -> list[Process]:
        """What runs after the wizard to show the scenes."""

    @property
    def rollouts(self) -> int:
        return self.config.rollouts

    @property
    def _cached_scenes(self) -> int:
        """One more than are driven, so that a service evicts none that is in use."""
        return self.config.rollouts_at_once + 1

    @property
    def _without_gpu(self) -> Installation:
        """In a pod, each container that asks for a GPU takes a whole one."""
        return self.config.simulator.model_copy(update={"gpus": 0})

    def needs(self) -> Iterator[Need]:
        simulator = self.config.simulator
        preset = PurePosixPath(simulator.root, "src/wizard/configs", self.preset.replace("=", "/"))
        yield Need(
            simulator.python,
            "Install AlpaSim (NVlabs/alpasim), and set simulator.python to its interpreter.",
        )
        yield Need(
            f"{preset}.yaml",
            "Set simulator.root to a checkout of NVlabs/alpasim, on the branch e2e_challenge.",
        )

    def prepare(self, shard: Shard) -> None:
        addresses = {name: [f"{LOOPBACK}:{port_of(name, shard)}"] for name in self.services}
        at_once = self.config.rollouts_at_once
        endpoints = {name: {"n_concurrent_rollouts": at_once} for name in self.services}
        settings = self._data_settings() | {
            "wizard": {
                "log_dir": str(shard.folder),
                "run_method": "NONE",
                "run_sim_services": [],
                "external_services": addresses,
                "validate_mount_points": False,
            },
            "runtime": {
                "endpoints": {**endpoints, "sensorsim_cache_size": self._cached_scenes},
                "simulation_config": {"n_rollouts": self.rollouts},
            },
            "eval": {
                "allow_aggregation_with_failed_rollouts": True,
                "video": {"render_video": False},
            },
        }
        names = [scene.name for scene in shard.scenes]
        settings.setdefault("scenes", {}).update(scene_ids=names, test_suite_id=None)
        (group := shard.folder / "configs/roadworks").mkdir(parents=True)
        (group / "shard.yaml").write_text("# @package _global_\n" + yaml.safe_dump(settings))

    def serve(self, driver: Driver, shard: Shard) -> AbstractContextManager[object]:
        config = ServerConfig(
            host=LOOPBACK,
            port=port_of("driver", shard),
            cameras={camera: (name,) for camera, name in self.config.cameras.items()},
            replan_s=self.config.replan_s,
            # With room for those that a crash leaves open.
            max_rollouts=max(32, 2 * self.config.rollouts_at_once),
        )
        return serving(driver, config)

    def processes(self, shard: Shard) -> Sequence[Process]:
        plain, folder = self._without_gpu, shard.folder
        wizard = [plain.python, "-m", "alpasim_wizard", f"--config-dir={folder}/configs"]
        wizard += [f"+{self.preset}", "+roadworks=shard", f"hydra.run.dir={folder}/hydra"]
        controller = [plain.python, "-m", "alpasim_controller.server"]
        controller += [f"--config={folder}/controller-config.yaml"]
        controller += [f"--log_dir={folder}/controller"]
        runtime = [plain.python, "-m", "alpasim_runtime.simulate", f"--log-dir={folder}"]
        runtime += [f"--user-config={folder}/{USER_CONFIG}"]
        runtime += [f"--network-config={folder}/generated-network-config.yaml"]
        runtime += [f"--eval-config={folder}/eval-config.yaml"]
        return [
            Process("wizard", plain, [*wizard, *self.config.overrides], "init"),
            *self._world(shard),
            service("controller", shard, plain, *controller),
            Process("runtime", plain, runtime),
        ]

    def read(self, shard: Shard) -> Iterable[Result | Crash]:
        summary = shard.folder / SUMMARY
        return read_summary(summary) if summary.exists() else ()

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        """As AlpaSim does, km per incident is taken for each rollout number and then averaged."""
        sums = table.groupby("rollout")[["dist_traveled_m", "offroad_or_collision_at_fault"]].sum()
        km, incidents = sums["dist_traveled_m"] / 1000, sums["offroad_or_collision_at_fault"]
        rates = {reason: (table["failure"] == reason).mean() for reason in get_args(Failure)}
        km_per_incident = (km / incidents.replace(0, math.nan)).mean(skipna=False)
        return rates | {"km": km.sum(), "km_per_incident": km_per_incident}
