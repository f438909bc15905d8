"""Writes a drive as a 123D log, through py123d's own writers."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from py123d import datatypes as dt
from py123d.api.map.arrow.arrow_map_writer import ArrowMapWriter
from py123d.api.scene.arrow.arrow_log_writer import ArrowLogWriter
from py123d.api.scene.arrow.utils.log_writer_config import LogWriterConfig
from py123d.api.utils import arrow_helper, arrow_metadata_utils
from py123d.datatypes.metadata.route_metadata import RouteMetadata
from py123d.geometry import BoundingBoxSE3, PoseSE3, Vector3D
from py123d.geometry.transform import rel_to_abs_se3
from py123d.parser.base_dataset_parser import ModalitiesSync

from roadworks.logs.catalog import TAGS_FILE
from roadworks.logs.footage import RENDERED_CAMERA_NAME
from roadworks.logs.maps import map_objects
from roadworks.logs.reader import BOX_CLASSES
from roadworks.scene.drive import Boxes, Drive, Footage, Vehicle
from roadworks.scene.geometry import Array, direction, nearest
from roadworks.scene.rendering import CAMERA

_LABELS = {box_class: label for label, box_class in reversed(BOX_CLASSES.items())}
_BOX_METADATA = dt.BoxDetectionsSE3Metadata(dt.DefaultBoxDetectionLabel)
RENDERED_CAMERA = dt.PinholeCameraMetadata(
    camera_name=RENDERED_CAMERA_NAME,
    camera_id=dt.CameraID.PCAM_F0,
    intrinsics=dt.PinholeIntrinsics(
        CAMERA.focal_px, CAMERA.focal_px, (CAMERA.width_px - 1) / 2, CAMERA.horizon_px
    ),
    distortion=None,
    width=CAMERA.width_px,
    height=CAMERA.height_px,
    camera_to_imu_se3=PoseSE3(CAMERA.ahead_of_axle_m, 0, CAMERA.height_m, 0.5, -0.5, 0.5, -0.5),
    is_undistorted=True,
)


def write_log(
    root: Path,
    drive: Drive,
    footage: Footage | None,
    camera: dt.BaseCameraMetadata = RENDERED_CAMERA,
    camera_storage: Literal["mp4", "jpeg_binary", "png_binary"] = "mp4",
    others: Sequence[tuple[Footage, dt.BaseCameraMetadata]] = (),
) -> Path:
    """Writes `<root>/logs/<drive.name>`, with the IMU on the ground under the rear axle."""
    split, name = drive.name.split("/")
    dataset, logs = split.rpartition("_")[0], root / "logs"
    location = drive.map_frame.partition("/")[2] if drive.map_frame else None
    map_metadata = None
    if drive.road is not None:
        map_metadata = dt.MapMetadata(dataset, location, False, True, split, name)
        map_writer = ArrowMapWriter(True, root / "maps", logs)
        map_writer.reset(map_metadata)
        for item in map_objects(drive.road):
            map_writer.write_map_object(item)
        map_writer.close()

    images = defaultdict(list)
    for film, lens in others if footage is None else [(footage, camera), *others]:
        rows = nearest(drive.times_s, film.times_s).tolist()
        for row, image in dict(zip(rows, film.frames(range(len(rows))), strict=True)).items():
            images[row].append((lens, image))
    writer = ArrowLogWriter(LogWriterConfig(True, camera_store_option=camera_storage), logs, root)
    writer.reset(dt.LogMetadata(dataset, split, name, location, map_metadata))
    rig, poses, motions = _rig(drive.vehicle), _poses_se3(drive.poses, 0.0), _motions(drive)
    for row, time_s in enumerate(drive.times_s):
        time, pose = dt.Timestamp.from_us(round(time_s * 1e6)), PoseSE3.from_array(poses[row])
        motion = dt.DynamicStateSE3.from_array(motions[row])
        modalities: list[dt.BaseModality] = [dt.EgoStateSE3.from_imu(pose, rig, time, motion)]
        if (boxes := drive.traffic.at(time_s)) is not None:
            modalities.append(dt.BoxDetectionsSE3(_detections(boxes), time, _BOX_METADATA))
        for lens, image in images[row]:
            eye = rel_to_abs_se3(pose, lens.camera_to_imu_se3)
            modalities.append(dt.Camera(lens, image, eye, time))
        writer.write_sync(ModalitiesSync(time, modalities))
    writer.set_route(np.column_stack([drive.route.points, np.zeros(len(drive.route.points))]))
    writer.close()
    _forget_time_of_writing(logs / drive.name / "route_position.arrow")
    if drive.tags:
        (logs / drive.name / TAGS_FILE).write_text(json.dumps(drive.tags))
    return logs / drive.name


def _forget_time_of_writing(route_file: Path) -> None:
    """py123d notes it, which would give equal drives different digests."""
    table = arrow_helper.read_arrow_table(route_file)
    route = arrow_metadata_utils.get_metadata_from_arrow_schema(table.schema, RouteMetadata)
    source = replace(route.cache_source_info, computed_at="1970-01-01T00:00:00+00:00")
    timeless = replace(route, cache_source_info=source)
    schema = arrow_metadata_utils.add_metadata_to_arrow_schema(table.schema, timeless)
    arrow_helper.write_arrow_table(table.replace_schema_metadata(schema.metadata), route_file)


def _rig(vehicle: Vehicle) -> dt.EgoStateSE3Metadata:
    centre = PoseSE3(vehicle.axle_to_centre_m, 0, vehicle.height_m / 2, 1, 0, 0, 0)
    size = vehicle.width_m, vehicle.length_m, vehicle.height_m, vehicle.wheelbase_m
    return dt.EgoStateSE3Metadata("roadworks", *size, centre, PoseSE3.identity())


def _motions(drive: Drive) -> Array:
    """(T, 9): velocity, acceleration and angular velocity in the ego frame."""
    yaw_rates = np.gradient(drive.poses[:, 2], drive.times_s)
    motions = np.zeros((len(yaw_rates), 9))
    motions[:, 0], motions[:, 3] = drive.speeds, np.gradient(drive.speeds, drive.times_s)
    motions[:, 4], motions[:, 8] = drive.speeds * yaw_rates, yaw_rates
    return motions


def _poses_se3(poses: Array, z: Array | float) -> Array:
    poses_se3 = np.zeros((len(poses), 7))
    poses_se3[:, :2], poses_se3[:, 2] = poses[:, :2], z
    poses_se3[:, [3, 6]] = direction(poses[:, 2] / 2)
    return poses_se3


def _detections(boxes: Boxes) -> list[dt.BoxDetectionSE3]:
    solids = np.column_stack([_poses_se3(boxes.poses, boxes.sizes[:, 2] / 2), boxes.sizes])
    velocities = boxes.speeds[:, None] * direction(boxes.poses[:, 2])
    return [
        dt.BoxDetectionSE3(
            dt.BoxDetectionAttributes(_LABELS[box_class], str(track)),
            BoundingBoxSE3.from_array(solid),
            Vector3D(velocity[0], velocity[1], 0.0),
        )
        for box_class, track, solid, velocity in zip(
            boxes.classes, boxes.tracks, solids, velocities, strict=True
        )
    ]
