"""The `roadworks` command as users run it. PYTEST_DONT_REWRITE"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROADWORKS = Path(sys.executable).with_name("roadworks")
SMOKE = ("profile=smoke", "tracking.enabled=false")


def importing_from(folder):
    """Variables that put it first on the path, and keep what is there: the code under test."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


@dataclass
class Home:
    path: Path
    env: dict = field(default_factory=dict)

    @property
    def environment(self):
        return os.environ | {"ROADWORKS_HOME": str(self.path)} | self.env

    def import_from(self, folder):
        self.env = self.env | importing_from(folder)

    def call(self, *arguments, status=0):
        command = [ROADWORKS, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self.call(*arguments, "--json", status=status).stdout)


def having(outcome, status):
    return [step["name"] for step in outcome["steps"] if step["status"] == status]


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """The home and the outcome of one whole run. To change the home, take `home`."""
    home = Home(tmp_path_factory.mktemp("smoke"))
    return home, home.json("run", *SMOKE)


@pytest.fixture
def home(smoke_run, tmp_path):
    """A copy of that run's store."""
    shutil.copytree(smoke_run[0].path / "store", tmp_path / "home/store")
    return Home(tmp_path / "home")
