"""The compiled KFP pipeline under the SDK's own DockerRunner, with podman for Docker."""

import json
import os
import subprocess
import sys
from pathlib import Path

from cluster_parts import running, wait_for
from releases import compile_pipeline
from trial import OVERRIDES, write_values

# In a process of its own, since kfp.local patches `print`.
RUN = """
import sys
from kfp import components, local
runner = local.DockerRunner(network_mode="none", tmpfs={"/scratch": "mode=1777"})
local.init(runner, pipeline_root=sys.argv[2])
components.load_component_from_file(sys.argv[1])()
"""


def test_the_scores_are_those_of_a_local_run(local_scores, tmp_path):
    # The runner mounts its root and nothing else, so the store is a folder there.
    (root := tmp_path / "root").mkdir()
    root.chmod(0o777)
    values = write_values(tmp_path, claims={"root": str(root)})
    overrides = [*OVERRIDES, f"store.uri={root}/store", "tracking.enabled=false"]
    file = compile_pipeline("kubeflow", values, tmp_path / "kubeflow.yaml", *overrides)
    socket = Path("/run/podman.sock")
    with running(tmp_path, "podman", "system", "service", "--time=0", f"unix://{socket}"):
        wait_for(socket.exists, "podman")
        env = os.environ | {"DOCKER_HOST": f"unix://{socket}"}
        # With no umask, the images' own user can write the outputs.
        subprocess.run([sys.executable, "-c", RUN, file, root], env=env, umask=0, check=True)
    [scores] = root.glob("*/finish/scores")
    assert json.loads(scores.read_text()) == local_scores
