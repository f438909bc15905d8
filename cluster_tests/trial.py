"""The settings that all three ways of running share."""

import yaml
from omegaconf import OmegaConf
from releases import CHART

NAMESPACE = "roadworks"
OVERRIDES = [
    "profile=smoke",
    "device=cpu",
    "pretrain.max_steps=250",  # long enough to delete its pod midway
    "resources.train.gpus=1",  # so that training is gated, and takes the CUDA image
    # Thread counts change floats.
    *(f"resources.{kind}.cpus=1" for kind in ("generate", "cache", "train", "evaluate", "other")),
]
_VALUES = {
    "cluster": {
        "cpu": {"image": "localhost/roadworks-cpu:test"},
        "gpu": {
            "image": "localhost/roadworks-cuda:test",
            "node_selector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
        },
        "image_pull_policy": "Never",
        "env": {"AWS_EC2_METADATA_DISABLED": "true"},
    },
    "mlflow": {"image": "localhost/roadworks-mlflow:test", "workers": 1},
    "postgres": {"image": "localhost/postgres:test"},
    "s3": {"image": "localhost/s3:test"},
}


def write_values(folder, **cluster):
    """The chart's trial example, with the images built here."""
    example = yaml.safe_load((CHART / "examples/trial.yaml").read_text())
    OmegaConf.save(OmegaConf.merge(example, _VALUES, {"cluster": cluster}), folder / "values.yaml")
    return folder / "values.yaml"
