"""A pipeline as an Argo workflow."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from hera.workflows import models as argo

from roadworks_pipelines.backends.pods import COMMAND, PARAMETERS, SCRATCH, USER_ID, Pipeline, Pod
from roadworks_pipelines.graph import Step

_OUTPUTS = "/tmp/outputs"
_GRACE_S = 120  # for a training step to save its state


def workflow_spec(pipeline: Pipeline, run_id: str = "") -> argo.WorkflowSpec:
    cluster = pipeline.cluster
    given = [f"--{name}={{{{workflow.parameters.{name}}}}}" for name in PARAMETERS]
    start = _template(pipeline.start("argo"), [*given, "--job-name={{workflow.name}}"])
    tasks, templates = [argo.DAGTask(name="start", template="start")], [start]
    for step in pipeline.graph.steps.values():
        for task, template in _tasks(pipeline, step):
            tasks.append(task)
            templates.append(template)
    parameters = [
        argo.Parameter(name=name, description=description, value=run_id if name == "run" else "")
        for name, description in PARAMETERS.items()
    ]
    one_at_a_time = argo.Synchronization(mutexes=[argo.Mutex(name=cluster.name)])
    return argo.WorkflowSpec(
        entrypoint="pipeline",
        on_exit="finish",
        arguments=argo.Arguments(parameters=parameters),
        service_account_name=cluster.service_account,
        image_pull_secrets=[
            argo.LocalObjectReference(name=name) for name in cluster.image_pull_secrets
        ]
        or None,
        security_context=argo.PodSecurityContext(
            run_as_non_root=True,
            run_as_user=USER_ID,
            run_as_group=USER_ID,
            fs_group=USER_ID,
            fs_group_change_policy="OnRootMismatch",
            seccomp_profile=argo.SeccompProfile(type="RuntimeDefault"),
        ),
        pod_spec_patch=json.dumps({"terminationGracePeriodSeconds": _GRACE_S}),
        synchronization=one_at_a_time if pipeline.promotes else None,
        templates=[
            # Without this, one failed benchmark would keep the others from starting.
            argo.Template(name="pipeline", dag=argo.DAGTemplate(tasks=tasks, fail_fast=False)),
            *templates,
            _finish(pipeline),
        ],
    )


def _tasks(pipeline: Pipeline, step: Step) -> Iterator[tuple[argo.DAGTask, argo.Template]]:
    # A gated step that is skipped has its result. One whose input failed is Omitted.
    needed = [f"({name}.Succeeded || {name}.Skipped)" for name in step.inputs]
    endings = ("Succeeded", "Skipped", "Failed", "Errored", "Omitted")
    awaited = [
        "(" + " || ".join(f"{name}.{ending}" for ending in endings) + ")"
        for name in step.optional_inputs
    ]
    depends, when = " && ".join([*(needed or ["start.Succeeded"]), *awaited]), None
    if gate := pipeline.gate(step):
        outputs = argo.Outputs(parameters=[_output("needed")])
        template = _template(gate, [f"--answer={_OUTPUTS}/needed"], outputs)
        yield argo.DAGTask(name=gate.name, template=gate.name, depends=depends), template
        depends = f"{gate.name}.Succeeded"
        when = f"{{{{tasks.{gate.name}.outputs.parameters.needed}}}} == true"
    task = argo.DAGTask(name=step.name, template=step.name, depends=depends, when=when)
    yield task, _template(pipeline.step(step))


def _finish(pipeline: Pipeline) -> argo.Template:
    files = {"summary": "summary.md", "scores": "scores.json"}
    report = argo.Artifact(
        name="report",
        path=f"{_OUTPUTS}/report.html",
        optional=True,
        archive=argo.ArchiveStrategy(none=argo.NoneStrategy()),
    )
    outputs = argo.Outputs(
        parameters=[_output(name, file, default="") for name, file in files.items()],
        artifacts=[report] if pipeline.cluster.argo_artifacts else None,
    )
    options = [f"--{name}={_OUTPUTS}/{file}" for name, file in files.items()]
    return _template(pipeline.finish(), [*options, f"--report={report.path}"], outputs)


def _output(name: str, file: str | None = None, default: str | None = None) -> argo.Parameter:
    source = argo.ValueFrom(path=f"{_OUTPUTS}/{file or name}", default=default)
    return argo.Parameter(name=name, value_from=source)


def _template(
    pod: Pod, options: Sequence[str] = (), outputs: argo.Outputs | None = None
) -> argo.Template:
    cluster, amounts = pod.cluster, {"cpu": str(pod.resources.cpus), "memory": pod.memory}
    gpus = {"nvidia.com/gpu": str(pod.resources.gpus)} if pod.resources.gpus else {}
    secrets = [
        {"name": key, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
        for secret, keys in cluster.secrets.items()
        for key in keys
    ]
    mounts = _mounts(pod)
    container = {
        "image": pod.pool.image,
        "imagePullPolicy": cluster.image_pull_policy,
        "command": list(COMMAND),
        "args": [*pod.arguments, "--job={{workflow.uid}}", *options],
        "env": [{"name": name, "value": value} for name, value in pod.env.items()] + secrets,
        # No CPU limit: throttling would only slow a step down.
        "resources": {"requests": amounts | gpus, "limits": {"memory": pod.memory} | gpus},
        "volumeMounts": [
            {"name": volume["name"], "mountPath": path} for path, volume in mounts.items()
        ],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    # Argo calls a graceful eviction a failure and a lost node an error, so both are retried.
    retries = {
        "limit": str(cluster.retries),
        "retryPolicy": "Always",
        "expression": 'lastRetry.exitCode != "2"',
        "backoff": {"duration": "10s", "factor": 2},
    }
    tolerations = [one.model_dump(exclude_none=True) for one in pod.pool.tolerations]
    return argo.Template.model_validate(
        {
            "name": pod.name,
            "container": container,
            "volumes": list(mounts.values()),
            "nodeSelector": pod.pool.node_selector or None,
            "tolerations": tolerations or None,
            "activeDeadlineSeconds": pod.timeout_s,
            "retryStrategy": retries,
            "outputs": outputs,
        }
    )


def _mounts(pod: Pod) -> dict[str, dict[str, Any]]:
    """The volume at each path."""
    scratch: dict[str, Any] = {"emptyDir": {}}
    if pod.pool.scratch_claim:
        scratch = {"persistentVolumeClaim": {"claimName": pod.pool.scratch_claim}}
    elif pod.pool.scratch_host_path:
        scratch = {"hostPath": {"path": pod.pool.scratch_host_path, "type": "Directory"}}
    memory = {"emptyDir": {"medium": "Memory", "sizeLimit": pod.shared_memory}}
    return {
        SCRATCH: {"name": "scratch", **scratch},
        "/dev/shm": {"name": "shared-memory", **memory},
        **{
            path: {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
            for number, (claim, path) in enumerate(pod.cluster.claims.items())
        },
    }
