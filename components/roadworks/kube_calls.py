"""What every call to the Kubernetes API shares, from the command line or from a step."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from kubernetes.client import ApiException, Configuration

from roadworks.errors import RoadworksError, UsageError

TIMEOUT = {"_request_timeout": (5, 60)}
# An expired token, a timeout, a race with another writer, and a rate limit.
_PASSING = (401, 408, 409, 429)


def error_for(status: int) -> type[RoadworksError]:
    """By whether a request that got this HTTP status is worth another try."""
    return UsageError if 400 <= status < 500 and status not in _PASSING else RoadworksError


@contextmanager
def plain_errors(settings: Configuration) -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        said = f"Kubernetes answered {error.status}: {_message_of(error)}"
        raise error_for(error.status)(said) from None
    except urllib3.exceptions.HTTPError:
        raise RoadworksError(f"Cannot reach Kubernetes at {settings.host}.") from None


def _message_of(error: ApiException) -> str:
    try:
        return str(json.loads(error.body)["message"])
    except (TypeError, ValueError, KeyError):
        return str(error.reason)
