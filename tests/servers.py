"""A real S3 server and a real MLflow server, on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import boto3
import pytest
from botocore.endpoint import Endpoint

from roadworks.tracking.config import QUIET_MLFLOW

_PATIENCE_S = 180


@dataclass(frozen=True)
class S3Server:
    environment: dict[str, str]
    """All that boto3 needs to reach this server, and no other."""

    @cached_property
    def client(self):
        with pytest.MonkeyPatch.context() as patch:
            self.use(patch)
            return boto3.Session().client("s3")

    def new_bucket(self):
        """Its URI."""
        self.client.create_bucket(Bucket=(name := f"test-{secrets.token_hex(6)}"))
        return f"s3://{name}"

    def use(self, monkeypatch):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port():
    return free_ports(1)[0]


@contextmanager
def minio_server(folder):
    if shutil.which("minio") is None:
        pytest.skip("needs `minio` on PATH (conda-forge's minio-server)")
    address, user, password = f"127.0.0.1:{free_port()}", *(secrets.token_hex(12) for _ in "up")
    settings = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
    settings |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    command = ["minio", "server", f"--address={address}", f"--certs-dir={folder}/certs", "data"]
    with _serving(command, settings, folder, f"http://{address}/minio/health/cluster"):
        yield S3Server(
            {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": user,
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                "AWS_EC2_METADATA_DISABLED": "true",
                "NO_PROXY": "127.0.0.1",
            }
        )


@contextmanager
def mlflow_server(folder, s3):
    """Gives its address. It keeps its own artifacts in a bucket, and serves them itself."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1"]
    command += [f"--port={port}", "--backend-store-uri=sqlite:///mlflow.db"]
    command += [f"--artifacts-destination={s3.new_bucket()}"]
    settings = s3.environment | QUIET_MLFLOW | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    settings["PATH"] = str(Path(sys.executable).parent)  # or it contacts any Docker
    with _serving(command, settings, folder, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def _serving(command, settings, folder, health_url):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with (log := folder / "server.log").open("wb") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=inherited | settings,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _PATIENCE_S
        while not _answers(health_url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[:3]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # with its workers
        server.wait()


def _answers(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=5):
        return True
    return False


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def mlflow_uri(tmp_path_factory, s3_server):
    with mlflow_server(tmp_path_factory.mktemp("mlflow"), s3_server) as uri:
        yield uri


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URI of an empty bucket, which this process and its children can reach."""
    s3_server.use(monkeypatch)
    return s3_server.new_bucket()


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    """The URI of an empty place of each kind."""
    if request.param == "folder":
        return str(tmp_path / "a place")
    return f"{request.getfixturevalue('bucket')}/some/prefix"


@pytest.fixture
def s3_requests(monkeypatch):
    """The operation and the path of each request that this process sends."""
    sent, send = [], Endpoint.make_request

    def noting(endpoint, operation, request):
        sent.append((operation.name, request["url_path"]))
        return send(endpoint, operation, request)

    monkeypatch.setattr(Endpoint, "make_request", noting)
    return sent
