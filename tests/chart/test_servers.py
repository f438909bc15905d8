import base64
import json

import pytest
import yaml
from cluster_parts import call
from releases import CHART

from roadworks_pipelines.backends.config import ClusterConfig

pytest_plugins = ["releases"]

TRIAL = f"--values={CHART / 'examples/trial.yaml'}"
EXAMPLES = sorted(CHART.glob("examples/*.yaml"))


def passwords(release):
    secrets = [release.get("secret", f"roadworks-{part}") for part in ("postgres", "s3")]
    return [base64.b64decode(value).decode() for one in secrets for value in one["data"].values()]


def mlflow(release):
    pod = release.get("statefulset", "roadworks-mlflow")["spec"]["template"]["spec"]
    return pod["containers"][0]


def test_data_and_passwords_outlive_an_upgrade_and_an_uninstall(release):
    release.apply(TRIAL)
    first = passwords(release)
    assert len(set(first)) == 3
    others = json.dumps([one for one in release.manifests() if one["kind"] != "Secret"])
    assert not [password for password in first if password in others]

    release.apply(TRIAL, "--set=mlflow.workers=3")
    assert "--workers=3" in mlflow(release)["args"]
    assert passwords(release) == first

    release.helm("uninstall")
    assert release.names("statefulsets,services,roles,serviceaccounts,secrets,pvc") == {
        f"{kind}/roadworks-{part}"
        for kind in ("Secret", "PersistentVolumeClaim")
        for part in ("postgres", "s3")
    }
    release.apply(TRIAL)
    assert passwords(release) == first


def test_two_installations_share_no_password(release):
    def rendered():
        text = release.helm(
            "template", CHART, TRIAL, f"--set=cluster.namespace={release.namespace}"
        )
        secrets = [
            one for one in yaml.safe_load_all(text.stdout) if one and one["kind"] == "Secret"
        ]
        return {value for secret in secrets for value in secret["data"].values()}

    assert len(rendered() | rendered()) == 6


def test_only_the_namespace_reaches_the_servers_and_only_mlflow_the_database(release):
    release.apply(TRIAL)
    parts = ("mlflow", "postgres", "s3")
    peers = {}
    for part in parts:
        assert release.get("service", f"roadworks-{part}")["spec"]["type"] == "ClusterIP"
        policy = release.get("networkpolicy", f"roadworks-{part}")["spec"]
        pod = release.get("statefulset", f"roadworks-{part}")["spec"]["template"]
        assert policy["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
        [rule] = policy["ingress"]
        [peers[part]] = rule["from"]
    assert peers["mlflow"] == peers["s3"] == {"podSelector": {}}
    assert (
        peers["postgres"]["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "mlflow"
    )


def test_the_servers_meet_the_restricted_security_standard(release):
    label = "pod-security.kubernetes.io/warn=restricted"
    call(release.kubeconfig, "kubectl", "label", "namespace", release.namespace, label)
    assert "PodSecurity" not in release.apply(TRIAL).stderr


def test_mlflow_gets_the_buckets_keys_and_no_other_secret(release):
    release.apply(TRIAL, "--set=cluster.secrets.hub={HF_TOKEN}")
    from_secrets = {one["name"] for one in mlflow(release)["env"] if "valueFrom" in one}
    assert from_secrets == {"PGPASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}


def test_an_external_database_replaces_the_charts_own(release):
    release.apply("--set=postgres.external_uri=postgresql://me@db/runs,postgres.secret=mine")
    assert release.names("statefulsets,secrets") == {"StatefulSet/roadworks-mlflow"}
    env = {one["name"]: one for one in mlflow(release)["env"]}
    assert env["MLFLOW_BACKEND_STORE_URI"]["value"] == "postgresql+psycopg2://me@db/runs"
    assert env["PGPASSWORD"]["valueFrom"]["secretKeyRef"]["name"] == "mine"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_suits_the_chart_and_the_compiler(release, example):
    ClusterConfig.model_validate(yaml.safe_load(example.read_text())["cluster"])
    release.apply(f"--values={example}")


def test_the_chart_and_the_compiler_have_the_same_defaults():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert ClusterConfig.model_validate(values["cluster"]) == ClusterConfig()


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("mlflow.wokers=3", "wokers"),
        ("engine=airflow", "engine"),
        ("nightly.cron=0 0 2 * * *", "cron"),
        ("cluster.env.AWS_SECRET_ACCESS_KEY=abc", "AWS_SECRET_ACCESS_KEY"),
        ("cluster.env.MLFLOW_TRACKING_URI=https://me:abc@host", "MLFLOW_TRACKING_URI"),
        ("postgres.external_uri=postgresql://me:abc@db/runs", "pattern"),
        ("postgres.external_uri=postgresql://me@db/runs", "needs postgres.secret"),
        ("cluster.namespace=elsewhere", "cluster.namespace is elsewhere"),
        ("s3.enabled=true", "AWS_ENDPOINT_URL"),
        ("pipeline=kind: WorkflowTemplate", "MLFLOW_TRACKING_URI"),
    ],
)
def test_a_mistake_is_refused_by_name(release, setting, complaint):
    refused = release.apply(f"--set={setting}", check=False)
    assert refused.returncode
    assert complaint in refused.stderr
