"""The messages between a shim and the policy's server: two lengths, a JSON object, raw pixels."""

from __future__ import annotations

import json
import struct
from io import BufferedIOBase
from typing import Any

SOCKET_NAME = "policy.sock"  # in the shard's folder
_LENGTHS = struct.Struct("!II")
_MOST_JSON_BYTES = 2**20
_MOST_PIXEL_BYTES = 2**27  # sixteen frames in full HD


def send(stream: BufferedIOBase, fields: dict[str, Any], pixels: bytes = b"") -> None:
    text = json.dumps(fields).encode()
    stream.write(_LENGTHS.pack(len(text), len(pixels)) + text + pixels)
    stream.flush()


def receive(stream: BufferedIOBase) -> tuple[Any, bytes]:
    """Raises `EOFError` if the other side has gone, and `ValueError` on a bad message."""
    json_bytes, pixel_bytes = _LENGTHS.unpack(_read(stream, _LENGTHS.size))
    if json_bytes > _MOST_JSON_BYTES or pixel_bytes > _MOST_PIXEL_BYTES:
        raise ValueError(f"A message of {json_bytes + pixel_bytes} bytes is too large.")
    return json.loads(_read(stream, json_bytes)), _read(stream, pixel_bytes)


def _read(stream: BufferedIOBase, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise EOFError("The other side closed the policy's socket.")
    return data
