"""Reads a 123D log into a `Drive` and its `Footage`, a whole column at a time."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from py123d.api.scene.arrow.arrow_scene_api import ArrowSceneAPI
from py123d.api.utils.arrow_helper import open_arrow_table
from py123d.datatypes import DefaultBoxDetectionLabel as Label
from scipy.spatial.transform import Rotation

from roadworks.errors import RoadworksError
from roadworks.logs.catalog import TAGS_FILE, UnusableLog
from roadworks.logs.footage import MODALITIES, recorded_calibration, recorded_footage
from roadworks.logs.log import Log
from roadworks.logs.maps import OTHER_LEVEL_M, read_road
from roadworks.logs.rig import Camera
from roadworks.logs.versions import map_file
from roadworks.scene.classes import BoxClass
from roadworks.scene.config import CameraName
from roadworks.scene.drive import Boxes, Drive, Traffic, Vehicle
from roadworks.scene.geometry import Array, Polyline

BOX_CLASSES = {
    Label.VEHICLE: BoxClass.VEHICLE,
    Label.TRAIN: BoxClass.VEHICLE,
    Label.PERSON: BoxClass.PEDESTRIAN,
    Label.TWO_WHEELER: BoxClass.TWO_WHEELER,
    Label.TRAFFIC_SIGN: BoxClass.STATIC,
    Label.BARRIER: BoxClass.STATIC,
    Label.GENERIC_OBJECT: BoxClass.STATIC,
    Label.TRAFFIC_CONE: BoxClass.STATIC,
}
_ALWAYS_READ = ("ego_state_se3", "box_detections_se3", "route_position", *MODALITIES["front"])
_FARTHEST_M, _LONGEST_S = 1e8, 24 * 3600
_SPEED_DISAGREEMENT = 0.5  # m/s
_ROUTE_STEP_M = 0.05  # shorter steps are the jitter of a standing vehicle


def read_log(folder: Path) -> Log:
    """Reads `<root>/logs/<split>/<log>`, or raises `UnusableLog`."""
    with _judged(folder):
        return _read(folder)


@contextmanager
def _judged(folder: Path) -> Iterator[None]:
    try:
        yield
    except RoadworksError:
        raise
    except Exception as error:  # damaged bytes bring any kind out of Arrow, msgpack and py123d
        if isinstance(error, OSError) and error.errno is not None:
            # The disk's fault may pass, while a verdict on the log would be cached.
            raise RoadworksError(f"Cannot read {folder}: {error}") from error
        raise UnusableLog("damaged file", f"{type(error).__name__}: {error}") from error


def _opened(folder: Path, modalities: Sequence[str]) -> ArrowSceneAPI:
    """Arrow trusts a file's offsets, and py123d passes over a file whose header it cannot read."""
    files = {key: path for key in modalities if (path := folder / f"{key}.arrow").exists()}
    for path in filter(None, [folder / "sync.arrow", *files.values(), map_file(folder)]):
        try:
            open_arrow_table(path).validate(full=True)
        except pa.ArrowException as error:
            raise UnusableLog("damaged file", f"{path.name}: {error}") from error
    scene = ArrowSceneAPI(folder, maps_root=folder.parents[2] / "maps")
    if unknown := sorted(files.keys() - scene.get_all_modality_metadatas().keys()):
        raise UnusableLog("a header that py123d cannot read", files[unknown[0]].name)
    return scene


def _read(folder: Path) -> Log:
    scene = _opened(folder, _ALWAYS_READ)
    if (rig := scene.get_ego_state_se3_metadata()) is None:
        raise UnusableLog("no ego states")
    ego = _columns(folder, "ego_state_se3")
    times_us, rows = np.unique(ego["timestamp_us"].to_numpy(), return_index=True)
    if len(rows) < 2:
        raise UnusableLog("fewer than two ego states")
    imu = _vectors(ego["imu_se3"])[rows]
    if not (np.abs(imu) < _FARTHEST_M).all():
        raise UnusableLog("impossible ego poses")
    times_s = (times_us - times_us[0]) / 1e6
    _require_possible(times_s)
    front = _camera(scene, folder, int(times_us[0]), "front")

    axle = _mounted(imu, rig.rear_axle_to_imu_se3.array)
    poses = np.column_stack([axle[:, :2], np.unwrap(_yaws(axle))])
    ground_z = _mounted(imu, rig.center_to_imu_se3.array)[:, 2] - rig.height / 2
    route, progress_m = _route(scene, folder, times_us, poses)
    tags = folder / TAGS_FILE
    # py123d would also look where the environment points, which no data version covers.
    map_api = scene.get_map_api() if map_file(folder) else None
    drive = Drive(
        name=f"{folder.parent.name}/{folder.name}",
        vehicle=Vehicle(
            rig.length, rig.width, rig.height, rig.wheel_base, rig.rear_axle_to_center_longitudinal
        ),
        times_s=times_s,
        poses=poses,
        speeds=_speeds(times_s, poses, _vectors(ego["dynamic_state_se3"])[rows, :2]),
        route=route,
        route_progress_m=progress_m,
        traffic=_traffic(scene, folder, times_us, ground_z),
        road=read_road(map_api, np.column_stack([poses[:, :2], ground_z])),
        tags=tuple(map(str, json.loads(tags.read_bytes()))) if tags.exists() else (),
        map_frame=_map_frame(scene),
    )
    footage, calibration = (front.footage, front.calibration) if front else (None, None)
    return Log(drive, footage, calibration, partial(_other_camera, folder, int(times_us[0])))


def _other_camera(folder: Path, start_us: int, name: CameraName) -> Camera | None:
    if _modality(folder, name) is None:
        return None
    with _judged(folder):
        return _camera(_opened(folder, MODALITIES[name]), folder, start_us, name)


