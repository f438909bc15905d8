"""Asks a cluster whether it could run a pipeline, before a run waits for hours to find out."""

import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import kubernetes
from kubernetes.utils import parse_quantity

from roadworks.errors import RoadworksError, UsageError
from roadworks.kube_calls import TIMEOUT
from roadworks.store.artifacts import unique_name
from roadworks.store.files import in_s3, open_files
from roadworks_pipelines.backends.config import Pool, Toleration
from roadworks_pipelines.backends.engine import Engine
from roadworks_pipelines.backends.kube import kubernetes_api
from roadworks_pipelines.backends.pods import Pipeline, Pod


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "failed", "unchecked"]
    detail: str


class _Unchecked(Exception):
    pass


def examine(pipeline: Pipeline, engine: Engine, tracking_url: str | None) -> Iterator[Finding]:
    pods = [pipeline.step(step) for step in pipeline.graph.steps.values()]
    on_cluster: dict[str, Callable[[], str]] = {
        "engine": engine.check,
        "access": partial(_access, pipeline),
        "cpu pool": partial(_pool, [pod for pod in pods if not pod.resources.gpus]),
        "gpu pool": partial(_pool, [pod for pod in pods if pod.resources.gpus]),
    }
    yield (cluster := _finding("cluster", partial(_cluster, pipeline)))
    for name, check in on_cluster.items():
        reachable = cluster.status == "ok"
        yield (
            _finding(name, check) if reachable else Finding(name, "unchecked", "needs the cluster")
        )
    yield _finding("store", partial(_store, pipeline))
    yield _finding("tracking", partial(_tracking, pipeline, tracking_url))


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except _Unchecked as reason:
        return Finding(name, "unchecked", str(reason))
    except (RoadworksError, OSError) as error:
        return Finding(name, "failed", str(error))


def _cluster(pipeline: Pipeline) -> str:
    with kubernetes_api(pipeline.cluster) as api:
        version = kubernetes.client.VersionApi(api).get_code(**TIMEOUT).git_version
        return f"Kubernetes {version} at {api.configuration.host}"


def _access(pipeline: Pipeline) -> str:
    cluster, namespace = pipeline.cluster, pipeline.cluster.namespace
    claims = {*cluster.claims, *(pool.scratch_claim for pool in (cluster.cpu, cluster.gpu))} - {
        None
    }
    with kubernetes_api(cluster) as api:
        core = kubernetes.client.CoreV1Api(api)
        core.read_namespaced_service_account(cluster.service_account, namespace, **TIMEOUT)
        for claim in claims:
            core.read_namespaced_persistent_volume_claim(claim, namespace, **TIMEOUT)
        for secret, keys in (
            dict.fromkeys(cluster.image_pull_secrets, ()) | cluster.secrets
        ).items():
            held = core.read_namespaced_secret(secret, namespace, **TIMEOUT).data or {}
            if missing := sorted(set(keys) - held.keys()):
                raise UsageError(f"The secret {secret} has no key {missing[0]}.")
    return f"the service account, secrets and claims exist in {namespace}"


def _pool(pods: list[Pod]) -> str:
    if not pods:
        return "no step uses it"
    pool = pods[0].pool
    selector = ",".join(f"{label}={value}" for label, value in pool.node_selector.items())
    with kubernetes_api(pods[0].cluster) as api:
        nodes = kubernetes.client.CoreV1Api(api).list_node(label_selector=selector, **TIMEOUT).items
    if not nodes:
        raise UsageError(f"No node matches {selector or 'at all'}, unless one is added on demand.")
    if not (nodes := [node for node in nodes if _admits(node, pool)]):
        raise UsageError("Every matching node is cordoned, or has a taint that is not tolerated.")
    for pod in pods:
        asked = {
            "cpu": pod.resources.cpus,
            "memory": pod.memory,
            "nvidia.com/gpu": pod.resources.gpus,
        }
        if not any(_fits(asked, node.status.allocatable or {}) for node in nodes):
            amounts = ", ".join(f"{amount} {name}" for name, amount in asked.items())
            raise UsageError(f"No node is large enough for {pod.name}, which asks for {amounts}.")
    return f"every step fits; usable nodes: {len(nodes)}"


def _admits(node: Any, pool: Pool) -> bool:
    taints = [taint for taint in node.spec.taints or () if taint.effect != "PreferNoSchedule"]
    tolerated = (any(_tolerates(one, taint) for one in pool.tolerations) for taint in taints)
    return not node.spec.unschedulable and all(tolerated)


def _tolerates(toleration: Toleration, taint: Any) -> bool:
    same_value = toleration.operator == "Exists" or toleration.value == taint.value
    return same_value and (toleration.key, toleration.effect) == (taint.key, taint.effect)


def _fits(asked: dict[str, Any], room: dict[str, str]) -> bool:
    return all(parse_quantity(room.get(name, 0)) >= parse_quantity(asked[name]) for name in asked)


def _store(pipeline: Pipeline) -> str:
    if not in_s3(pipeline.store):
        raise _Unchecked("it is on a claim, which only pods mount")
    files, name = open_files(pipeline.store), f"checks/{unique_name()}"
    files.write(name, b"")
    files.read(name)
    files.delete(name)
    return f"{pipeline.store} can be written with this machine's credentials"


def _tracking(pipeline: Pipeline, url: str | None) -> str:
    cluster = pipeline.cluster
    if not pipeline.config["tracking"]["enabled"]:
        return "turned off"
    if not any(
        "MLFLOW_TRACKING_URI" in names for names in (cluster.env, *cluster.secrets.values())
    ):
        raise UsageError("cluster.env has no MLFLOW_TRACKING_URI, so runs would not reach MLflow.")
    if url is None or not url.startswith("http"):
        raise _Unchecked("cluster.mlflow_url does not say where this machine reaches it")
    urllib.request.urlopen(f"{url.rstrip('/')}/health", timeout=10).close()
    return "MLflow answers"
