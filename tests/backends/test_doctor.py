import json

from cluster_parts import call


def findings(home, *overrides, status):
    checks = home.json("doctor", "--backend=argo", *overrides, status=status)["checks"]
    return {check["check"]: f"{check['status']}: {check['detail']}" for check in checks}


def test_doctor_names_what_a_cluster_lacks_until_it_has_it(operator, kubeconfig, namespace):
    def create(kind, name, labels=(), **fields):
        metadata = {"name": name, "labels": dict(labels)}
        manifest = json.dumps({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})
        call(kubeconfig, "kubectl", "create", "-n", namespace, "-f-", stdin=manifest)

    def add_node(name, pool, gpus, taint):
        room = {"cpu": "16", "memory": "64Gi", "nvidia.com/gpu": str(gpus)}
        create("Node", f"{name}-{namespace}", {"pool": pool}, status={"capacity": room})
        # Also replaces the taint that a node has until a kubelet reports from it.
        patch = json.dumps({"spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]}})
        call(kubeconfig, "kubectl", "patch", "node", f"{name}-{namespace}", "-p", patch)

    tolerant = {"tolerations": [{"key": "ours"}], "image": "steps:1"}
    pools = {
        name: tolerant | {"node_selector": {"pool": name + namespace}} for name in ("cpu", "gpu")
    }
    store = str(operator().path)
    home = operator(kubeconfig, namespace=namespace, claims={"shared": store}, **pools)
    run = ("resources.train.gpus=8", "tracking.enabled=false")
    found = findings(home, *run, status=1)
    assert found["cluster"].startswith("ok: Kubernetes v1.")
    assert found["engine"].startswith("ok")
    assert '"steps" not found' in found["access"]
    assert found["gpu pool"].startswith("failed: No node matches")

    create("ServiceAccount", "steps")
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    create("PersistentVolumeClaim", "shared", spec=claim)
    create("Secret", "bucket", stringData={"AWS_ACCESS_KEY_ID": "id"})
    add_node("theirs", "cpu" + namespace, 0, taint="theirs")
    add_node("small", "gpu" + namespace, 4, taint="ours")
    found = findings(home, *run, status=1)
    assert "no key AWS_SECRET_ACCESS_KEY" in found["access"]
    assert "not tolerated" in found["cpu pool"]
    assert "large enough for pretrain" in found["gpu pool"]

    patch = json.dumps({"stringData": {"AWS_SECRET_ACCESS_KEY": "key"}})
    call(kubeconfig, "kubectl", "patch", "secret", "bucket", "-n", namespace, "-p", patch)
    add_node("ours", "cpu" + namespace, 0, taint="ours")
    add_node("large", "gpu" + namespace, 8, taint="ours")
    found = findings(home, *run, status=0)
    assert [name for name, finding in found.items() if not finding.startswith("ok")] == ["store"]


def test_doctor_checks_the_bucket_and_the_tracking_server(operator, bucket, mlflow_uri):
    found = findings(operator(mlflow_url=mlflow_uri), f"store.uri={bucket}/store", status=1)
    assert found["cluster"].startswith("failed: No usable kubeconfig")
    assert found["gpu pool"] == "unchecked: needs the cluster"
    assert (found["store"][:2], found["tracking"][:2]) == ("ok", "ok")
    found = findings(operator(env={}), f"store.uri={bucket}-absent/store", status=1)
    assert (found["store"][:6], found["tracking"][:6]) == ("failed", "failed")
