import numpy as np


class RouteExhausted(RuntimeError):
    pass


class StaticRouteCenterline:
    """The route's points, 1 m apart, from the one nearest to the ego. Zeros follow its end."""

    def __init__(self, config, sidecar_dir, strict):
        self._points = np.load(sidecar_dir)["route_xy"]

    def build(self, frame):
        pose = frame["ego2global"]
        local = (self._points - pose[:2, 3]) @ pose[:2, :2]
        ahead = local[np.linalg.norm(local, axis=1).argmin() :][:119]
        if len(ahead) < 2:
            raise RouteExhausted
        centreline = np.zeros((1, 120, 5), np.float32)
        centreline[0, : len(ahead), :2] = ahead
        return centreline, np.arange(120)[None] < len(ahead)
