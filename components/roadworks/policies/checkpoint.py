"""A checkpoint is a folder: `model.safetensors`, and `config.json` to rebuild the network."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
from pydantic import ValidationError

from roadworks.errors import UsageError
from roadworks.policies.config import WEIGHTS_FILE, NetworkConfig, Provenance
from roadworks.policies.network import Network, build_network
from roadworks.store.artifacts import require_known_format


def save_checkpoint(network: Network, provenance: Provenance, folder: Path) -> None:
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    safetensors.torch.save_file(weights, folder / WEIGHTS_FILE)
    (folder / Provenance.file_name).write_text(provenance.model_dump_json(indent=1))


def read_provenance(folder: Path) -> Provenance:
    path = folder / Provenance.file_name
    if not path.is_file() or not (folder / WEIGHTS_FILE).is_file():
        raise UsageError(f"{folder} is not a checkpoint: it needs {path.name} and {WEIGHTS_FILE}.")
    try:
        require_known_format(path.read_bytes(), str(path))
        return Provenance.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the whole file"
        raise UsageError(f"Cannot read {path}: {fault['msg']} ({where}).") from None


def load_network(folder: Path | str, model: NetworkConfig | None = None) -> Network:
    """On the CPU, in evaluation mode. `network.spec` holds its config and preprocessing.

    `model` replaces the saved config with one that takes the same weights.
    """
    spec = read_provenance(Path(folder)).network
    network = build_network(spec.model_copy(update={"model": model or spec.model}), Path(folder))
    load_weights(network, Path(folder))
    return network.eval()


def load_weights(
    network: Network, folder: Path, new_modules: Sequence[str] = (), in_part: bool = False
) -> None:
    """Every weight must match, except that each of `new_modules` may be absent as a whole.

    `in_part` passes over the checkpoint's top-level modules that the network does not have.
    """
    try:
        saved, wanted = safetensors.torch.load_file(folder / WEIGHTS_FILE), network.state_dict()
    except safetensors.SafetensorError as error:
        raise UsageError(f"{folder / WEIGHTS_FILE} is damaged: {error}") from None
    if in_part:
        modules = {name.partition(".")[0] for name in wanted}
        saved = {name: saved[name] for name in saved if name.partition(".")[0] in modules}
    prefixes = (f"{module}." for module in new_modules)
    new = tuple(prefix for prefix in prefixes if not any(name.startswith(prefix) for name in saved))
    faults = [f"lacks {name}" for name in wanted if name not in saved and not name.startswith(new)]
    faults += [f"has an unknown {name}" for name in saved if name not in wanted]
    faults += [
        f"has {name} as {list(tensor.shape)}, not {list(wanted[name].shape)}"
        for name, tensor in saved.items()
        if name in wanted and tensor.shape != wanted[name].shape
    ]
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise UsageError(f"The checkpoint {folder} does not fit: it {faults[0]}{more}.")
    network.load_state_dict(saved, strict=False)
