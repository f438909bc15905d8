"""Shards as Jobs, on a real API server with its Job controller and garbage collector."""

import json
import os
import signal
import threading
from urllib.parse import urlsplit

import drives
import pytest
from cluster_parts import call, get, require, running, wait_for
from kubelets import kubelet
from kubernetes.config import incluster_config

from roadworks.benchmarks.official import job_launch, job_spec, local_launch
from roadworks.benchmarks.official.adapter import Scene
from roadworks.benchmarks.official.config import OfficialConfig, Size
from roadworks.benchmarks.official.job_launch import Jobs
from roadworks.benchmarks.official.order import Order, Place
from roadworks.errors import Interrupted, RoadworksError, UsageError
from roadworks_pipelines.backends.config import ClusterConfig

ACCOUNT = ClusterConfig().service_account
SMALL = Size(cpus=1, memory_gb=1)


@pytest.fixture(scope="module")
def controllers(kubeconfig, tmp_path_factory):
    require("kube-controller-manager")
    options = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    folder = tmp_path_factory.mktemp("controllers")
    options += ["--controllers=job,garbagecollector", f"--flex-volume-plugin-dir={folder}"]
    with running(folder, "kube-controller-manager", *options):
        yield


@pytest.fixture
def kubectl(kubeconfig, namespace):
    return lambda line, **more: call(kubeconfig, "kubectl", "-n", namespace, *line.split(), **more)


@pytest.fixture
def in_a_pod(kubeconfig, namespace, kubectl, new_run, tmp_path, monkeypatch):
    """A run on Argo, seen from the pod `step`, with no more rights than the docs ask for."""
    kubectl(f"create serviceaccount {ACCOUNT}")
    for resource, verbs in {"jobs": "create,list,delete", "pods": "list"}.items():
        kubectl(f"create role {resource} --resource={resource} --verb={verbs}")
        account = f"--serviceaccount={namespace}:{ACCOUNT}"
        kubectl(f"create rolebinding {resource} --role={resource} {account}")
    kubectl(
        "run step --image=ours --overrides=" + f'{{"spec":{{"serviceAccountName":"{ACCOUNT}"}}}}'
    )
    token = kubectl(f"create token {ACCOUNT} --bound-object-kind=Pod --bound-object-name=step")
    (tmp_path / "token").write_text(token.stdout.strip())
    [server] = (one["cluster"] for one in json.loads(kubeconfig.read_text())["clusters"])
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", server["certificate-authority"])
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(server["server"]).port))
    monkeypatch.setattr(job_launch, "_POLL_S", 0.3)
    cluster = ClusterConfig(namespace=namespace, env={"NOTE": "$(HOME)"})
    return new_run(backend="argo", cluster=cluster.model_dump(mode="json"))


@pytest.fixture
def on_cluster(controllers, in_a_pod, kubeconfig, namespace, drive, tmp_path, monkeypatch):
    """Like `drive`. Afterwards no Job may be left."""
    with local_launch._free_ports() as port, kubelet(kubeconfig, namespace, tmp_path / "pod"):
        monkeypatch.setattr(job_spec, "_PLACE", Place(tmp_path / "pod", port))
        yield lambda **changes: drive(
            in_a_pod, Jobs(in_a_pod, "evaluate-toy", SMALL).launch, **changes
        )
        assert get(kubeconfig, namespace, "jobs")["items"] == []


def test_a_dead_simulator_keeps_what_it_drove_and_the_next_job_fills_the_gaps(toy, on_cluster):
    toy.befall(s4="die")
    assert "lacks 3 of 6 scenes. toy ended with status 137" in on_cluster().shortfall()
    toy.befall()
    assert on_cluster().table()["toy_score"].tolist() == pytest.approx([10, 20, 30, 40, 50, 60])
    assert toy.driven == ["s4", "s5", "s6"]


def test_a_service_that_dies_ends_the_job(toy, on_cluster):
    toy.befall(s2="lose the renderer")
    assert "lacks 5 of 6 scenes. renderer ended with status 1" in on_cluster().shortfall()
    assert toy.survivors == []


