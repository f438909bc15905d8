"""The Helm chart as an operator uses it. A pytest plugin, marked PYTEST_DONT_REWRITE."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cluster_parts import call, get, require

pytest_plugins = ["cluster_parts"]

CHART = Path(__file__).parents[1] / "charts/roadworks"
ROADWORKS = Path(sys.executable).with_name("roadworks")


def compile_pipeline(engine, values, target, *overrides):
    command = [ROADWORKS, "compile", engine, *overrides, "--cluster", values, "-o", target]
    subprocess.run(command, check=True)
    return target


class Release:
    def __init__(self, kubeconfig, namespace):
        require("helm")
        self.kubeconfig, self.namespace = kubeconfig, namespace

    def helm(self, verb, *options, check=True):
        command = ["helm", *verb.split(), "--namespace", self.namespace, "roadworks", *options]
        return call(self.kubeconfig, *command, check=check)

    def apply(self, *options, check=True):
        """Installs or upgrades."""
        here = f"--set=cluster.namespace={self.namespace}"
        return self.helm("upgrade", CHART, "--install", here, *options, check=check)

    def get(self, kind, name):
        return get(self.kubeconfig, self.namespace, kind, name)

    def names(self, kinds):
        items = get(self.kubeconfig, self.namespace, kinds)["items"]
        names = {f"{item['kind']}/{item['metadata']['name']}" for item in items}
        return {name for name in names if "sh.helm.release" not in name}

    def manifests(self):
        return [one for one in yaml.safe_load_all(self.helm("get manifest").stdout) if one]


@pytest.fixture
def release(kubeconfig, namespace):
    return Release(kubeconfig, namespace)
