import drives
import numpy as np
import pytest

from roadworks.benchmarks.known_scores import KNOWN, require_known_scores
from roadworks.errors import UsageError
from roadworks.settings import imported

pytestmark = pytest.mark.fault(number=4)


def benchmark(kind, *overrides):
    config = drives.config(f"benchmarks=[{kind}]", *overrides).benchmarks[kind]
    return imported(config.target)(config, "skip")


@pytest.mark.parametrize("kind", KNOWN)
def test_the_shipped_values_hold(kind):
    require_known_scores(benchmark(kind))


def test_the_users_settings_do_not_move_them():
    require_known_scores(benchmark("open-loop", "benchmarks.open-loop.horizon_s=3"))
    require_known_scores(benchmark("sim-closed-loop", "benchmarks.sim-closed-loop.replan_s=1"))


@pytest.mark.parametrize("kind", KNOWN)
def test_a_library_that_is_one_percent_off_stops_the_evaluation(kind, monkeypatch):
    real = np.interp
    monkeypatch.setattr(np, "interp", lambda *given, **options: 0.99 * real(*given, **options))
    with pytest.raises(UsageError, match=f"{kind}'s made-up scenes.*numerical library"):
        require_known_scores(benchmark(kind))


def test_an_evaluation_checks_them_before_it_scores(home, tmp_path):
    (spoilt := tmp_path / "spoilt").mkdir()
    (spoilt / "sitecustomize.py").write_text(
        "import numpy\nreal = numpy.interp\nnumpy.interp = lambda *a, **k: 0.99 * real(*a, **k)\n"
    )
    home.import_from(spoilt)
    outcome = home.json("rerun", "latest", "evaluate-open-loop", status=2)
    [error] = [step["error"] for step in outcome["steps"] if step["error"]]
    assert "numerical library" in error
