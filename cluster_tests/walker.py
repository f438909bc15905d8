"""In place of Argo's controller and executor: runs a workflow's tasks as pods, one at a time."""

import json
import re
import uuid
from contextlib import suppress
from pathlib import PurePosixPath

from cluster_parts import wait_for
from kubernetes.client import ApiException
from node import core_api

_POD_FIELDS = {"volumes", "nodeSelector", "tolerations", "activeDeadlineSeconds"}
_KNOWN_FIELDS = _POD_FIELDS | {"name", "container", "retryStrategy", "outputs"}
_ENDINGS = ("Succeeded", "Failed", "Errored", "Skipped", "Omitted")


class Walk:
    """`watch(task, delete_pod)` is called again and again while the pod of a first try runs."""

    def __init__(self, kubeconfig, template, folder, watch=None, **parameters):
        self._api, self._namespace = core_api(kubeconfig), template["metadata"]["namespace"]
        self._spec, self._folder, self._watch = template["spec"], folder, watch
        self._templates = {one["name"]: one for one in self._spec["templates"]}
        self._name = f"walk-{uuid.uuid4().hex[:6]}"
        defaults = {one["name"]: one["value"] for one in self._spec["arguments"]["parameters"]}
        assert parameters.keys() <= defaults.keys()
        self.values = {f"workflow.parameters.{k}": v for k, v in (defaults | parameters).items()}
        self.values |= {"workflow.name": self._name, "workflow.uid": str(uuid.uuid4())}
        self.endings, self.logs = {}, {}
        """For each task, how it ended, and the log of each try."""

    def run(self):
        waiting = list(self._templates[self._spec["entrypoint"]]["dag"]["tasks"])
        while waiting:
            task = next(one for one in waiting if _awaited(one) <= self.endings.keys())
            waiting.remove(task)
            self.endings[task["name"]] = self._task(task)
        last = self._spec["onExit"]
        self.endings[last] = self._task({"name": last, "template": last})
        return self

    def _task(self, task):
        states = {
            name: {one: one == ending for one in _ENDINGS} for name, ending in self.endings.items()
        }
        if not _holds(task.get("depends", "True"), states):
            return "Omitted"
        if "when" in task:
            left, right = self._filled(task["when"]).split(" == ")
            if left != right:
                return "Skipped"
        template = self._templates[task["template"]]
        assert template.keys() <= _KNOWN_FIELDS
        retries = template["retryStrategy"]
        assert retries["retryPolicy"] == "Always"
        for attempt in range(int(retries["limit"]) + 1):
            status = self._try(task["name"], template, f"{self._name}-{task['name']}-{attempt}")
            if status == 0:
                return "Succeeded"
            if not _holds(retries["expression"], {"lastRetry": {"exitCode": str(status)}}):
                break
        return "Failed"

    def _try(self, task, template, name):
        """Returns the exit status."""
        folder = self._folder / name
        folder.mkdir()
        folder.chmod(0o777)
        pod = json.loads(self._filled(json.dumps(self._pod(template, name))))
        self._api.create_namespaced_pod(self._namespace, pod, field_validation="Strict")

        def ended():
            status = self._api.read_namespaced_pod(name, self._namespace).status
            if status.phase == "Running" and self._watch and task not in self.logs:
                self._watch(task, lambda: self._api.delete_namespaced_pod(name, self._namespace))
            return status.phase in ("Succeeded", "Failed") and status

        [container] = wait_for(ended, f"pod {name}", 900).container_statuses
        log = ""
        with suppress(ApiException):  # a deleted pod may have lost its log
            log = self._api.read_namespaced_pod_log(name, self._namespace)
        print(f"--- {name}\n{log}")
        self.logs.setdefault(task, []).append(log)
        for output in _outputs(template):
            source = output["valueFrom"]
            file = folder / PurePosixPath(source["path"]).name
            value = file.read_text() if file.exists() else source.get("default")
            self.values[f"tasks.{task}.outputs.parameters.{output['name']}"] = value
        return container.state.terminated.exit_code

    def _pod(self, template, name):
        container = template["container"] | {"name": "main"}
        spec = {field: template[field] for field in _POD_FIELDS & template.keys()}
        spec |= {field: self._spec[field] for field in ("serviceAccountName", "securityContext")}
        spec |= {"containers": [container], "restartPolicy": "Never"}
        spec |= json.loads(self._spec["podSpecPatch"])
        for output in _outputs(template)[:1]:  # all lie in one folder
            at = str(PurePosixPath(output["valueFrom"]["path"]).parent)
            volume = {"name": "outputs", "hostPath": {"path": str(self._folder / name)}}
            spec["volumes"] = [*spec["volumes"], volume]
            mount = {"name": "outputs", "mountPath": at}
            container["volumeMounts"] = [*container["volumeMounts"], mount]
        # As with Argo's own finalizer, a deleted pod stays readable.
        metadata = {"name": name, "finalizers": ["example.com/walker"]}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _filled(self, text):
        return re.sub(r"\{\{([\w.-]+)\}\}", lambda at: json.dumps(self.values[at[1]])[1:-1], text)


def _outputs(template):
    return template.get("outputs", {}).get("parameters", [])


def _awaited(task):
    return set(re.findall(r"([\w-]+)\.", task.get("depends", "")))


def _holds(expression, facts):
    python = re.sub(r"([\w-]+)\.(\w+)", lambda at: repr(facts[at[1]][at[2]]), expression)
    return eval(python.replace("&&", "and").replace("||", "or"), {"__builtins__": {}})
