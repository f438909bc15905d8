"""What the generator and the planner share: a frozen autoencoder and a video transformer."""

from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from roadworks.errors import UsageError
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.codec import Codec, unstacked
from roadworks.policies.drivelaw.config import DriveLawConfig, GeneratorConfig
from roadworks.policies.drivelaw.transformer import VideoTransformer
from roadworks.policies.flow import flow_times
from roadworks.policies.network import Network


class VideoBackbone(Network):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, GeneratorConfig | DriveLawConfig)
        model, self._pretrained = spec.model, spec.model.pretrained
        self.codec = Codec(model.codec).requires_grad_(False)
        self.video = VideoTransformer(model.video, model.codec, spec)
        self.denoising_times = flow_times(model.video.denoising_steps, model.video.time_shift)

    def frames_of(self, image: Tensor) -> Tensor:
        return unstacked(image, self.spec.observation.height_px)

    def download_weights(self, folder: Path) -> None:
        for part, ours in self._published_parts().items():
            weights = _published(str(self._pretrained), part, ours).state_dict()
            safetensors.torch.save_file(weights, folder / f"{part}.safetensors")

    def load_downloaded(self, folder: Path) -> None:
        for part, ours in self._published_parts().items():
            ours.load_state_dict(safetensors.torch.load_file(folder / f"{part}.safetensors"))

    def _published_parts(self) -> dict[str, Any]:
        """Under the names of their folders in diffusers' layout."""
        return {"vae": self.codec.ltx, "transformer": self.video.ltx} if self._pretrained else {}


def _published(source: str, part: str, ours: Any) -> Any:
    """A checkpoint is rebuilt from our settings alone, so those must equal the source's."""
    kind = type(ours)
    try:
        config = kind.load_config(source, subfolder=part)
        for name, theirs in config.items():
            wanted = ours.config.get(name, theirs)
            if not name.startswith("_") and theirs not in (wanted, _as_json(wanted)):
                raise UsageError(
                    f"The {part} of model.pretrained={source} has {name}={theirs}, "
                    f"but model.codec and model.video give {wanted}."
                )
        published, faults = kind.from_pretrained(
            source,
            subfolder=part,
            use_safetensors=True,
            low_cpu_mem_usage=False,
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"Cannot load the {part} of model.pretrained={source}: {cause}") from error
    if missing := faults["missing_keys"]:
        raise UsageError(f"The {part} of model.pretrained={source} lacks {min(missing)}.")
    return published


def _as_json(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
