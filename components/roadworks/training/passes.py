"""The forward and backward passes of one step, for all seeds: eager, or on a fast path."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor

from roadworks.policies.batch import Batch
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.trainee import Losses, LossesOf, Trainee, reseed

_FEWEST_BOXES = 32
_ROUNDING = 0.05  # of a gradient's length, in bfloat16

Backward = Callable[[Sequence[Batch]], list[Losses]]


def compiles(stage: StageConfig, device: torch.device) -> bool:
    return device.type == "cuda" if stage.compile is None else stage.compile


class Passes:
    """Checks a fast path against eager results before its first step, and gives it up loudly."""

    def __init__(self, stage: StageConfig, device: torch.device) -> None:
        self._compiles = compiles(stage, device)
        self._captures = device.type == "cuda" and stage.cuda_graph
        self.is_fast = self._compiles or self._captures
        self._backward: Backward | None = None
        self._trainees: Sequence[Trainee] = ()
        self._boxes = 0

    def __call__(self, trainees: Sequence[Trainee], batches: Sequence[Batch]) -> list[Losses]:
        if self.is_fast:
            most = max(_FEWEST_BOXES, self._boxes, *(batch.boxes.shape[1] for batch in batches))
            if processes.anyone(most > self._boxes or trainees != self._trainees):
                self._trainees, self._boxes = trainees, 1 << (most - 1).bit_length()
                self._prepare([batch.with_room_for(self._boxes) for batch in batches])
        if self._backward is None:
            return _in_turn(trainees, [one.network.losses for one in trainees], batches)
        return self._backward([batch.with_room_for(self._boxes) for batch in batches])

    def _prepare(self, batches: Sequence[Batch]) -> None:
        """Shapes are fixed from here on, until a batch has more boxes."""
        trainees, self._backward = self._trainees, None
        losses: list[LossesOf] = [one.network.losses for one in trainees]
        if self._compiles:
            losses = [torch.compile(eager, dynamic=False) for eager in losses]
        with ExitStack() as trials:
            for trainee in trainees:
                trials.enter_context(trainee.on_trial())
            expected = list(map(_Expected, trainees, batches))
            try:
                fast: Backward = partial(_in_turn, trainees, losses)
                fast = _Graph(trainees, losses, batches) if self._captures else fast
                faults = list(filter(None, map(_Expected.fault, expected, fast(batches))))
            except RuntimeError as error:
                faults = [str(error)]
        if processes.anyone(bool(faults)):
            cause = faults[0] if faults else "It failed in another process."
            print(f"WARNING: the fast path is off, and this stage runs eagerly. {cause}")
            self.is_fast = False
        else:
            self._backward = fast


def _in_turn(
    trainees: Sequence[Trainee], losses: Sequence[LossesOf], batches: Sequence[Batch]
) -> list[Losses]:
    results = []
    for trainee, named_losses, batch in zip(trainees, losses, batches, strict=True):
        trainee.draw_for_step()
        results.append(trainee.backward(batch, named_losses))
    return results


class _Graph:
    """One CUDA graph, in which each seed has a stream. A replay overwrites the gradients."""

    def __init__(
        self, trainees: Sequence[Trainee], losses: Sequence[LossesOf], batches: Sequence[Batch]
    ) -> None:
        self._trainees, self._named_losses = trainees, losses
        self._batches = [batch.map(torch.clone) for batch in batches]
        self._streams = [torch.cuda.Stream() for _ in trainees]
        self._side_by_side()  # compiles, and lets each library set itself up on each stream
        self._graph = torch.cuda.CUDAGraph()
        for trainee in trainees:
            self._graph.register_generator_state(trainee.noise)
            self._graph.register_generator_state(trainee.dropout)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._losses = self._side_by_side()

    def __call__(self, batches: Sequence[Batch]) -> list[Losses]:
        for trainee, fixed, batch in zip(self._trainees, self._batches, batches, strict=True):
            trainee.draw_for_step()
            for into, tensor in zip(fixed.tensors(), batch.tensors(), strict=True):
                into.copy_(tensor)
        self._graph.replay()
        return self._losses

    def _side_by_side(self) -> list[Losses]:
        main, results = torch.cuda.current_stream(), []
        generator = torch.cuda.default_generators[main.device_index]
        usual = generator.graphsafe_get_state()
        seeds = zip(self._trainees, self._named_losses, self._batches, self._streams, strict=True)
        try:
            for trainee, named_losses, batch, stream in seeds:
                generator.graphsafe_set_state(trainee.dropout)
                stream.wait_stream(main)
                with torch.cuda.stream(stream):
                    results.append(trainee.backward(batch, named_losses))
        finally:
            generator.graphsafe_set_state(usual)
        for stream in self._streams:
            main.wait_stream(stream)
        return results


class _Expected:
    """Eager results. Compiled code draws other dropout masks, so two draws set the tolerance."""

    def __init__(self, trainee: Trainee, batch: Batch) -> None:
        self._trainee, draws = trainee, []
        for masks in range(2):
            trainee.draw_for_step()
            reseed(trainee.device, masks)
            draws.append(self._outcome(trainee.backward(batch)))
        self._values = draws[0]
        self._limits = {name: _ROUNDING + 2 * off for name, off in self._errors(draws[1]).items()}

    def fault(self, losses: Losses) -> str | None:
        for name, off in self._errors(self._outcome(losses)).items():
            if not off <= self._limits[name]:
                return f"Its {name} differ from eager ones by {off:.0%}."
        return None

    def _outcome(self, losses: Losses) -> dict[str, Tensor]:
        gradients = torch.cat([one.flatten() for one in self._trainee.gradients()])
        return {"losses": torch.stack(list(losses.values())), "gradients": gradients}

    def _errors(self, outcome: dict[str, Tensor]) -> dict[str, float]:
        return {
            name: float((outcome[name] - value).norm() / value.norm().clamp(min=1e-12))
            for name, value in self._values.items()
        }
