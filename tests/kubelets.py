"""A stand-in for a node: it runs a namespace's pods as local processes. PYTEST_DONT_REWRITE

It follows the kubelet's order for init containers and sidecars, and reports to the real API
server. It pulls no image and mounts nothing.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import kubernetes


class _Ended(Exception):
    pass


@contextmanager
def kubelet(kubeconfig, namespace, empty_dir):
    """One pod at a time, each with `empty_dir` emptied. Gives the pods that it has seen."""
    api = kubernetes.client.CoreV1Api(kubernetes.config.new_client_from_config(str(kubeconfig)))
    seen, done = {}, threading.Event()

    def work():
        while not done.wait(0.2):
            for pod in api.list_namespaced_pod(namespace, label_selector="job-name").items:
                if pod.metadata.name not in seen:
                    seen[pod.metadata.name] = pod
                    shutil.rmtree(empty_dir, ignore_errors=True)
                    empty_dir.mkdir()
                    _Pod(api, pod, done).run()

    (thread := threading.Thread(target=work)).start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


class _Pod:
    def __init__(self, api, pod, done):
        self.api, self.spec, self.done = api, pod.spec, done
        self.name = pod.metadata.name, pod.metadata.namespace
        self.started = []

    def run(self):
        binding = {"metadata": {"name": self.name[0]}, "target": {"name": "node"}}
        self.api.create_namespaced_pod_binding(*self.name, binding, _preload_content=False)
        phase = "Failed"
        with suppress(_Ended):
            for container in (*self.spec.init_containers, *self.spec.containers):
                self._start(container)
            phase = "Succeeded"
        for _, process, _ in reversed(self.started):
            process.terminate()
            process.wait()
        self.api.patch_namespaced_pod_status(*self.name, {"status": {"phase": phase}})
        if self._is_deleted():
            self.api.delete_namespaced_pod(*self.name, grace_period_seconds=0)

    def _start(self, container):
        if container.image.startswith("missing"):
            waiting = {"reason": "ImagePullBackOff", "message": "No such image."}
            self._report(container, state={"waiting": waiting})
            self._wait(lambda: False)
        env = {variable.name: variable.value or "" for variable in container.env or ()}
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        process = subprocess.Popen(
            [word.replace("$$", "$") for word in container.command],
            cwd=container.working_dir,
            env=os.environ | path | env,
            stdout=log,
            stderr=log,
        )
        self.started.append((container, process, log))
        if container.restart_policy:
            probe = container.startup_probe._exec.command
            self._wait(lambda: subprocess.run(probe, capture_output=True).returncode == 0)
            return
        self._wait(lambda: process.poll() is not None)
        self._report(container, state=_terminated(process, log))
        if process.returncode:
            raise _Ended

    def _wait(self, condition):
        while not condition():
            if self.done.is_set() or self._is_deleted():
                raise _Ended
            for container, process, log in self.started:
                if container.restart_policy and process.poll() is not None:
                    again = {"waiting": {"reason": "CrashLoopBackOff"}}
                    self._report(container, state=again, lastState=_terminated(process, log))
            time.sleep(0.2)

    def _is_deleted(self):
        return self.api.read_namespaced_pod(*self.name).metadata.deletion_timestamp is not None

    def _report(self, container, **states):
        kind = "containerStatuses" if container in self.spec.containers else "initContainerStatuses"
        about = {"name": container.name, "image": container.image, "imageID": ""}
        status = about | {"ready": False, "restartCount": 0} | states
        self.api.patch_namespaced_pod_status(*self.name, {"status": {kind: [status]}})


def _terminated(process, log):
    log.seek(0)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "message": log.read()[-2048:]}}
