import caches
import pytest
import safetensors.numpy

from roadworks.cache.index import SAMPLES_FILE, Rejections, write_index
from roadworks.cache.summary import LogSummary
from roadworks.errors import UsageError
from roadworks.store.results import DataCounts

SUMMARIES = {
    "a_train/1": LogSummary(
        route_left_m=[9, 4], braking=[False, True], rejected_samples={"early": 2, "late": 1}
    ),
    "a_train/2": LogSummary(unusable="damaged video", detail="it ends"),
    "a_val/3": LogSummary(route_left_m=[7], braking=[False], rendered=True),
    "b_train/4": LogSummary(
        route_left_m=[5], has_map=False, braking=[True], rejected_samples={"late": 3}
    ),
}


def index(summaries, out):
    out.mkdir(exist_ok=True)
    return write_index(caches.snapshot(summaries), summaries, out)


def test_it_has_a_row_per_sample_and_counts_what_was_rejected(tmp_path):
    assert index(SUMMARIES, tmp_path) == ["a_train/1", "a_val/3", "b_train/4"]

    table = safetensors.numpy.load_file(tmp_path / SAMPLES_FILE)
    assert {name: column.tolist() for name, column in table.items()} == {
        "log": [0, 0, 1, 2],
        "position": [0, 1, 0, 0],
        "validation": [False, False, True, False],
        "rendered": [False, False, True, False],
        "mapped": [True, True, True, False],
        "braking": [False, True, False, True],
        "route_left_m": [9, 4, 7, 5],
    }
    counts = DataCounts.model_validate_json((tmp_path / DataCounts.file_name).read_bytes())
    assert (counts.roles["train"].logs, counts.roles["train"].samples) == (2, 3)
    assert counts.rejected_logs == {"damaged video": 1}
    assert counts.rejected_samples == {"early": 2, "late": 4}
    [log] = Rejections.model_validate_json((tmp_path / Rejections.file_name).read_bytes()).logs
    assert (log.log, log.reason, log.detail) == ("a_train/2", "damaged video", "it ends")


@pytest.mark.parametrize("shards", [2, 3])
def test_it_is_the_same_for_any_sharding(tmp_path, shards):
    names = list(SUMMARIES)
    dealt = {name: SUMMARIES[name] for n in reversed(range(shards)) for name in names[n::shards]}

    assert index(dealt, tmp_path / "many") == index(SUMMARIES, tmp_path / "one")
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "many" / file.name).read_bytes()


def test_an_empty_split_says_why_and_what_would_help(tmp_path):
    summaries = SUMMARIES | {"a_val/3": LogSummary(unusable="no front camera")}
    with pytest.raises(UsageError, match=r"val split.*no front camera \(1\).*camera=render"):
        index(summaries, tmp_path)
