"""A boto3 client for each process, and its faults in plain words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from botocore import exceptions as faults
from botocore.config import Config
from s3transfer import exceptions as transfer_faults  # type: ignore[import-untyped]

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.threads import THREADS

_CHECK_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the pod's role"
_CHECK_SETTINGS = "Check the AWS_ variables"
_ADVICE = {
    "NoSuchBucket": "There is no such bucket",
    "AccessDenied": "The credentials need to list, get, put and delete there",
    "InvalidAccessKeyId": _CHECK_KEYS,
    "SignatureDoesNotMatch": _CHECK_KEYS,
    "NoCredentialsError": _CHECK_KEYS,
    "PartialCredentialsError": _CHECK_KEYS,
    "SSLError": "Check AWS_ENDPOINT_URL and AWS_CA_BUNDLE",
}
# A server gives these a 4xx status, though another try may work.
_PASSING_CODES = ("BadDigest", "ExpiredToken", "IncompleteBody", "NoSuchUpload", "RequestTimeout")
_PASSING_STATUSES = (408, 409, 412, 429)
_PASSING_FAULTS = (
    faults.ConnectionError,
    faults.CredentialRetrievalError,
    faults.FlexibleChecksumError,
    faults.HTTPClientError,
    faults.IncompleteReadError,
    Boto3Error,
    transfer_faults.RetriesExceededError,
    transfer_faults.S3DownloadFailedError,
)


@contextmanager
def s3_client(uri: str) -> Iterator[Any]:
    """For requests about `uri`. Raises `FileNotFoundError` for a missing object.

    Messages give only a fault's name, since its text can quote keys, tokens and passwords.
    """
    try:
        yield _current_client()
    except faults.ClientError as error:
        code = error.response["Error"].get("Code")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
        if code in ("NoSuchKey", "404"):
            raise FileNotFoundError(uri) from None
        if status >= 500 or status in _PASSING_STATUSES or code in _PASSING_CODES:
            raise _passing(uri, code) from None
        raise _lasting(uri, code, _endpoint()) from None
    except _PASSING_FAULTS as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise _lasting(uri, "SSLError", _endpoint()) from None
        if "Invalid header value" in str(error):
            raise _lasting(uri, "a line break in the credentials") from None
        raise _passing(uri, type(error).__name__) from None
    except faults.BotoCoreError as error:
        raise _lasting(uri, type(error).__name__) from None


def _passing(uri: str, fault: str) -> RoadworksError:
    return RoadworksError(f"Cannot reach {uri}{_endpoint()} ({fault}). Is the server up?")


def _lasting(uri: str, fault: str, endpoint: str = "") -> UsageError:
    advice = _ADVICE.get(fault, _CHECK_SETTINGS)
    return UsageError(f"Cannot use {uri}{endpoint} ({fault}). {advice}.")


def _endpoint() -> str:
    try:
        return f" at {urlsplit(_current_client().meta.endpoint_url).netloc.rpartition('@')[2]}"
    except faults.BotoCoreError:
        return ""


def _current_client() -> Any:
    """Threads may share a client, but a forked process must not share its sockets."""
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _client(os.getpid(), variables)


@cache
def _client(_process: int, _variables: frozenset[tuple[str, str]]) -> Any:
    core = botocore.session.get_session()
    # We only compare times, and parsing them would be most of a listing's cost.
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    config = Config(
        connect_timeout=3,
        read_timeout=15,
        retries={"mode": "standard"},
        max_pool_connections=4 * THREADS,
    )
    try:
        return boto3.Session(botocore_session=core).client("s3", config=config)
    except ValueError:
        raise UsageError(
            "boto3 refuses its settings. AWS_ENDPOINT_URL must look like https://host:port."
        ) from None
