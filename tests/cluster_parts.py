"""A real Kubernetes API server for tests, with the CRDs of Argo and Kubeflow Pipelines.

With `pytest_plugins = ["cluster_parts"]`, in tests/conftest.py or in any number of test files, the
`kubeconfig` fixture starts once per session. Imported, it would start once for each file.
PYTEST_DONT_REWRITE lets those files import the functions here without a warning.

No controller runs: objects are validated and stored, but nothing acts on them, and a deleted
namespace never goes. So each test takes a fresh `namespace`.
"""

import gzip
import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from servers import free_ports


def require(*programs):
    if missing := [program for program in programs if shutil.which(program) is None]:
        pytest.skip(f"not on PATH: {', '.join(missing)}")


def call(kubeconfig, *command, stdin=None, check=True):
    """Runs kubectl, helm or argo on this cluster, deaf to the user's settings for them."""
    theirs = ("KUBE", "HELM_", "ARGO_", "XDG_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    env |= {"KUBECONFIG": str(kubeconfig), "HOME": str(kubeconfig.parent)}
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
    assert not (check and done.returncode), f"{' '.join(map(str, command))}\n{done.stderr}"
    return done


def get(kubeconfig, namespace, *what):
    """`kubectl get`, parsed."""
    return json.loads(call(kubeconfig, "kubectl", "get", "-n", namespace, "-ojson", *what).stdout)


def wait_for(condition, what, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.3)
    return value


@contextmanager
def running(folder, program, *arguments):
    """A server that works and logs in `folder`."""
    with (folder / f"{program}.log").open("w") as log:
        process = subprocess.Popen([program, *arguments], cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def api_server(folder, address="127.0.0.1"):
    """Starts etcd and kube-apiserver, and gives an administrator's kubeconfig."""
    require("etcd", "kube-apiserver", "kubectl", "openssl")
    port, etcd_port, peer_port = free_ports(3)
    token, etcd = secrets.token_hex(), f"http://127.0.0.1:{etcd_port}"
    kubeconfig = _write_kubeconfig(folder, f"https://{address}:{port}", token)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    call(kubeconfig, "openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    etcd_options = [
        "--data-dir=etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
    ]
    server_options = [
        f"--etcd-servers={etcd}",
        f"--bind-address={address}",
        f"--advertise-address={address}",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",  # the default one refuses a loopback address
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--kubelet-preferred-address-types=InternalIP",
    ]
    with (
        running(folder, "etcd", *etcd_options) as database,
        running(folder, "kube-apiserver", *server_options) as server,
    ):

        def ready():
            assert database.poll() is server.poll() is None, f"a server ended: see {folder}"
            return call(kubeconfig, "kubectl", "get", "--raw=/readyz", check=False).returncode == 0

        wait_for(ready, f"the API server in {folder}")
        yield kubeconfig


@pytest.fixture(scope="session")
def kubeconfig(test_data, tmp_path_factory):
    """The path of a private kubeconfig, whose only context is the test server."""
    if not (files := sorted(test_data.glob("k8s-schemas/*/crds/*.yaml*"))):
        pytest.skip(f"{test_data} has no CRDs in k8s-schemas/")
    crds = "\n---\n".join(_text(file) for file in files)
    with api_server(tmp_path_factory.mktemp("kubernetes")) as path:
        call(path, "kubectl", "create", "--validate=false", "-f-", stdin=crds)
        # Polled, since this fails at once on a CRD that has no status yet.
        wait = ("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        wait_for(lambda: call(path, *wait, check=False).returncode == 0, "the CRDs", 300)
        yield path


@pytest.fixture
def namespace(kubeconfig):
    name = f"test-{secrets.token_hex(4)}"
    call(kubeconfig, "kubectl", "create", "namespace", name)
    return name


def _text(file):
    return (
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    ).decode()


def _write_kubeconfig(folder, server, token):
    cluster = {"server": server, "certificate-authority": str(folder / "certs/apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path = folder / "kubeconfig"
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return path
