from commands import SMOKE, having


def test_gc_shows_first_and_leaves_the_kept_run_whole(smoke_run, home):
    home.json("rerun", "latest", "report")
    shown = home.json("gc", "--newest=1", "--days=0")
    first_report = next(step["uri"] for step in smoke_run[1]["steps"] if step["name"] == "report")
    assert [path for path in shown["bytes"] if first_report.endswith(path)]
    assert all((home.path / "store" / path).exists() for path in shown["bytes"])

    assert "Freed" in home.call("gc", "--newest=1", "--days=0", "--yes").stdout
    assert not any((home.path / "store" / path).exists() for path in shown["bytes"])
    assert having(home.json("run", *SMOKE), "ran") == []
    assert home.json("lineage")["gaps"] == []
    assert len(home.json("runs")["runs"]) == 3
