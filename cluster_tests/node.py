"""A Kubernetes cluster of one real node. It starts only inside confine.sh."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from cluster_parts import api_server, call, running, wait_for
from kubernetes import client, config

ADDRESS = "10.88.0.1"  # of the bridge that confine.sh makes
_SOCKET = "/run/containerd/containerd.sock"
_CTR = ("ctr", f"--address={_SOCKET}", "--namespace=k8s.io")

_CONTAINERD = """
version = 2
root = "{root}"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{bin_dir = "{plugins}", conf_dir = "{folder}"}}
"""
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "cni0",
    "ipMasq": False,
    "ipam": {"type": "host-local", "subnet": f"{ADDRESS.rpartition('.')[0]}.0/24"},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 20000,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi"},
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
}


def confined():
    return (
        bool(os.statvfs("/proc/sys").f_flag & os.ST_RDONLY) and Path("/run/kernel.panic").exists()
    )


@contextmanager
def node(folder, image_folder):
    """Gives the kubeconfig. Images stay in `image_folder` for the next time."""
    assert confined(), "a kubelet would change this host: use `make test-cluster`"
    plugins = Path(shutil.which("cnitool")).parents[1] / "lib/cni"
    (folder / "containerd.toml").write_text(
        _CONTAINERD.format(root=image_folder, plugins=plugins, folder=folder)
    )
    (folder / "pods.conf").write_text(json.dumps(_NETWORK))
    (folder / "kubelet.yaml").write_text(json.dumps(_KUBELET))
    with ExitStack() as stack:
        kubeconfig = stack.enter_context(api_server(folder, ADDRESS))

        def start(*command):
            stack.enter_context(running(folder, *command))

        start("containerd", "--config=containerd.toml")
        wait_for(lambda: Path(_SOCKET).exists(), "containerd")
        load("localhost/pause:test")
        common = (f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0")
        start("kube-scheduler", *common)
        start(
            "kube-controller-manager",
            *common,
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=certs/apiserver.crt",
            "--flex-volume-plugin-dir=flex",
        )
        start(
            "kubelet",
            f"--kubeconfig={kubeconfig}",
            "--config=kubelet.yaml",
            "--hostname-override=node",
            f"--node-ip={ADDRESS}",
            f"--root-dir={folder / 'kubelet'}",
        )
        wait_for(lambda: core_api(kubeconfig).list_node().items, f"the node in {folder}")
        call(kubeconfig, "kubectl", "wait", "--for=condition=Ready", "node/node", "--timeout=2m")
        yield kubeconfig


def load(*images):
    """Copies images from podman to the node, those that it lacks, and a shared layer once."""
    there = subprocess.check_output([*_CTR, "images", "list", "-q"], text=True)
    ids = subprocess.check_output(["podman", "inspect", "--format={{.Id}}", *images], text=True)
    if new := [name for name, id_ in zip(images, ids.split(), strict=True) if id_ not in there]:
        with subprocess.Popen(["podman", "save", "-m", *new], stdout=subprocess.PIPE) as save:
            subprocess.run([*_CTR, "images", "import", "-"], stdin=save.stdout, check=True)


@cache
def core_api(kubeconfig):
    """For polling, where kubectl would be slow."""
    return client.CoreV1Api(config.new_client_from_config(str(kubeconfig)))
