"""What every call to the Kubernetes API shares, from the command line or from a step."""

import json

from kubernetes.client import ApiException

TIMEOUT = {"_request_timeout": (5, 60)}


def message_of(error: ApiException) -> str:
    try:
        return str(json.loads(error.body)["message"])
    except (TypeError, ValueError, KeyError):
        return str(error.reason)
