"""A picture of what a network makes of some samples."""

import cv2
import numpy as np
import torch

from roadworks.policies.batch import Batch, Prediction
from roadworks.policies.network import Network
from roadworks.scene.birds_eye import Grid, coloured, upright
from roadworks.scene.config import ObservationConfig
from roadworks.scene.geometry import Array, box_corners
from roadworks.scene.painting import SUBPIXEL_BITS, caption, fixed_point

_SAMPLES, _COLUMN_PX = 6, 192
_BOX, _PATH, _WAYPOINTS = (220, 40, 40), (250, 200, 40), (20, 160, 90)


@torch.no_grad()
def prediction_sheet(network: Network, batch: Batch, device: torch.device) -> bytes:
    """A PNG with a column per sample: the input, then labels and prediction from above."""
    batch = batch.map(lambda rows: rows[:_SAMPLES])
    predicted = network.eval().predict(batch.inputs.to(device))
    labelled = Prediction(batch.waypoints, batch.path, batch.semantics, batch.boxes)
    grid = Grid(network.spec.labels.birds_eye.model_copy(update={"pixels_per_m": 6}))
    columns = []
    for row, image in enumerate(batch.inputs.image):
        panels = {
            **_views(image.permute(1, 2, 0).numpy(), network.spec.observation),
            "label": _from_above(grid, labelled, row),
            "prediction": _from_above(grid, predicted, row),
        }
        columns.append(np.concatenate([_captioned(*panel) for panel in panels.items()]))
    sheet = cv2.cvtColor(np.concatenate(columns, axis=1), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", sheet)[1].tobytes()


def _views(image: Array, seen: ObservationConfig) -> dict[str, Array]:
    """All of the front camera's frames, and the current one of each other camera."""
    front, *others = np.split(image, len(seen.cameras))
    current = (stack[-seen.height_px :] for stack in others)
    return {"input": front, **dict(zip(seen.cameras[1:], current, strict=True))}


def _from_above(grid: Grid, prediction: Prediction, row: int) -> Array:
    waypoints, path, semantics, boxes = (
        None if tensor is None else tensor[row].float().cpu().numpy() for tensor in prediction
    )
    classes = np.zeros((1, 1)) if semantics is None else semantics
    picture = cv2.resize(
        coloured(classes.astype(int)), grid.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    if boxes is not None:
        boxes = boxes[np.isfinite(boxes[:, 0])]
        outlines = fixed_point(grid.pixels(box_corners(boxes[:, :3], boxes[:, 3:5])))
        cv2.polylines(picture, list(outlines), True, _BOX, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    for line, colour in ((path, _PATH), (waypoints, _WAYPOINTS)):
        if line is not None:
            grid.draw_line(picture, line, colour)
    return upright(picture)


def _captioned(text: str, picture: Array) -> Array:
    size = _COLUMN_PX, round(_COLUMN_PX * picture.shape[0] / picture.shape[1])
    padding = (18, 2), (2, 2), (0, 0)
    panel = np.pad(cv2.resize(picture, size), padding, constant_values=255)
    caption(panel, text)
    return panel
