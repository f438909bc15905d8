"""Where steps run on Kubernetes. None of it changes a result."""

import re
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from roadworks.settings import NonEmpty, Settings

KubernetesName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]{0,40}[a-z0-9])?$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]

_SECRET_NAME = re.compile("(SECRET|_KEY|PASSWORD|TOKEN)$", re.IGNORECASE)
_URL_WITH_PASSWORD = re.compile("://[^/]*:[^/]*@")


class Toleration(Settings):
    key: str
    operator: Literal["Exists", "Equal"] = "Exists"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class Pool(Settings):
    image: NonEmpty[str]
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    scratch_claim: KubernetesName | None = None
    """A claim on a node-local volume. With it, copies of the cache outlive a step's pod."""
    scratch_host_path: str | None = None
    """The same through a folder of the node, on Argo only. Without either, a pod starts empty."""


class ClusterConfig(Settings):
    """The chart's values hold this under `cluster`."""

    name: KubernetesName = "roadworks"
    """Of the pipeline in the engine."""
    namespace: KubernetesName = "roadworks"
    context: str | None = None
    """Of the kubeconfig. By default the current one."""
    kubeflow_host: str | None = None
    mlflow_url: str | None = None
    """Where people reach MLflow, for links and for `roadworks doctor`."""
    service_account: KubernetesName = "roadworks-steps"

    cpu: Pool = Pool(image="roadworks-cpu:0.1.0")
    gpu: Pool = Pool(
        image="roadworks-cuda:0.1.0",
        node_selector={"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
        tolerations=(Toleration(key="nvidia.com/gpu"),),
    )
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: tuple[KubernetesName, ...] = ()

    env: dict[VariableName, str] = {}
    """Such as `MLFLOW_TRACKING_URI` and `AWS_ENDPOINT_URL`. Compiled files show these."""
    secrets: dict[KubernetesName, tuple[VariableName, ...]] = {}
    """For each Secret, the keys that become variables of the same name."""
    claims: dict[KubernetesName, str] = {}
    """For each PersistentVolumeClaim that holds logs or the store, where to mount it."""

    retries: NonNegativeInt = 3
    shared_memory_share: Annotated[PositiveFloat, Field(le=1)] = 0.25
    """Of a step's memory, how much `/dev/shm` may take."""
    kubeflow_retry_policy: bool = True
    """Asks KFP to retry evictions too. A server before 2.18 refuses a pipeline that does."""
    argo_artifacts: bool = False
    """Shows the report in Argo's own pages, which needs an artifact repository there."""

    @field_validator("env")
    @classmethod
    def _holds_no_secret(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if _SECRET_NAME.search(name) or _URL_WITH_PASSWORD.search(value):
                raise ValueError(f"{name} looks like a secret. Name it under cluster.secrets")
        return env

    @field_validator("mlflow_url", "kubeflow_host")
    @classmethod
    def _holds_no_password(cls, url: str | None) -> str | None:
        if url and _URL_WITH_PASSWORD.search(url):
            raise ValueError("its password looks like a secret, and compiled files would show it")
        return url
