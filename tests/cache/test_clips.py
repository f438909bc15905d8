import caches
import drives
import numpy as np
import pytest
from drives import Swatches

from roadworks.cache import database
from roadworks.cache.clips import pick_clips
from roadworks.cache.loader import Samples
from roadworks.errors import UsageError
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.writer import write_log
from roadworks.training.data import StageData
from roadworks_pipelines.recipes.checks import check_names


def indexed(home, future_s, step_s=0.1):
    """Samples at 1, 1.5 and 2 s of logs that last 3 s."""
    footage = Swatches(drives.times(3, step_s))
    logs = [write_log(home, drives.drive(3, name=n), footage) for n in ("a_train/x", "a_val/y")]
    return caches.indexed(logs, home, labels=drives.config(f"labels.future_s={future_s}").labels)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("clips"), [0.3, 1.5, 2])


def stage_data(cache, frames):
    stage = drives.config().midtrain.model_copy(update={"future_frames": frames})
    return StageData(Samples(*cache), stage)


def test_a_clip_holds_the_later_frames_and_is_black_past_the_end(cache):
    batch = stage_data(cache, 3).samples.read(np.array([0, 2]))

    assert batch.future.shape == (2, 3, 3, 64, 128)
    assert batch.has_future.tolist() == [[True, True, True], [True, False, False]]
    colours = [[*map(Swatches.colour, (13, 25, 30))], [Swatches.colour(23), [0] * 3, [0] * 3]]
    assert batch.future.numpy().mean(axis=(3, 4)) == pytest.approx(np.array(colours), abs=5)


def test_a_stage_decodes_only_the_frames_that_it_asks_for(cache, monkeypatch):
    decoded, frame = [], database._frame
    monkeypatch.setattr(database, "_frame", lambda *key: decoded.append(key) or frame(*key))
    plain = stage_data(cache, 0).samples.read(np.array([0]))
    assert (plain.future, plain.has_future, len(decoded)) == (None, None, 2)

    data = stage_data(cache, 2)
    assert data.samples.read(np.array([0])).inputs.image.equal(plain.inputs.image)
    assert len(decoded) == 2 + 4
    for batch in (next(data.validation()), next(data.calibration())):
        assert batch.future.shape[:2] == batch.has_future.shape == (3, 2)


def test_a_lost_frame_is_masked_and_none_stands_in_for_it():
    times_s = np.delete(drives.times(1), 3)
    assert pick_clips(times_s, [0, 1, 4], [0.1, 0.2]).tolist() == [[1, 2], [2, -1], [5, 6]]


@pytest.mark.parametrize("future_s", [[0.04], [0.1, 0.12]])
def test_no_frame_is_shown_twice(future_s):
    with pytest.raises(UnusableLog, match=f"no frame {future_s[-1]} s after another"):
        pick_clips(drives.times(1), [0, 1, 2], future_s)


@pytest.mark.parametrize(
    ("future_s", "message"),
    [([0.25, 0.5], r"no frame 0.25 s after another.* \(2\)"), ([1, 2.5], "2.5 s ahead.*ends")],
)
def test_logs_that_cannot_serve_the_times_say_so(tmp_path, future_s, message):
    with pytest.raises(UsageError, match=message):
        indexed(tmp_path, future_s, step_s=0.5)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("labels.future_s=[0.5,0.75]", "0.75 s ahead, but generated logs have one every 0.5 s"),
        ("labels.future_s=[1,0.5]", "must rise"),
        ("midtrain.future_frames=1", "midtrain.future_frames is 1, but labels.future_s names"),
    ],
)
def test_a_config_that_cannot_be_served_is_refused(override, message):
    with pytest.raises(UsageError, match=message):
        check_names(drives.config(override).graph())
