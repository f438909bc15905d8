"""A pipeline for Kubeflow Pipelines.

KFP cannot tell exit statuses apart when it retries, so a step that fails for good records that
and exits 0. Later steps then skip themselves, and `conclude` fails the run. Its Argo backend turns
a task that ignores upstream failure into an exit hook of each upstream task, so none is used.
"""

from collections.abc import Callable
from typing import Any

from kfp import dsl, kubernetes

from roadworks.errors import UsageError
from roadworks_pipelines.backends.pods import COMMAND, PARAMETERS, SCRATCH, USER_ID, Pipeline, Pod
from roadworks_pipelines.graph import Step

_BACKOFF_S = 10


def pipeline_component(pipeline: Pipeline) -> Any:
    steps = pipeline.graph.steps.values()
    starters = {step.name: _starter(pipeline, step) for step in steps}

    def roadworks(overrides: str = "", force: str = "", rerun: str = "", run: str = "") -> None:
        with dsl.ExitHandler(_finish(pipeline.finish()), name="steps"):
            start = _start(pipeline.start("kubeflow"), overrides, force, rerun, run)
            tasks: dict[str, dsl.PipelineTask] = {}
            for step in steps:
                before = [tasks[name] for name in step.after] or [start]
                tasks[step.name] = starters[step.name](before).set_display_name(step.name)
            awaited = {name for step in steps for name in step.after}
            last = [task for name, task in tasks.items() if name not in awaited]
            _plain(pipeline.conclude(), retried=False).after(*last)

    described = "\n".join(f"{name}: {description}" for name, description in PARAMETERS.items())
    return dsl.pipeline(roadworks, name=pipeline.cluster.name, description=described)


def _starter(
    pipeline: Pipeline, step: Step
) -> Callable[[list[dsl.PipelineTask]], dsl.PipelineTask]:
    """A function that adds the step to the pipeline being defined, after the given tasks."""
    if (gate := pipeline.gate(step)) is None:
        return lambda before: _plain(pipeline.step(step)).after(*before)

    # A pipeline of its own, since `.after()` cannot name a task inside a `dsl.If`. The gate stays
    # outside it: kfp.local reads a pipeline's input in a condition, but not a named output.
    def gated(needed: str) -> None:
        with dsl.If(needed == "true", name="needed"):
            _plain(pipeline.step(step))

    component = dsl.pipeline(gated, name=f"gated-{step.name}")

    def add(before: list[dsl.PipelineTask]) -> dsl.PipelineTask:
        answer = _gate(gate).after(*before).outputs["needed"]
        return component(needed=answer).set_caching_options(False)

    return add


def _start(pod: Pod, *parameters: str) -> dsl.PipelineTask:
    def container(job: str, overrides: str, force: str, rerun: str, run: str):  # type: ignore[no-untyped-def]
        values = dict(zip(PARAMETERS, (overrides, force, rerun, run), strict=True))
        return _container(pod, job=job, **values, **{"job-name": job})

    return _task(pod, container, retried=False, **dict(zip(PARAMETERS, parameters, strict=True)))


def _plain(pod: Pod, retried: bool = True) -> dsl.PipelineTask:
    def container(job: str):  # type: ignore[no-untyped-def]
        return _container(pod, *(["--exit-zero"] if retried else []), job=job)

    return _task(pod, container, retried)


def _gate(pod: Pod) -> dsl.PipelineTask:
    def container(job: str, needed: dsl.OutputPath(str)):  # type: ignore[no-untyped-def,valid-type]
        return _container(pod, job=job, answer=needed)

    return _task(pod, container)


def _finish(pod: Pod) -> dsl.PipelineTask:
    def container(  # type: ignore[no-untyped-def]
        job: str,
        report: dsl.Output[dsl.HTML],
        summary: dsl.Output[dsl.Markdown],
        scores: dsl.Output[dsl.Metrics],
    ):
        files = {"report": report.path, "summary": summary.path, "scores": scores.path}
        executor = {"kfp-executor": dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER}
        # The launcher uploads the outputs only of a task that succeeds.
        return _container(pod, "--exit-zero", job=job, **files, **executor)

    return _task(pod, container)


def _container(pod: Pod, *flags: str, **options: Any) -> dsl.ContainerSpec:
    pairs = [word for name, value in options.items() for word in (f"--{name}", value)]
    return dsl.ContainerSpec(pod.pool.image, list(COMMAND), [*pod.arguments, *flags, *pairs])


def _task(
    pod: Pod, container: Callable[..., Any], retried: bool = True, **inputs: str
) -> dsl.PipelineTask:
    cluster, pool, resources = pod.cluster, pod.pool, pod.resources
    container.__name__ = pod.name
    task = dsl.container_component(container)(job=dsl.PIPELINE_JOB_ID_PLACEHOLDER, **inputs)
    task.set_caching_options(False).set_cpu_request(str(resources.cpus))
    task.set_memory_request(pod.memory).set_memory_limit(pod.memory)
    if resources.gpus:
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(resources.gpus)
    if retried and cluster.retries:
        # The longest backoff is in truth a deadline for all tries together, by default an hour.
        all_tries_s = (cluster.retries + 1) * pod.timeout_s
        policy = {"policy": "Always"} if cluster.kubeflow_retry_policy else {}
        task.set_retry(cluster.retries, f"{_BACKOFF_S}s", 2, f"{all_tries_s}s", **policy)
    kubernetes.set_timeout(task, pod.timeout_s)
    kubernetes.set_security_context(task, USER_ID, USER_ID, run_as_non_root=True)
    kubernetes.set_image_pull_policy(task, cluster.image_pull_policy)
    if cluster.image_pull_secrets:
        kubernetes.set_image_pull_secrets(task, list(cluster.image_pull_secrets))
    for name, value in pod.env.items():
        task.set_env_variable(name, value)
    for secret, keys in cluster.secrets.items():
        kubernetes.use_secret_as_env(task, secret, {key: key for key in keys})
    for label, value in pool.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    for toleration in pool.tolerations:
        kubernetes.add_toleration(task, **toleration.model_dump())
    _mount(task, pod)
    return task


def _mount(task: dsl.PipelineTask, pod: Pod) -> None:
    if pod.pool.scratch_claim:
        kubernetes.mount_pvc(task, pod.pool.scratch_claim, SCRATCH)
    elif pod.pool.scratch_host_path:
        raise UsageError("KFP cannot mount scratch_host_path. Give the pool a scratch_claim.")
    else:
        kubernetes.empty_dir_mount(task, "scratch", SCRATCH)
    kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", pod.shared_memory)
    for claim, path in pod.cluster.claims.items():
        kubernetes.mount_pvc(task, claim, path)
