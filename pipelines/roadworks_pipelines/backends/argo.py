"""Argo Workflows, through its custom resources."""

from typing import Any

import kubernetes
import yaml
from hera.workflows import models as argo

from roadworks.errors import UsageError
from roadworks.kube_calls import TIMEOUT
from roadworks_pipelines.backends.argo_spec import workflow_spec
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.backends.engine import JobState
from roadworks_pipelines.backends.kube import kubernetes_api
from roadworks_pipelines.backends.pods import Pipeline

_GROUP, _VERSION = "argoproj.io", "v1alpha1"
_KINDS = ("Workflow", "WorkflowTemplate", "CronWorkflow")
_MISSED_BY_S = 3600  # a night that could not start within this time is left out


class Argo:
    def __init__(self, cluster: ClusterConfig) -> None:
        self._cluster = cluster

    def compile(self, pipeline: Pipeline) -> str:
        template = self._resource("WorkflowTemplate", self._cluster.name, workflow_spec(pipeline))
        return str(yaml.safe_dump(template, sort_keys=False))

    def submit(self, pipeline: Pipeline, run_id: str) -> str:
        name = f"{self._cluster.name}-{run_id}"
        self._create(self._resource("Workflow", name, workflow_spec(pipeline, run_id)))
        return name

    def schedule(self, pipeline: Pipeline, cron: str) -> None:
        name = self._cluster.name
        nightly = argo.CronWorkflowSpec(
            schedules=[cron],
            timezone="Etc/UTC",
            concurrency_policy="Forbid",
            starting_deadline_seconds=_MISSED_BY_S,
            workflow_spec=argo.WorkflowSpec(
                workflow_template_ref=argo.WorkflowTemplateRef(name=name)
            ),
        )
        self._put(self._resource("WorkflowTemplate", name, workflow_spec(pipeline)))
        self._put(self._resource("CronWorkflow", name, nightly))

    def unschedule(self) -> None:
        self._call("delete", "CronWorkflow", self._cluster.name)

    def state(self, job: str) -> JobState:
        if (workflow := self._find("Workflow", job)) is None:
            return JobState("Deleted", "", ended=True)
        status = workflow.get("status") or {}
        phase = status.get("phase") or "Pending"
        nodes = (status.get("nodes") or {}).values()
        waits = [
            f"{node['displayName']}: {node['message']}"
            for node in nodes
            if node.get("phase") == "Pending" and node.get("message")
        ]
        message = "; ".join(filter(None, [status.get("message"), *waits]))
        return JobState(phase, message, ended=phase in ("Succeeded", "Failed", "Error"))

    def cancel(self, job: str) -> None:
        # Unlike Terminate, this still runs the exit handler.
        self._call("patch", "Workflow", job, {"spec": {"shutdown": "Stop"}})

    def check(self) -> str:
        with kubernetes_api(self._cluster) as api:
            groups = kubernetes.client.ApisApi(api).get_api_versions(**TIMEOUT).groups
        if _GROUP not in [group.name for group in groups]:
            raise UsageError("Argo's custom resources are not installed.")
        for kind in _KINDS:
            self._call("list", kind, limit=1)
        return "its custom resources are installed and readable"

    def _resource(self, kind: str, name: str, spec: Any) -> dict[str, Any]:
        return {
            "apiVersion": f"{_GROUP}/{_VERSION}",
            "kind": kind,
            "metadata": {"name": name, "namespace": self._cluster.namespace},
            "spec": spec.model_dump(mode="json", by_alias=True, exclude_none=True),
        }

    def _create(self, resource: dict[str, Any]) -> None:
        self._call("create", resource["kind"], resource, field_validation="Strict")

    def _put(self, resource: dict[str, Any]) -> None:
        kind, name = resource["kind"], resource["metadata"]["name"]
        if (old := self._find(kind, name)) is None:
            self._create(resource)
        else:
            # Its status lists the workflows that are running, which `Forbid` must not forget.
            self._call(
                "replace", kind, name, old | {"spec": resource["spec"]}, field_validation="Strict"
            )

    def _find(self, kind: str, name: str) -> dict[str, Any] | None:
        found = self._call("list", kind, field_selector=f"metadata.name={name}")["items"]
        return found[0] if found else None

    def _call(self, verb: str, kind: str, *arguments: Any, **options: Any) -> Any:
        place = _GROUP, _VERSION, self._cluster.namespace, f"{kind.lower()}s"
        with kubernetes_api(self._cluster) as api:
            method = getattr(
                kubernetes.client.CustomObjectsApi(api), f"{verb}_namespaced_custom_object"
            )
            return method(*place, *arguments, **options, **TIMEOUT)
