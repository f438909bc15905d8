import av
import drives
import networks
import numpy as np
import pytest
import scipy.linalg

from roadworks.benchmarks.video.benchmark import VideoBenchmark
from roadworks.benchmarks.video.features import NetworkFeatures, Thumbnails
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.policies.device import choose_device
from roadworks.scoring.video import frechet_distance, psnr_db

CONFIG = networks.drivelaw("video_benchmark.rate_hz=1", "video_benchmark.videos=2").video_benchmark
TIMES_S = drives.times(6, 0.5)


def benchmark_on(times_s=TIMES_S):
    benchmark = VideoBenchmark(CONFIG, "skip")
    benchmark.add(Log(drives.drive(), drives.Swatches(times_s)))
    return benchmark


def foresight(moments):
    colours = [
        [drives.Swatches.colour(now.frame + ahead) for ahead in (1, 2, 3, 4)] for now in moments
    ]
    return np.broadcast_to(np.uint8(colours)[:, :, None, None], (len(moments), 4, 48, 96, 3))


def test_psnr_has_its_textbook_value_and_stays_finite():
    black = np.zeros((2, 4, 4, 3), np.uint8)
    assert psnr_db(black, black + 255) == pytest.approx(0)
    assert psnr_db(black, black + 5) == pytest.approx(34.15, abs=0.01)
    assert psnr_db(black, black) == pytest.approx(58.9, abs=0.1)


def test_the_frechet_distance_is_that_of_fid():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(60, 5)), rng.normal(1, 2, (40, 5)) @ rng.normal(size=(5, 5))
    one, other = np.cov(first.T), np.cov(second.T)
    spreads = np.trace(one + other - 2 * scipy.linalg.sqrtm(one @ other).real)
    shift = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    assert frechet_distance(first, second) == pytest.approx(shift + spreads)
    assert frechet_distance(first[:3], first[:3] + 2) == pytest.approx(20)
    assert np.isnan(frechet_distance(first[:1], second))


def test_foresight_is_perfect_and_the_last_frame_is_not(tmp_path):
    benchmark = benchmark_on()
    perfect = benchmark.table(foresight, Thumbnails(), tmp_path)
    still = benchmark.table(benchmark.last_frame, Thumbnails())

    assert list(perfect["scene"]) == list(benchmark.scenes) == list(still["scene"])
    assert (perfect["psnr_db"] > 58).all()
    red_errors = 12.0 * np.arange(1, 5)
    assert list(still["psnr_db"]) == pytest.approx(
        [10 * np.log10(3 * 255**2 / np.mean(red_errors**2))] * 4, abs=1e-3
    )
    names = "frechet_frames_thumbnails", "frechet_clips_thumbnails"
    assert benchmark.details(perfect) == pytest.approx(dict.fromkeys(names, 0), abs=1e-6)
    assert min(benchmark.details(still).values()) > 0.1
    assert perfect["video"].count() == 2
    with av.open(tmp_path / perfect["video"].dropna().iloc[0]) as video:
        assert video.duration / av.time_base == pytest.approx(2.5)


def test_a_clip_that_lacks_a_frame_is_left_out_and_so_is_a_slow_camera():
    benchmark = benchmark_on(TIMES_S[TIMES_S != 5.5])
    assert (len(benchmark.scenes), benchmark.left_out["a frame is missing"]) == (3, 1)
    with pytest.raises(UnusableLog, match=r"no frame 0\.5 s after another"):
        benchmark_on(TIMES_S[::2])


def test_distances_carry_the_name_of_the_network_that_was_downloaded(tmp_path):
    NetworkFeatures.download(name := "resnet18.a1_in1k", CONFIG.size, tmp_path)
    benchmark = benchmark_on()

    def distances():
        features = NetworkFeatures(name, CONFIG.size, tmp_path, choose_device("cpu"))
        return benchmark.details(benchmark.table(benchmark.last_frame, features))

    assert list(found := distances()) == [f"frechet_frames_{name}", f"frechet_clips_{name}"]
    assert min(found.values()) > 0
    assert distances() == found  # random weights would differ
