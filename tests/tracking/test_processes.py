import socket
import subprocess
import time

from roadworks.store.runs import StepRecord
from roadworks_pipelines.backends.process import python_command
from roadworks_pipelines.cli.tracking import head_start, mirrored


def test_simultaneous_first_mirrors_make_one_of_everything(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("ROADWORKS_HOME", str(tmp_path / "without-a-database"))
    one, other = lab.finish(lab.start(), promoted=True), lab.finish(lab.start())
    mirrors = [
        subprocess.Popen(python_command("roadworks.tracking", run)) for run in (one, one, other)
    ]
    assert [mirror.wait() for mirror in mirrors] == [0, 0, 0]
    assert len(lab.shown(one)) == len(lab.shown(other)) == 7
    assert len(lab.models()) == 2
    assert len(lab.client.search_model_versions()) == 1


def test_a_follower_ends_what_its_command_left_unfinished(lab):
    run = lab.start(tracking={"enabled": True, "experiment": lab.name})
    with head_start([]) as follower, mirrored(run, follower):
        run.note("pretrain", StepRecord(status="running", started=time.time()))
    assert {one.info.status for one in lab.shown(run).values()} == {"KILLED"}


def test_a_follower_that_gets_no_run_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("ROADWORKS_HOME", str(tmp_path))
    with head_start([]) as follower:
        pass
    assert follower.poll() is not None
    assert list(tmp_path.iterdir()) == []


def test_an_unreachable_server_costs_a_warning_and_no_work(lab, monkeypatch, capfd):
    run = lab.start(tracking={"enabled": True, "experiment": lab.name})
    with socket.socket() as reserved, monkeypatch.context() as patch:
        reserved.bind(("127.0.0.1", 0))  # and never listens
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with mirrored(run):
            lab.finish(run, promoted=True)
    said = capfd.readouterr().err
    assert "cannot write to MLflow" in said
    assert "roadworks sync" in said

    assert lab.mirror(run)["run"].info.status == "FINISHED"
    assert lab.client.get_model_version_by_alias(lab.name, "champion")
