"""Kubeflow Pipelines, through its API server."""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import kfp
import kfp_server_api
import urllib3

from roadworks.errors import RoadworksError, UsageError
from roadworks.kube_calls import error_for
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.backends.engine import JobState
from roadworks_pipelines.backends.kubeflow_spec import pipeline_component
from roadworks_pipelines.backends.pods import Pipeline

_EXPERIMENT = "roadworks"
_PAGE = 200


class Kubeflow:
    def __init__(self, cluster: ClusterConfig) -> None:
        self._cluster = cluster

    def compile(self, pipeline: Pipeline) -> str:
        with _package(pipeline) as path:
            return Path(path).read_text()

    def submit(self, pipeline: Pipeline, run_id: str) -> str:
        with _package(pipeline) as path, self._client() as client:
            job = client.run_pipeline(
                self._experiment(client),
                f"{self._cluster.name}-{run_id}",
                path,
                params={"run": run_id},
                service_account=self._cluster.service_account,
            )
        return str(job.run_id)

    def schedule(self, pipeline: Pipeline, cron: str) -> None:
        with _package(pipeline) as path, self._client() as client:
            older = self._schedules(client)
            client.create_recurring_run(
                self._experiment(client),
                self._cluster.name,
                cron_expression=f"0 {cron}",  # KFP's starts with the seconds
                max_concurrency="1",  # the API takes 64-bit integers as strings
                no_catchup=True,
                pipeline_package_path=path,
                service_account=self._cluster.service_account,
            )
            for schedule in older:
                client.delete_recurring_run(schedule)

    def unschedule(self) -> None:
        with self._client() as client:
            if not (schedules := self._schedules(client)):
                raise UsageError(f"There is no schedule named {self._cluster.name}.")
            for schedule in schedules:
                client.delete_recurring_run(schedule)

    def state(self, job: str) -> JobState:
        with self._client() as client:
            try:
                found = client.get_run(job)
            except kfp_server_api.ApiException as error:
                if error.status != 404:
                    raise
                return JobState("Deleted", "", ended=True)
        ended = found.state in ("SUCCEEDED", "SKIPPED", "FAILED", "CANCELED")
        return JobState(
            str(found.state).capitalize(), found.error.message if found.error else "", ended
        )

    def cancel(self, job: str) -> None:
        with self._client() as client:
            client.terminate_run(job)

    def check(self) -> str:
        with self._client() as client:
            client.list_experiments(page_size=1, namespace=self._cluster.namespace)
        return f"answers at {self._cluster.kubeflow_host}"

    def _experiment(self, client: Any) -> str:
        return str(
            client.create_experiment(_EXPERIMENT, namespace=self._cluster.namespace).experiment_id
        )

    def _schedules(self, client: Any) -> list[str]:
        page = client.list_recurring_runs(page_size=_PAGE, experiment_id=self._experiment(client))
        ours = [one for one in page.recurring_runs or () if one.display_name == self._cluster.name]
        return [schedule.recurring_run_id for schedule in ours]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        if (host := self._cluster.kubeflow_host) is None:
            raise UsageError("cluster.kubeflow_host must name the KFP API server.")
        token = os.environ.get("KFP_TOKEN")
        try:
            # The client prints links, and stdout is for results.
            with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
                yield kfp.Client(host, namespace=self._cluster.namespace, existing_token=token)
        except kfp_server_api.ApiException as error:
            kind = error_for(error.status)
            said = str(error.body or error.reason)[:500]
            hint = " Try cluster.kubeflow_retry_policy: false." if "policy" in said else ""
            raise kind(f"Kubeflow Pipelines answered {error.status}: {said}{hint}") from None
        except (urllib3.exceptions.HTTPError, TimeoutError):
            raise RoadworksError(f"Cannot reach Kubeflow Pipelines at {host}.") from None


@contextmanager
def _package(pipeline: Pipeline) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/pipeline.yaml"
        kfp.compiler.Compiler().compile(pipeline_component(pipeline), path)
        yield path
