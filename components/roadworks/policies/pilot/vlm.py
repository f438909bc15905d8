"""A frozen vision-language model as an encoder, with perception heads on its tokens."""

import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_weights
from roadworks.policies.config import WEIGHTS_FILE, NetworkSpec
from roadworks.policies.dit import Attention
from roadworks.policies.pilot.config import VlmConfig, VlmPerceptionConfig
from roadworks.policies.transfuser.heads import Perceiver
from roadworks.scene.config import ObservationConfig

_LIFT_HEADS, _LIFT_LAYERS = 4, 2


class VlmPerception(Perceiver):
    built_from_weights = True
    encoder: "VlmEncoder"

    def __init__(self, spec: NetworkSpec, weights: Path | None = None) -> None:
        assert isinstance(spec.model, VlmPerceptionConfig)
        encoder = VlmEncoder(spec.model.encoder, spec.observation, weights)
        super().__init__(spec, encoder, spec.model.heads)

    def download_weights(self, folder: Path) -> None:
        weights = self.encoder.state_dict(prefix="encoder.")
        safetensors.torch.save_file(weights, folder / WEIGHTS_FILE)

    def load_downloaded(self, folder: Path) -> None:
        load_weights(self, folder, new_modules=("neck", "semantics", "boxes"))


class VlmEncoder(nn.Module):
    """Reads a prompt and every view, oldest first. Its tokens are those of the newest views."""

    files: Tensor
    """The model's config and its processor. As a buffer, they travel with the weights."""

    def __init__(self, config: VlmConfig, seen: ObservationConfig, weights: Path | None) -> None:
        """Without `weights`, it loads the model that `config` names."""
        super().__init__()
        self.config, self.cameras, self.views = config, len(seen.cameras), seen.views
        if weights is None:
            self.processor, self.model = _published(config)
            files = _packed(self.processor, self.model.config)
        else:
            files = _files_in(weights / WEIGHTS_FILE)
            self.processor, self.model = _unpacked(files, config.dtype)
        self.register_buffer("files", files)
        self.model.requires_grad_(False).eval()
        self.width: int = self.model.config.get_text_config().hidden_size
        content = [{"type": "text", "text": config.prompt}, *[{"type": "image"}] * self.views]
        self.text = self.processor.apply_chat_template([{"role": "user", "content": content}])

    def train(self, mode: bool = True) -> "VlmEncoder":
        return super().train(False)

    @torch.no_grad()
    def forward(self, image: Tensor) -> Tensor:
        """Tokens (B, N, C), each normalised: a few of a language model's are huge."""
        views = image.unflatten(2, (self.cameras, self.views // self.cameras, -1))
        by_age = views.permute(0, 3, 2, 1, 4, 5).flatten(1, 2)  # (B, views, 3, H, W)
        inputs = self.processor(
            text=[self.text] * len(image),
            images=[list(sample) for sample in by_age],
            input_data_format="channels_first",
            return_tensors="pt",
        ).to(image.device)
        states = self.model(**inputs, output_hidden_states=True, use_cache=False).hidden_states
        places = (inputs["input_ids"][0] == self.model.config.image_token_id).nonzero()[:, 0]
        newest = places[-len(places) * self.cameras // self.views :]
        return functional.layer_norm(states[self.config.layer][:, newest].float(), (self.width,))

    def lift(self, width: int) -> nn.Module:
        return _Lift(self.width, width, self.config.bev_tokens)


class _Lift(nn.Module):
    """A query for each bird's-eye cell gathers what the tokens say of it."""

    def __init__(self, token_width: int, map_width: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.size, width = size, _LIFT_HEADS * map_width
        self.embed = nn.Linear(token_width, width)
        self.query_embedding = nn.Parameter(torch.randn(size[0] * size[1], width))
        self._layers = [Attention(width, _LIFT_HEADS, dropout=0) for _ in range(_LIFT_LAYERS)]
        self.layers = nn.ModuleList(self._layers)
        self.read = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, map_width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens, cells = self.embed(tokens), self.query_embedding.expand(len(tokens), -1, -1)
        for layer in self._layers:
            cells = cells + layer(cells, layer.keys_and_values(tokens))
        return torch.unflatten(self.read(cells), 1, self.size).permute(0, 3, 1, 2)


def _published(config: VlmConfig) -> tuple[Any, Any]:
    """The processor, and the model without its head for text."""
    from transformers import AutoConfig, AutoModel, AutoProcessor  # takes seconds

    name = config.name
    source: dict[str, Any] = {"revision": config.revision, "trust_remote_code": False}
    try:
        architecture = AutoConfig.from_pretrained(name, **source)
        if not hasattr(architecture, "image_token_id"):
            raise UsageError(f"{name} is not a vision-language model: it has no image token.")
        if config.layer > (layers := architecture.get_text_config().num_hidden_layers):
            raise UsageError(f"model.vlm.layer is {config.layer}, but {name} has {layers} layers.")
        processor = AutoProcessor.from_pretrained(name, **source, **config.processor)
        model = AutoModel.from_pretrained(name, **source, dtype=config.dtype, use_safetensors=True)
    except (OSError, ValueError) as error:
        reason = " ".join(str(error).split())
        if "trust_remote_code" in reason:  # it advises an option that Roadworks does not have
            reason = "it needs code of its own, which Roadworks never runs."
        raise UsageError(f"Cannot load {name}: {reason}") from error
    return processor, model


def _packed(processor: Any, architecture: Any) -> Tensor:
    with tempfile.TemporaryDirectory() as folder:
        processor.save_pretrained(folder)
        architecture.save_pretrained(folder)
        paths = filter(Path.is_file, Path(folder).iterdir())
        files = {path.name: _as_tensor(path.read_bytes()) for path in paths}
    return _as_tensor(safetensors.torch.save(files))


def _unpacked(files: Tensor, dtype: str) -> tuple[Any, Any]:
    """As `_published` gives them, but the model's weights are yet to be loaded."""
    from transformers import AutoConfig, AutoModel, AutoProcessor
    from transformers.initialization import no_init_weights

    with tempfile.TemporaryDirectory() as folder:
        for name, content in safetensors.torch.load(files.numpy().tobytes()).items():
            Path(folder, Path(name).name).write_bytes(content.numpy().tobytes())
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        architecture = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    with no_init_weights():
        return processor, AutoModel.from_config(architecture, dtype=dtype, trust_remote_code=False)


def _files_in(weights: Path) -> Tensor:
    try:
        with safetensors.safe_open(weights, "pt") as file:
            files: Tensor = file.get_tensor("encoder.files").clone()
    except safetensors.SafetensorError as error:
        raise UsageError(f"{weights} holds no vision-language model: {error}") from None
    return files


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
