"""The script that starts Kubeflow's nightly run, against a stand-in held to the API's schema."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from releases import CHART

PIPELINE = {"pipeline_spec": {"root": {}}, "platform_spec": {"platforms": {}}}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        known = {one["name"] for one in self.server.schema["paths"][url.path]["get"]["parameters"]}
        assert parse_qs(url.query).keys() <= known
        kind = url.path.rpartition("/")[2]
        self._answer({kind: self.server.made[kind][::-1]} if self.server.made[kind] else {})

    def do_POST(self):
        kind = self.path.rpartition("/")[2]
        made, one = self.server.made[kind], kind.removesuffix("s")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.server.schema["definitions"][f"v2beta1{one.title()}"]["properties"]
        assert body.keys() <= known.keys()
        made.append(body | {f"{one}_id": f"{one}-{len(made)}", "state": "PENDING"})
        self._answer(made[-1])

    def _answer(self, body):
        admitted = self.headers["Authorization"] == "Bearer right"
        self.send_response(200 if admitted else 403)
        self.end_headers()
        self.wfile.write(json.dumps(body if admitted else {"message": "not yours"}).encode())


@pytest.fixture
def api(test_data):
    if not (schemas := sorted(test_data.glob("k8s-schemas/*/*.swagger.json"))):
        pytest.skip(f"{test_data} has no schema of Kubeflow's API")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.schema = json.loads(schemas[-1].read_text())
        server.made = {"experiments": [], "runs": []}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def night(api, tmp_path):
    def start(token="right"):
        script = shutil.copy(CHART / "files/start_run.py", tmp_path)
        (tmp_path / "pipeline.json").write_text(json.dumps(PIPELINE))
        (tmp_path / "token").write_text(token)
        options = [f"--url=http://127.0.0.1:{api.server_port}", "--namespace=team"]
        options += ["--name=nightly", "--service-account=steps"]
        command = [sys.executable, script, *options]
        return subprocess.run(command, env={}, capture_output=True, text=True)

    return start


def test_a_run_starts_only_when_the_last_has_ended(api, night):
    assert night().returncode == 0
    [run] = api.made["runs"]
    assert (run["pipeline_spec"], run["service_account"]) == (PIPELINE, "steps")

    run["state"] = "RUNNING"
    assert "still goes on" in night().stdout
    assert api.made["runs"] == [run]

    run["state"] = "FAILED"
    night()
    assert [one["experiment_id"] for one in api.made["runs"]] == ["experiment-0"] * 2


def test_a_refusal_fails_the_job_with_the_servers_reason(night):
    refused = night(token="wrong")
    assert refused.returncode
    assert "not yours" in refused.stderr
