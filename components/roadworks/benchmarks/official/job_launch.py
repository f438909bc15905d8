"""Creates, watches and removes the Job of a shard, from a step's pod on either engine."""

import time
from collections.abc import Iterator
from threading import Event
from typing import Any

import kubernetes
import urllib3
from kubernetes.client import ApiException

from roadworks.benchmarks.official.config import Size
from roadworks.benchmarks.official.job_spec import GRACE_S, NEEDS, Cluster, job_spec, labels_of
from roadworks.benchmarks.official.order import Order
from roadworks.errors import RoadworksError, UsageError
from roadworks.kube_calls import TIMEOUT, plain_errors
from roadworks.store.runs import Run

_POLL_S = 2.0
_POD_DUE_S = 300.0
_RETRIES = urllib3.Retry(6, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
_CANNOT_START = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainer")


class Jobs:
    """A Job goes when its shard ends or is stopped. If the step is killed outright, it goes with
    the step's pod, with the step's next try, or an hour after its own end."""

    def __init__(self, run: Run, step: str, policy_size: Size) -> None:
        self._run, self._size = run, policy_size
        self._cluster = Cluster.model_validate(run.record.cluster)
        self._namespace, self._settings = self._cluster.namespace, kubernetes.client.Configuration()
        self._settings.retries = _RETRIES
        try:
            kubernetes.config.load_incluster_config(client_configuration=self._settings)
        except kubernetes.config.ConfigException as error:
            raise UsageError(f"This step cannot create Jobs: {error}") from None
        with plain_errors(self._settings):
            api = kubernetes.client.ApiClient(self._settings)
            self._jobs, self._pods = (
                kubernetes.client.BatchV1Api(api),
                kubernetes.client.CoreV1Api(api),
            )
            self._owners = _own_pod(api)
            selector = ",".join(map("=".join, labels_of(run, step).items()))
            found = self._jobs.list_namespaced_job(
                self._namespace, label_selector=selector, **TIMEOUT
            )
            for left_over in found.items:
                self._delete(left_over.metadata.name)

    def launch(self, order: Order, slot: int, stop: Event) -> str | None:
        """Returns what went wrong, with the end of its log."""
        spec = job_spec(self._run, order, self._cluster, self._size)
        spec["metadata"]["ownerReferences"], name = self._owners, spec["metadata"]["name"]
        with plain_errors(self._settings):
            self._jobs.create_namespaced_job(self._namespace, spec, **TIMEOUT)
            print(f"Shard {order.name} is the Job {name}.")
            try:
                return self._watch(name, stop)
            finally:
                self._delete(name)
                # The policy stores what is done so far as its pod shuts down.
                deadline = time.monotonic() + GRACE_S
                while any(map(_is_active, self._pods_of(name))) and time.monotonic() < deadline:
                    time.sleep(_POLL_S / 4)

    def _watch(self, name: str, stop: Event) -> str | None:
        created = time.monotonic()
        while not stop.wait(_POLL_S):
            selector = {"field_selector": f"metadata.name={name}"} | TIMEOUT
            if not (jobs := self._jobs.list_namespaced_job(self._namespace, **selector).items):
                return f"The Job {name} was deleted."
            pods = self._pods_of(name)
            for fault in (fault for pod in pods for fault in _faults(pod)):
                return fault
            for condition in jobs[0].status.conditions or ():
                if condition.status == "True" and condition.type == "Complete":
                    return None
                if condition.status == "True" and condition.type == "Failed":
                    return f"The Job {name} failed: {condition.message}."
            # A queue such as Kueue keeps a Job suspended until there is room.
            if pods or jobs[0].spec.suspend:
                created = time.monotonic()
            elif time.monotonic() - created > _POD_DUE_S:
                raise RoadworksError(f"The Job {name} gets no pod: see the namespace's events.")
        return "The shard was stopped."

    def _pods_of(self, job: str) -> list[Any]:
        selector = {"label_selector": f"batch.kubernetes.io/job-name={job}"} | TIMEOUT
        return list(self._pods.list_namespaced_pod(self._namespace, **selector).items)

    def _delete(self, job: str) -> None:
        try:
            how = {"propagation_policy": "Background"} | TIMEOUT
            self._jobs.delete_namespaced_job(job, self._namespace, **how)
        except ApiException as error:
            if error.status != 404:
                raise


def _is_active(pod: Any) -> bool:
    return pod.status.phase not in ("Succeeded", "Failed")


def _faults(pod: Any) -> Iterator[str]:
    """Raises for those that every other shard would meet too."""
    sidecars = {one.name for one in pod.spec.init_containers if one.restart_policy}
    status = pod.status
    if status.phase == "Failed" and status.reason:  # evicted, or out of time
        yield f"The pod {pod.metadata.name} failed: {status.reason}. {status.message or ''}".strip()
    for one in (*(status.init_container_statuses or ()), *(status.container_statuses or ())):
        if (waiting := one.state.waiting) and (waiting.reason or "").startswith(_CANNOT_START):
            raise RoadworksError(f"{one.name} cannot start: {waiting.reason}. {waiting.message}")
        # A sidecar also ends with its pod. It has failed only if it was to start again.
        end = (one.last_state if one.name in sidecars else one.state).terminated
        if end is None or not (end.exit_code or one.name in sidecars):
            continue
        if one.name == NEEDS and end.exit_code == UsageError.exit_status:
            raise UsageError(f"The simulator cannot run in {one.image}.\n{end.message}".strip())
        cause = f"{one.name} ended with status {end.exit_code} ({end.reason})."
        yield f"{cause}\n{end.message or ''}".strip()


def _own_pod(api: Any) -> list[dict[str, str]]:
    """As owner references. A pod's token names it, so neither engine has to."""
    ask = kubernetes.client.AuthenticationV1Api(api).create_self_subject_review
    about = ask({}, **TIMEOUT).status.user_info.extra or {}
    names, uids = (
        about.get(f"authentication.kubernetes.io/pod-{key}", ()) for key in ("name", "uid")
    )
    return [
        {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
        for name, uid in zip(names, uids, strict=True)
    ]
