"""Charts, as SVG."""

import io
from collections.abc import Mapping

import matplotlib
from matplotlib.figure import Figure

from roadworks.store.results import Curves

_PLOTTED = ("loss", "waypoints", "semantics", "box_heat")
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "roadworks",  # equal charts give equal bytes
}


def loss_chart(stages: Mapping[str, Curves]) -> bytes:
    """A panel per loss, with the stages end to end. Lines are training, and dots validation."""
    logged = {name for curves in stages.values() for seed in curves.seeds.values() for name in seed}
    losses = [loss for loss in _PLOTTED if f"train/{loss}" in logged]
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(11, 2.6), layout="constrained")
        for axes, loss in zip(
            figure.subplots(1, len(losses), squeeze=False)[0], losses, strict=True
        ):
            start = 0
            for number, (stage, curves) in enumerate(stages.items()):
                if not any("train/loss" in named for named in curves.seeds.values()):
                    continue  # it took no step, and its figures are on a scale of their own
                for index, named in enumerate(curves.seeds.values()):
                    for split, style in (("train", "-"), ("val", "o")):
                        points = named.get(f"{split}/{loss}", {})
                        label = stage if (index, split, loss) == (0, "train", losses[0]) else None
                        steps = [start + step for step in points]
                        options = {"color": f"C{number}", "label": label, "markersize": 4}
                        axes.plot(steps, list(points.values()), style, **options)
                start += max(max(named["train/loss"]) for named in curves.seeds.values())
            axes.set(title=loss.replace("_", " "), xlabel="step", ylim=(0, None))
        figure.axes[0].legend(frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
