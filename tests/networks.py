"""Small networks with random weights."""

import drives
import torch

from roadworks.policies.config import NetworkSpec, PluginNetworkConfig
from roadworks.policies.network import build_network
from roadworks.policies.vital.config import VideoEncoderConfig

PLUGIN = PluginNetworkConfig(target="plugins.network:TinyPlanner", options={"width": 8})
WARY = PLUGIN.model_copy(update={"target": "plugins.wary:Wary"})
CLIP = "labels.future_s=[0.5,1,1.5,2,2.5,3,3.5,4]"


def network(*overrides, model=lambda configured: configured):
    """`model` picks the network's config, given the one in the run's config."""
    config = drives.config(*overrides)
    spec = NetworkSpec(
        observation=config.observation, labels=config.labels, model=model(config.model)
    )
    torch.manual_seed(0)
    return build_network(spec)


def pilot(*overrides):
    """Pilot's models, for the 8 waypoints and 3 target points of the other recipes' batches."""
    fitting = "model.planner={poses_per_token:2,command_point:1}"
    return drives.config("recipe=pilot", fitting, *overrides).model


def vital(*overrides):
    """VITAL's models, for the 8 waypoints of the other recipes' batches."""
    return drives.config("recipe=vital", "model.residual_size=4", *overrides).model


def vital_on_video():
    """The planner of VITAL's full preset, on DriveLaW's small video networks."""
    small = drivelaw().model
    encoder = VideoEncoderConfig(pretrained=None, codec=small.codec, video=small.video)
    return vital().without_actor().model_copy(update={"encoder": encoder})


def drivelaw(*overrides):
    return drives.config("recipe=drivelaw", *overrides)


def shaken(module):
    """Many weights start at zero, which would hide what reads what."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.05 * torch.randn(parameter.shape)
    return module
