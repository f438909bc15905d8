"""The networks that a stage can train. Checkpoints name a `kind`, which survives renames."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from roadworks.policies.drivelaw.config import AutoencoderConfig, DriveLawConfig, GeneratorConfig
from roadworks.policies.pilot.config import PilotConfig, VlmPerceptionConfig
from roadworks.policies.transfuser.config import PerceptionConfig, TransFuserConfig
from roadworks.policies.vital.config import VitalCodesConfig, VitalConfig, VitalTokenizerConfig
from roadworks.scene.config import LabelConfig, ObservationConfig
from roadworks.settings import ImportPath, Settings

WEIGHTS_FILE = "model.safetensors"


class PluginNetworkConfig(Settings):
    kind: Literal["plugin"] = "plugin"
    target: ImportPath
    """A subclass of `roadworks.policies.network.Network`."""
    options: dict[str, Any] = {}


NetworkConfig = Annotated[
    PerceptionConfig
    | TransFuserConfig
    | VlmPerceptionConfig
    | PilotConfig
    | VitalTokenizerConfig
    | VitalCodesConfig
    | VitalConfig
    | AutoencoderConfig
    | GeneratorConfig
    | DriveLawConfig
    | PluginNetworkConfig,
    Field(discriminator="kind"),
]


class NetworkSpec(Settings):
    """All that it takes to build a network."""

    observation: ObservationConfig
    labels: LabelConfig
    model: NetworkConfig


class Provenance(Settings):
    """How a checkpoint came about."""

    file_name: ClassVar[str] = "config.json"
    format: int = 1
    network: NetworkSpec
    seed: int
    stage: dict[str, Any]
    steps: int
    trained_on: tuple[Literal["recorded", "rendered"], ...]
    """The images that it and its ancestors have seen."""
    trained_on_metric_of: tuple[str, ...] = ()
    """The benchmarks whose metric it or an ancestor was trained to raise."""
