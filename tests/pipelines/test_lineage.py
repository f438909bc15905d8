import shutil


def test_a_score_leads_through_reused_steps_to_the_logs_and_the_run_that_made_them(smoke_run, home):
    first = smoke_run[1]
    again = home.json("rerun", "latest", "report")["run"]
    found = home.json("lineage")
    assert found["run"] == again
    assert [one["mean"] for one in found["scores"]] == [one["mean"] for one in first["scores"]]

    score = next(one for one in found["scores"] if one["policy"] == "posttrain")
    [digest], stages = score["checkpoints"], []
    while digest not in found["initial_weights"]:
        stages.append(found["checkpoints"][digest])
        digest = stages[-1]["start"]
    assert [one["name"] for one in stages] == list(first["checkpoints"])[::-1]
    assert {one["made_by"]["run"] for one in (score, *stages)} == {first["run"]}
    assert score["made_by"]["code_version"]
    logs = found["data"][found["caches"][stages[0]["cache"]]["data"]]["logs"]
    assert {role for log in logs for role in log["roles"]} == {"train", "val", "eval"}
    assert f"{logs[0]['digest']} eval {logs[0]['name']}" in home.call("lineage", "--logs").stdout


def test_it_says_where_the_trail_ends(home):
    shutil.rmtree(home.path / "store/artifacts/index_cache")
    shown = home.call("lineage").stdout
    assert "posttrain/seed-0" in shown
    assert "The trail ends early: the store has lost artifacts/index_cache/" in shown
