"""A shard as a Kubernetes Job: one pod, with the policy and the services as sidecars."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from roadworks.benchmarks.official.adapter import Process
from roadworks.benchmarks.official.config import Installation, Size
from roadworks.benchmarks.official.order import POLICY, Order, Place, open_adapter
from roadworks.benchmarks.official.scene_list import complaint
from roadworks.errors import UsageError
from roadworks.store.runs import Run

NEEDS = "needs"
GRACE_S = 90
_PLACE = Place(Path("/roadworks"), first_port=20000)
_SCRATCH = "/scratch"
_KEPT_AFTER_ITS_END_S = 3600
_CHECK_NEEDS = """status=0
while [ $# -gt 0 ]; do
  [ -e "$1" ] || command -v "$1" >/dev/null || { echo "$2"; status=2; }
  shift 2
done
exit $status"""


class _Pool(BaseModel):
    image: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]


class Cluster(BaseModel):
    """What a Job takes from the cluster config in the run's record."""

    namespace: str
    service_account: str
    cpu: _Pool
    gpu: _Pool
    image_pull_policy: str
    image_pull_secrets: list[str]
    env: dict[str, str]
    secrets: dict[str, tuple[str, ...]]
    claims: dict[str, str]
    shared_memory_share: float


def labels_of(run: Run, step: str) -> dict[str, str]:
    return {"roadworks/run": run.id, "roadworks/step": step}


def job_spec(run: Run, order: Order, cluster: Cluster, policy_size: Size) -> dict[str, Any]:
    adapter, config = open_adapter(order.benchmark), order.benchmark
    *before, main = adapter.processes(order.shard(_PLACE))
    needs = [text for need in adapter.needs() for text in (need.path, complaint(need))]
    # Kubernetes would make a missing working directory, and with that hide a missing checkout.
    checker = main.installation.model_copy(update={"root": "/", "gpus": 0})
    check = Process(NEEDS, checker, ["sh", "-c", _CHECK_NEEDS, "sh", *needs], "init")
    policy = _policy(run, order, cluster, policy_size)
    processes = [check, policy, *before, main]
    containers = [_container(process, cluster) for process in processes]
    pool = cluster.gpu if any(one.installation.gpus for one in processes) else cluster.cpu
    shared_gb = cluster.shared_memory_share * main.installation.memory_gb
    pod = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": max(round(3600 * config.shard_hours), 1),
        "terminationGracePeriodSeconds": GRACE_S,
        "serviceAccountName": cluster.service_account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
        "nodeSelector": pool.node_selector,
        "tolerations": pool.tolerations,
        "initContainers": containers[:-1],
        "containers": containers[-1:],
        "volumes": [
            {"name": "shard", "emptyDir": {}},
            {"name": "scratch", "emptyDir": {}},
            {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": _memory(shared_gb)}},
            *(
                {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
                for number, claim in enumerate(cluster.claims)
            ),
        ],
    }
    labels = labels_of(run, order.step)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"{order.step}-{order.name}", "labels": labels},
        "spec": {
            "backoffLimit": 0,  # the step's own retry repeats only the gaps
            "activeDeadlineSeconds": max(round(3600 * config.hours), 1),
            "ttlSecondsAfterFinished": _KEPT_AFTER_ITS_END_S,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _policy(run: Run, order: Order, cluster: Cluster, size: Size) -> Process:
    ours = {"HOME": f"{_SCRATCH}/home", "OMP_NUM_THREADS": str(max(int(size.cpus), 1))}
    installation = Installation(
        python="python",
        root="/",
        image=(cluster.gpu if size.gpus else cluster.cpu).image,
        env=cluster.env,
        secrets=cluster.secrets,
        **size.model_dump(),
    )
    command = order.policy_command(installation.python, run, _PLACE)
    return Process(POLICY, installation, command, "service", env=ours)


def _container(process: Process, cluster: Cluster) -> dict[str, Any]:
    home = process.installation
    if home.image is None:
        raise UsageError(
            f"On a cluster, {process.name} needs an image. Name the makers' in config."
        )
    limits = {"memory": _memory(home.memory_gb)}
    limits |= {"nvidia.com/gpu": str(home.gpus)} if home.gpus else {}
    mounts = {"shard": str(_PLACE.root), "shm": "/dev/shm"}
    mounts |= {f"claim-{number}": path for number, path in enumerate(cluster.claims.values())}
    mounts |= {"scratch": _SCRATCH} if process.name == POLICY else {}
    container = {
        "name": process.name,
        "image": home.image,
        "imagePullPolicy": cluster.image_pull_policy,
        "command": [_literal(word) for word in process.command],
        "workingDir": home.root,
        "env": _variables({**process.env, **home.env}, home.secrets),
        "resources": {"requests": limits | {"cpu": f"{home.cpus:g}"}, "limits": limits},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        "securityContext": {"allowPrivilegeEscalation": False},
        "terminationMessagePolicy": "FallbackToLogsOnError",  # its status then tells why
    }
    if process.role == "service":
        container["restartPolicy"] = "Always"
        if probe := _probe(process):
            patience = {"periodSeconds": 2, "timeoutSeconds": 10, "failureThreshold": 1_000_000}
            container["startupProbe"] = {"exec": {"command": probe}} | patience
    return container


def _probe(process: Process) -> list[str] | None:
    """From within, since the kubelet's own probes cannot reach the loopback interface."""
    if process.name == POLICY:
        return ["test", "-e", str(_PLACE.ready)]
    connect = f"import socket; socket.create_connection(('127.0.0.1', {process.port})).close()"
    return [process.installation.python, "-c", connect] if process.port else None


def _variables(env: Mapping[str, str], secrets: Mapping[str, Sequence[str]]) -> list[object]:
    return [
        *({"name": name, "value": _literal(value)} for name, value in env.items()),
        *(
            {"name": key, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
            for secret, keys in secrets.items()
            for key in keys
        ),
    ]


def _literal(text: str) -> str:
    """Kubernetes would expand `$(NAME)`."""
    return text.replace("$", "$$")


def _memory(gb: float) -> str:
    return f"{round(1000 * gb)}M"
