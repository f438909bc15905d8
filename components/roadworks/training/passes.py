"""The forward and backward passes of one step, for all seeds: eager, or on a fast path."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import torch

from roadworks.policies.batch import Batch
from roadworks.training import processes
from roadworks.training.agreement import Expected
from roadworks.training.config import StageConfig
from roadworks.training.trainee import Losses, LossesOf, Trainee

_FEWEST_BOXES = 32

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
        self._graph: torch.cuda.CUDAGraph | None = None
        self._trainees: Sequence[Trainee] = ()
        self._boxes = 0

    def __call__(self, trainees: Sequence[Trainee], batches: Sequence[Batch]) -> list[Losses]:
        if self.is_fast:
            # One size for all processes, or each would in turn make the others wait for a compiler.
            most = processes.largest(max(_FEWEST_BOXES, *(one.boxes.shape[1] for one in batches)))
            if most > self._boxes or trainees != self._trainees:
                self._trainees = trainees
                self._boxes = max(self._boxes, 1 << (most - 1).bit_length())
                self._prepare([batch.with_room_for(self._boxes) for batch in batches])
        if self._backward is None:
            return _in_turn(trainees, [one.objective for one in trainees], batches)
        return self._backward([batch.with_room_for(self._boxes) for batch in batches])

    def close(self) -> None:
        """NCCL would wait forever to shut down while a graph holds its collectives."""
        if self._graph is not None:
            self._graph.reset()
        self._backward = self._graph = None

    def _prepare(self, batches: Sequence[Batch]) -> None:
        """Shapes are fixed from here on, until a batch has more boxes."""
        self.close()
        with ExitStack() as trials:
            for trainee in self._trainees:
                trials.enter_context(trainee.on_trial())
            eager = list(map(Expected.under_any_dropout, self._trainees, batches))
            try:
                faults = self._try_fast_path(batches, eager)
            except RuntimeError as error:
                # Other processes may be waiting in a collective, and PyTorch does not clean up
                # after a capture that fails.
                if processes.count() > 1 or self._graph is not None:
                    advice = "The stage's compile=false and cuda_graph=false turn it off."
                    raise RuntimeError(f"The fast path failed. {advice}") from error
                faults = [str(error)]
        if processes.anyone(bool(faults)):
            cause = faults[0] if faults else "It differs in another process."
            print(f"WARNING: the fast path is off, and this stage runs eagerly. {cause}")
            self.is_fast = False
            self.close()

    def _try_fast_path(self, batches: Sequence[Batch], eager: Sequence[Expected]) -> list[str]:
        """Its faults. It goes on after the first, to stay in step with the other processes."""
        trainees = self._trainees
        losses: list[LossesOf] = [one.objective for one in trainees]
        if self._compiles:
            losses = [torch.compile(plain, dynamic=False) for plain in losses]
        if not self._captures:
            self._backward = partial(_in_turn, trainees, losses)
            return _faults(eager, self._backward(batches))
        self._backward = streams = _SideBySide(trainees, losses, batches)
        found = streams(batches)  # compiles, and lets each library set itself up on each stream
        faults, uncaptured = _faults(eager, found), list(map(Expected, trainees, found))
        self._graph = torch.cuda.CUDAGraph()
        streams.capture(self._graph)
        return faults + _faults(uncaptured, streams(batches))  # with the same dropout masks


def _faults(expected: Sequence[Expected], found: Sequence[Losses]) -> list[str]:
    return list(filter(None, map(Expected.fault, expected, found)))


def _in_turn(
    trainees: Sequence[Trainee], losses: Sequence[LossesOf], batches: Sequence[Batch]
) -> list[Losses]:
    results = []
    for trainee, named_losses, batch in zip(trainees, losses, batches, strict=True):
        trainee.draw_for_step()
        results.append(trainee.backward(batch, named_losses))
    return results


class _SideBySide:
    """Each seed on a CUDA stream of its own. Once captured, a call overwrites the last results."""

    def __init__(
        self, trainees: Sequence[Trainee], losses: Sequence[LossesOf], batches: Sequence[Batch]
    ) -> None:
        self._trainees, self._named_losses = trainees, losses
        self._batches = [batch.map(torch.clone) for batch in batches]
        self._streams = [torch.cuda.Stream() for _ in trainees]
        self._graph: torch.cuda.CUDAGraph | None = None

    def capture(self, graph: torch.cuda.CUDAGraph) -> None:
        for trainee in self._trainees:  # PyTorch 2.11 needs this, and 2.14 does it by itself
            graph.register_generator_state(trainee.noise)
            graph.register_generator_state(trainee.dropout)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._losses = self._launch()
        self._graph = graph

    def __call__(self, batches: Sequence[Batch]) -> list[Losses]:
        for trainee, fixed, batch in zip(self._trainees, self._batches, batches, strict=True):
            trainee.draw_for_step()
            for into, tensor in zip(fixed.tensors(), batch.tensors(), strict=True):
                into.copy_(tensor)
        if self._graph is None:
            return self._launch()
        self._graph.replay()
        return self._losses

    def _launch(self) -> list[Losses]:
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
