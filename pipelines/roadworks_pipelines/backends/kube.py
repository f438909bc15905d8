"""A connection to the Kubernetes API, with failures in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager

import kubernetes

from roadworks.errors import UsageError
from roadworks.kube_calls import plain_errors
from roadworks_pipelines.backends.config import ClusterConfig


@contextmanager
def kubernetes_api(cluster: ClusterConfig) -> Iterator[kubernetes.client.ApiClient]:
    settings = kubernetes.client.Configuration()
    settings.retries = 0
    try:
        kubernetes.config.load_kube_config(context=cluster.context, client_configuration=settings)
    except kubernetes.config.ConfigException as error:
        raise UsageError(f"No usable kubeconfig: {error}") from None
    with plain_errors(settings), kubernetes.client.ApiClient(settings) as api:
        yield api


def pinned_to_context(cluster: ClusterConfig) -> ClusterConfig:
    """So that later commands ask the same cluster, whichever is current by then."""
    if cluster.context is not None:
        return cluster
    with kubernetes_api(cluster):
        current = kubernetes.config.list_kube_config_contexts()[1]["name"]
    return cluster.model_copy(update={"context": current})
