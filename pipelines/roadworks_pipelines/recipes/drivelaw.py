"""Video on long coarse clips, then on short sharp ones, then planning from the video's features."""

from typing import Self

from pydantic import model_validator

from roadworks.benchmarks.video.config import VideoBenchmarkConfig
from roadworks.policies.config import NetworkConfig
from roadworks.policies.drivelaw.config import DriveLawConfig, FrameSize, ReinjectionConfig
from roadworks.settings import Settings, module_of
from roadworks.steps.config import FeaturesStep, VideoStep
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache, generated, readers

_VIDEO = "video"


class ClipSizes(Settings):
    motion: FrameSize
    detail: FrameSize


class DriveLawRun(RunConfig):
    model: DriveLawConfig
    sizes: ClipSizes
    autoencoder: StageConfig | None
    """Not needed with `model.pretrained`."""
    motion: StageConfig | None
    detail: StageConfig | None
    planning: StageConfig
    video_benchmark: VideoBenchmarkConfig | None
    """Scores the last video stage, if there is one."""
    reinjection: ReinjectionConfig

    def graph(self) -> Graph:
        graph, stages = Graph(), self._stages()
        weights = add_weights(graph, self, next(iter(stages.values()))[1])
        add_cache(graph, self)
        start = add_start(graph, self, weights)
        for name, (stage, model) in stages.items():
            start = add_stage(graph, self, name, stage, model, start)
        scored = {}
        if self.video_benchmark and (self.motion or self.detail):
            generator = "detail" if self.detail else "motion"
            scored[_VIDEO] = self._add_video_benchmark(graph, self.video_benchmark, generator)
        add_scores(graph, self, list(stages), ["planning"], also_reported=scored)
        return graph

    def _stages(self) -> dict[str, tuple[StageConfig, NetworkConfig]]:
        model = self.model
        stages: dict[str, tuple[StageConfig | None, NetworkConfig]] = {
            "autoencoder": (self.autoencoder, model.autoencoder()),
            "motion": (self.motion, model.generator(self.sizes.motion)),
            "detail": (self.detail, model.generator(self.sizes.detail)),
            "planning": (self.planning, model),
        }
        return {name: (stage, network) for name, (stage, network) in stages.items() if stage}

    def _add_video_benchmark(
        self, graph: Graph, benchmark: VideoBenchmarkConfig, stage: str
    ) -> str:
        inputs = ["snapshot", *generated(graph), stage]
        if benchmark.features:
            features = FeaturesStep(name=benchmark.features, size=benchmark.size)
            inputs.append(
                graph.add(Step("features", "video.features", features, self.resources.other))
            )
        config = VideoStep(
            name=_VIDEO,
            benchmark=benchmark,
            reinjection=self.reinjection,
            data=self.data,
            stage=stage,
            device=self.device,
        )
        step = Step(
            f"evaluate-{_VIDEO}",
            "video.evaluate",
            config,
            self.resources.evaluate,
            inputs,
            modules=[module_of(benchmark.target), *readers(self)],
            aliases={"benchmark": "video_benchmark"},
        )
        return graph.add(step)

    @model_validator(mode="after")
    def _starts_from_one_autoencoder(self) -> Self:
        if self.model.pretrained and self.autoencoder:
            raise ValueError("model.pretrained brings its own autoencoder: add autoencoder=null")
        if not self.model.pretrained and not self.autoencoder:
            raise ValueError("autoencoder=null needs model.pretrained")
        if len(self.observation.cameras) > 1:
            raise ValueError("DriveLaW sees one camera: observation.cameras must be [front]")
        if self.benchmarks.get(_VIDEO):
            raise ValueError(f"benchmarks.{_VIDEO} has the name of video_benchmark's results")
        return self

    @model_validator(mode="after")
    def _clips_fit_the_codec(self) -> Self:
        codec, times_s = self.model.codec, self.labels.future_s
        evenly_s = [round(times_s[0] * (index + 1), 3) for index in range(len(times_s))]
        if not times_s or [round(time_s, 3) for time_s in times_s] != evenly_s:
            raise ValueError("labels.future_s must be evenly spaced from now, such as [0.5,1.0]")
        sizes = {"observation": self.observation, **{f"sizes.{n}": s for n, s in self.sizes}}
        clips = {name: getattr(self, name) for name in ("autoencoder", "motion", "detail")}
        frames = {f"{name}.future_frames": one.future_frames for name, one in clips.items() if one}
        if benchmark := self.video_benchmark:
            sizes["video_benchmark.size"] = benchmark.size
            frames["video_benchmark.frames"] = benchmark.frames
            if benchmark.frame_s != times_s[0]:
                raise ValueError("video_benchmark.frame_s must be the first of labels.future_s")
        for name, size in sizes.items():
            if size.width_px % codec.stride_px or size.height_px % codec.stride_px:
                raise ValueError(f"the sides of {name} must be multiples of {codec.stride_px} px")
        for name, count in frames.items():
            if not count or count % codec.stride_frames:
                raise ValueError(f"{name} must be a positive multiple of {codec.stride_frames}")
        return self
