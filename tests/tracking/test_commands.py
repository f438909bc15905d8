"""`roadworks sync --all` and `roadworks ui`, on a database of their own."""

import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from commands import ROADWORKS, Home
from playwright.sync_api import expect, sync_playwright
from servers import free_port


@pytest.fixture
def own_home(lab, tmp_path, monkeypatch):
    """The lab's store is this home's."""
    monkeypatch.setenv("ROADWORKS_HOME", str(tmp_path))
    return Home(tmp_path)


def test_one_command_rebuilds_a_lost_database_with_its_registry(lab, own_home):
    runs = [lab.finish(lab.start(), weights, promoted=True) for weights in ("first", "second")]
    runs.append(lab.finish(lab.start(), "second"))
    own_home.call("sync")
    (own_home.path / "mlflow.db").unlink()
    shutil.rmtree(own_home.path / "mlflow")

    own_home.call("sync", "--all")
    shown = [lab.shown(run) for run in runs]
    assert [one["run"].data.metrics["road/score"] for one in shown] == [70] * 3
    assert len(lab.models()) == 4
    champion = lab.client.get_model_version_by_alias(lab.name, "champion")
    assert (int(champion.version), champion.run_id) == (2, shown[1]["posttrain"].info.run_id)


@contextmanager
def serving(home, *runs):
    """The address that `roadworks ui` gives to the browser."""
    command = [ROADWORKS, "ui", *runs, f"--port={(port := free_port())}"]
    environment = home.environment | {"BROWSER": "echo opened %s"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as ui:
        try:
            address = ui.stdout.readline().strip()
            assert ui.stdout.readline().strip() == f"opened {address}"
            yield address
        finally:
            ui.send_signal(signal.SIGTERM)
    assert ui.returncode == 0
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", port))


def test_mlflows_comparison_opens_with_both_runs_scores_and_settings(lab, own_home):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    one = lab.finish(lab.start(lr=0.125), "first", score=61.5)
    other = lab.finish(lab.start(lr=0.375), "second", score=73.25)
    with serving(own_home, one.id, other.id) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        server = address.partition("#")[0]
        page.route(
            lambda url: not url.startswith(server) or "/assistant/" in url,
            lambda route: route.abort(),
        )
        page.goto(address)
        scores = page.get_by_role("grid").get_by_role("row")  # one for names, and one for values
        expect(scores).to_have_text(
            [re.compile("road/score$"), re.compile("61.573.25$")], timeout=90_000
        )
        expect(page.get_by_role("row", name="lr 0.125 0.375")).to_have_count(1)


def test_a_busy_port_and_an_unknown_run_are_usage_errors(lab, own_home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = own_home.call("ui", f"--port={taken.getsockname()[1]}", status=2).stderr
    assert "Choose another with --port" in said
    assert "has no run nothing" in own_home.call("ui", "nothing", status=2).stderr


def test_with_a_tracking_server_it_gives_that_address_without_the_password(own_home):
    own_home.env["MLFLOW_TRACKING_URI"] = f"http://me:secret@127.0.0.1:{(port := free_port())}"
    assert own_home.call("ui", "--no-browser").stdout == f"http://127.0.0.1:{port}/\n"