def _camera(scene: ArrowSceneAPI, folder: Path, start_us: int, name: CameraName) -> Camera | None:
    if (key := _modality(folder, name)) is None:
        return None
    footage = recorded_footage(scene, folder, key, start_us)
    _require_possible(footage.times_s)
    return Camera(footage, recorded_calibration(scene, key))


def _modality(folder: Path, camera: CameraName) -> str | None:
    return next((key for key in MODALITIES[camera] if (folder / f"{key}.arrow").exists()), None)


def _require_possible(times_s: Array) -> None:
    if (np.abs(times_s) > _LONGEST_S).any():
        raise UnusableLog("impossible timestamps")


def _map_frame(scene: ArrowSceneAPI) -> str | None:
    """Without a map, a location is only a place name: such logs often start at their own origin."""
    log = scene.get_log_metadata()
    return f"{log.dataset}/{log.location}" if log.location and log.map_metadata else None


def _columns(folder: Path, modality: str) -> dict[str, pa.Array]:
    table = open_arrow_table(folder / f"{modality}.arrow")
    return {name.rpartition(".")[2]: table[name].combine_chunks() for name in table.column_names}


def _vectors(column: pa.FixedSizeListArray) -> Array:
    """(N, D), with NaN for a null row."""
    vectors = np.full((len(column), column.type.list_size), np.nan)
    present = column.is_valid().to_numpy(zero_copy_only=False)
    vectors[present] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, vectors.shape[1])
    return vectors


def _mounted(imu: Array, mount: Array) -> Array:
    """World poses (T, 7) of what has the pose `mount` (7,) in the IMU's frame."""
    ego, part = (Rotation.from_quat(np.array(p[..., 3:]), scalar_first=True) for p in (imu, mount))
    xyz = imu[:, :3] + ego.apply(np.array(mount[:3]))
    return np.column_stack([xyz, (ego * part).as_quat(scalar_first=True)])


def _yaws(poses_se3: Array) -> Array:
    w, x, y, z = poses_se3[:, 3:7].T
    return np.asarray(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y**2 + z**2)))


def _speeds(times_s: Array, poses: Array, velocities: Array) -> Array:
    """The logged speed, unless the poses belie it: some converters write none, or zeros."""
    logged = np.linalg.norm(velocities, axis=1)
    driven = np.linalg.norm(np.gradient(poses[:, :2], times_s, axis=0), axis=1)
    written = logged.any() and np.isfinite(logged).all()
    agrees = written and np.percentile(np.abs(logged - driven), 90) < _SPEED_DISAGREEMENT
    return np.asarray(logged if agrees else driven)


def _route(
    scene: ArrowSceneAPI, folder: Path, times_us: Array, poses: Array
) -> tuple[Polyline, Array]:
    """The route given with the log, or else the path that the rear axle took."""
    route = scene.get_route()
    # py123d's own odometry route follows the IMU, which some vehicles carry off centre.
    if route is not None and route[0].source == "provided":
        line, position = Polyline(route[2][:, :2]), _columns(folder, "route_position")
        logged_m = np.interp(times_us, position["timestamp_us"], position["progress_m"])
        return line, np.interp(logged_m, route[1], _planar_arc(route[2]))
    kept = [0]
    for row in range(1, len(poses)):
        if np.hypot(*(poses[row, :2] - poses[kept[-1], :2])) >= _ROUTE_STEP_M:
            kept.append(row)
    line = Polyline(poses[kept, :2])
    last_kept = np.searchsorted(kept, np.arange(len(poses)), side="right") - 1
    return line, line.arc_m[last_kept]


def _planar_arc(points: Array) -> Array:
    return np.asarray(np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1))])


def _traffic(scene: ArrowSceneAPI, folder: Path, ego_times_us: Array, ground_z: Array) -> Traffic:
    if (metadata := scene.get_box_detections_se3_metadata()) is None:
        return Traffic(np.empty(0), [])
    columns = _columns(folder, "box_detections_se3")
    times_us = columns["timestamp_us"].to_numpy()
    frame_of = columns["label"].value_parent_indices().to_numpy()
    boxes_se3 = _vectors(columns["bounding_box_se3"].flatten())
    labels, label_of = np.unique(columns["label"].flatten().to_numpy(), return_inverse=True)
    defaults = [metadata.box_detection_label_class(int(label)).to_default() for label in labels]
    boxes = Boxes(
        poses=np.column_stack([boxes_se3[:, :2], _yaws(boxes_se3)]),
        sizes=boxes_se3[:, 7:],
        speeds=np.linalg.norm(_vectors(columns["velocity_3d"].flatten())[:, :2], axis=1),
        classes=np.array([BOX_CLASSES.get(label, -1) for label in defaults], dtype=int)[label_of],
        tracks=columns["track_token"].flatten().dictionary_encode().indices.to_numpy(),
    )
    above_ego_m = boxes_se3[:, 2] - boxes_se3[:, 9] / 2
    above_ego_m -= np.interp(times_us, ego_times_us, ground_z)[frame_of]
    kept = (boxes.classes >= 0) & (np.abs(above_ego_m) < OTHER_LEVEL_M)
    kept &= (np.abs(boxes_se3) < _FARTHEST_M).all(axis=1)
    boxes, starts = boxes[kept], np.searchsorted(frame_of[kept], np.arange(len(times_us) + 1))
    times_us, rows = np.unique(times_us, return_index=True)
    frames = [boxes[starts[row] : starts[row + 1]] for row in rows]
    return Traffic((times_us - ego_times_us[0]) / 1e6, frames)