def test_the_pod_says_what_is_missing_before_any_rollout(toy, on_cluster):
    (toy.root / "toy_simulator.py").unlink()
    with pytest.raises(UsageError, match=r"cannot run in toy:1\.\n.* is missing\. Get the toy"):
        on_cluster()


def test_an_image_that_cannot_be_pulled_is_not_waited_for(toy, on_cluster):
    with pytest.raises(RoadworksError, match="cannot start: ImagePullBackOff"):
        on_cluster(simulator=toy.settings()["simulator"] | {"image": "missing:1"})


def test_a_step_that_is_stopped_removes_its_job_and_keeps_what_is_done(toy, on_cluster):
    def interrupt(*_):
        raise Interrupted

    def stop_at_the_third_scene():
        wait_for(lambda: "s3" in toy.driven, "the third scene")
        os.kill(os.getpid(), signal.SIGUSR1)

    toy.befall(s3="hang")
    before = signal.signal(signal.SIGUSR1, interrupt)
    threading.Thread(target=stop_at_the_third_scene).start()
    with pytest.raises(Interrupted):
        on_cluster()
    signal.signal(signal.SIGUSR1, before)
    assert toy.survivors == []
    toy.befall()
    on_cluster()
    assert toy.driven == ["s3", "s4", "s5", "s6"]


@pytest.mark.parametrize("event", ["next try", "pod deleted"])
def test_the_job_of_a_step_that_was_killed_goes(
    controllers, in_a_pod, kubeconfig, namespace, kubectl, drive, monkeypatch, event
):
    killed = Jobs(in_a_pod, "evaluate-toy", SMALL)
    monkeypatch.setattr(killed, "_watch", lambda *_: "killed")
    monkeypatch.setattr(killed, "_delete", lambda _: None)
    monkeypatch.setattr(killed, "_pods_of", lambda _: [])
    drive(in_a_pod, killed.launch)
    [job] = get(kubeconfig, namespace, "jobs")["items"]
    assert job["spec"]["ttlSecondsAfterFinished"] > 0
    if event == "next try":
        Jobs(in_a_pod, "evaluate-toy", SMALL)
    else:
        kubectl("delete pod step")
    wait_for(lambda: not get(kubeconfig, namespace, "jobs")["items"], "the Job to go")


def test_missing_rights_are_named(in_a_pod, kubectl):
    kubectl("delete rolebinding jobs")
    with pytest.raises(UsageError, match='cannot list resource "jobs"'):
        Jobs(in_a_pod, "evaluate-toy", SMALL)


def test_the_server_accepts_each_shipped_benchmarks_pod(in_a_pod, kubectl):
    extras = {"secrets": {"s3": ["AWS_SECRET_ACCESS_KEY"]}, "claims": {"logs": "/data"}}
    cluster = job_spec.Cluster.model_validate(in_a_pod.record.cluster | extras)
    benchmarks = drives.config("profile=full").benchmarks.values()
    pods = {}
    for config in (one for one in benchmarks if isinstance(one, OfficialConfig)):
        scenes, step = (Scene("scene", "log", ()),), f"evaluate-{config.kind}"
        order = Order(
            name="0" * 12,
            step=step,
            benchmark=config,
            scenes=scenes,
            checkpoint=None,
            device="auto",
        )
        job = job_spec.job_spec(in_a_pod, order, cluster, Size(gpus=1))
        accepted = kubectl("create --dry-run=server -ojson -f-", stdin=json.dumps(job))
        pods[config.kind] = json.loads(accepted.stdout)["spec"]["template"]["spec"]
    assert len(pods) == 7

    pod = pods["alpasim-physical-ai"]
    containers = {one["name"]: one for one in pod["initContainers"] + pod["containers"]}
    sidecars = [name for name, one in containers.items() if one.get("restartPolicy") == "Always"]
    assert sidecars == ["policy", "renderer", "physics", "controller"]
    assert containers["policy"]["image"] == cluster.gpu.image
    assert pod["nodeSelector"] == cluster.gpu.node_selector
    assert {"name": "NOTE", "value": "$$(HOME)"} in containers["policy"]["env"]
    with_secrets = [name for name, one in containers.items() if "secretKeyRef" in json.dumps(one)]
    assert with_secrets == ["policy"]
