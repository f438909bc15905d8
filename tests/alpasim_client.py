"""AlpaSim's side of a rollout, spoken through another project's stubs of the protocol."""

import io
import uuid

import grpc
import numpy as np
from carla_driver_interface import protocol as wire
from PIL import Image
from scipy.spatial.transform import Rotation

FRONT = "camera_front_wide_120fov"
START_US = 1_621_952_170_017_000
ROUTE_ARCS_M = np.arange(20) * 80 / 19


def connect(address):
    return wire.EgodriverServiceStub(grpc.insecure_channel(address))


def encoded(image, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, kind)
    return buffer.getvalue()


def grey(level):
    return encoded(np.full((16, 32, 3), level, np.uint8))


def bend(arcs_m, curvature=0.0):
    """Points (N, 2) on a circle that leaves the origin along x. Positive turns left."""
    arcs_m = np.asarray(arcs_m, float)
    chords = arcs_m * np.sinc(curvature * arcs_m / 2 / np.pi) * np.exp(0.5j * curvature * arcs_m)
    return np.stack([chords.real, chords.imag], axis=-1)


def padded(points):
    return np.r_[points, np.full((20 - len(points), 2), np.nan)]


def challenge_route(curvature=0.0):
    return padded(bend(ROUTE_ARCS_M[ROUTE_ARCS_M >= 40], curvature))


class Session:
    """Times are in seconds since `START_US`."""

    def __init__(self, stub, cameras=(FRONT,), name=None):
        self.stub, self.name = stub, str(uuid.uuid4()) if name is None else name
        request = wire.DriveSessionRequest(session_uuid=self.name, random_seed=7)
        for camera in cameras:
            request.rollout_spec.vehicle.available_cameras.add(logical_id=camera)
        stub.start_session(request)

    def show(self, time_s, image, camera=FRONT):
        end_us = _us(time_s)
        frame = {"frame_start_us": end_us - 30_000, "frame_end_us": end_us}
        frame |= {"image_bytes": image, "logical_id": camera}
        request = wire.RolloutCameraImage(session_uuid=self.name, camera_image=frame)
        self.stub.submit_image_observation(request)

    def place(self, time_s, xyz=(0, 0, 0), yaw=0.0, pitch=0.0, velocities=((0, 0, 0),)):
        quat = Rotation.from_euler("ZY", [yaw, pitch]).as_quat()
        request = wire.RolloutEgoTrajectory(session_uuid=self.name)
        pose = {"vec": _named(xyz), "quat": _named(quat)}
        request.trajectory.poses.add(timestamp_us=_us(time_s), pose=pose)
        for velocity in velocities:
            request.dynamic_states.add(linear_velocity=_named(velocity))
        self.stub.submit_egomotion_observation(request)

    def guide(self, time_s, points):
        route = {"timestamp_us": _us(time_s), "waypoints": [_named(point) for point in points]}
        self.stub.submit_route(wire.RouteRequest(session_uuid=self.name, route=route))

    def drive(self, time_s):
        """Rows of time, x, y, z and yaw, in the local frame."""
        times = {"time_now_us": _us(time_s), "time_query_us": _us(time_s + 0.1)}
        reply = self.stub.drive(wire.DriveRequest(session_uuid=self.name, **times))
        assert not reply.terminate_session
        return np.array([_row(stamped) for stamped in reply.trajectory.poses])

    def step(self, time_s, speed=0.0, image=None, route=None, camera=FRONT, **pose):
        self.show(time_s, image or grey(0), camera)
        self.guide(time_s, challenge_route() if route is None else route)
        self.place(time_s, velocities=[(speed, 0, 0)], **pose)
        return self.drive(time_s)

    def close(self):
        self.stub.close_session(wire.DriveSessionCloseRequest(session_uuid=self.name))


def _us(time_s):
    return START_US + round(time_s * 1e6)


def _named(values):
    return dict(zip("xyzw", map(float, values), strict=False))


def _row(stamped):
    vec, quat = stamped.pose.vec, stamped.pose.quat
    yaw = Rotation.from_quat([quat.x, quat.y, quat.z, quat.w]).as_euler("ZYX")[0]
    return (stamped.timestamp_us - START_US) / 1e6, vec.x, vec.y, vec.z, yaw
