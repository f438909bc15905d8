"""The wire format of `egodriver.EgodriverService`, as far as a driver reads and writes it.

Only numbers and types travel, so nested messages are flat here. Protobuf skips the other fields.
"""

from types import SimpleNamespace
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message_factory import GetMessages

from roadworks.errors import RoadworksError

Message = Any

SERVICE = "egodriver.EgodriverService"
API_VERSION = {"major": 0, "minor": 54, "patch": 0}
CALLS = {  # each one's request
    "get_version": "Empty",
    "start_session": "SessionRequest",
    "submit_image_observation": "ImageRequest",
    "submit_egomotion_observation": "EgomotionRequest",
    "submit_route": "RouteRequest",
    "submit_recording_ground_truth": "Session",
    "drive": "DriveRequest",
    "close_session": "Session",
}

_SESSION = {1: "string session_uuid"}
_FIELDS: dict[str, dict[int, str]] = {
    "Empty": {},
    "ApiVersion": {1: "uint32 major", 2: "uint32 minor", 3: "uint32 patch"},
    "Version": {1: "string version_id", 2: "string git_hash", 3: "ApiVersion grpc_api_version"},
    "Vec3": {1: "float x", 2: "float y", 3: "float z"},
    "Quat": {1: "float w", 2: "float x", 3: "float y", 4: "float z"},
    "Pose": {1: "Vec3 vec", 2: "Quat quat"},
    "PoseAtTime": {1: "Pose pose", 2: "fixed64 timestamp_us"},
    "Trajectory": {1: "repeated PoseAtTime poses"},
    "DynamicState": {2: "Vec3 linear_velocity"},
    "Camera": {3: "string logical_id"},
    "Vehicle": {3: "repeated Camera available_cameras"},
    "RolloutSpec": {1: "Vehicle vehicle"},
    "CameraImage": {3: "fixed64 frame_end_us", 4: "bytes image_bytes", 5: "string logical_id"},
    "Route": {1: "repeated Vec3 waypoints", 2: "fixed64 timestamp_us"},
    "Session": _SESSION,
    "SessionRequest": _SESSION | {5: "RolloutSpec rollout_spec"},
    "ImageRequest": _SESSION | {3: "CameraImage camera_image"},
    "EgomotionRequest": _SESSION
    | {3: "Trajectory trajectory", 5: "repeated DynamicState dynamic_states"},
    "RouteRequest": _SESSION | {3: "Route route"},
    "DriveRequest": _SESSION | {3: "fixed64 time_now_us"},
    "DriveReply": {2: "Trajectory trajectory"},
}


class Refusal(RoadworksError):
    """A call that ends with a status other than OK."""

    def __init__(self, reason: str, code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT):
        super().__init__(reason)
        self.code = code


def _field(number: int, declaration: str) -> FieldDescriptorProto:
    *repeated, kind, name = declaration.split()
    label: Any = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
    typed: Any = {"type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
    return FieldDescriptorProto(name=name, number=number, label=label, **typed)


def _message_classes() -> SimpleNamespace:
    file = FileDescriptorProto(name="egodriver.proto", syntax="proto3")
    for name, fields in _FIELDS.items():
        file.message_type.add(name=name, field=[_field(*field) for field in fields.items()])
    return SimpleNamespace(**GetMessages([file]))


messages = _message_classes()
