"""Several cameras, from a log to a driver. The simulators' are in official/test_one_driver.py."""

from dataclasses import replace

import av
import caches
import drives
import networks
import numpy as np
import pytest
import torch
from drives import Other, Swatches
from py123d import datatypes as dt

from roadworks.cache.database import read_sample
from roadworks.driver.episode import Episode
from roadworks.driver.neural import NeuralDriver
from roadworks.errors import RoadworksError, UsageError
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.reader import read_log
from roadworks.logs.rig import Camera, Rig
from roadworks.logs.writer import RENDERED_CAMERA, write_log
from roadworks.policies.config import NetworkSpec
from roadworks.scene.driving import Frame
from roadworks.scene.geometry import box_corners
from roadworks.scene.rendering import RenderedFootage, Renderer, rendered_calibration
from roadworks.settings import imported
from roadworks.training.job import Job, Seed

THREE = "front", "front_left", "front_right"
WITH_THREE = f"observation.cameras=[{','.join(THREE)}]"
IDS = dict(zip(THREE, ("PCAM_F0", "PCAM_L0", "PCAM_R0"), strict=True))
# It passes a red car on its left, and a blue one on its right.
DRIVE = drives.drive(7, 1, others=[Other(7, 4), Other(7, -4)])


def metadata(name):
    own, place = RENDERED_CAMERA, dt.CameraID[IDS[name]]
    return dt.PinholeCameraMetadata(
        name, place, own.intrinsics, None, own.width, own.height, own.camera_to_imu_se3
    )


def record(root, cameras=THREE):
    """As if with real cameras, under 123D's ids."""
    films = [
        (RenderedFootage(DRIVE, drives.times(7, 0.5), name), metadata(name)) for name in cameras
    ]
    return write_log(root, DRIVE, None, others=films)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    footage = RenderedFootage(DRIVE, drives.times(7, 0.5))
    return {
        "recorded": record(tmp_path_factory.mktemp("recorded")),
        "generated": write_log(tmp_path_factory.mktemp("generated"), DRIVE, footage),
    }


@pytest.fixture(scope="module")
def driver():
    return NeuralDriver(networks.network(WITH_THREE, model=lambda _: networks.PLUGIN), "cpu")


def build(log, out, missing_camera="skip", cameras=WITH_THREE):
    observation = drives.config(cameras).observation
    return caches.build(log, out, observation=observation, missing_camera=missing_camera)


def prepared(kind, log, cameras=THREE):
    config = drives.config(f"benchmarks=[{kind}]").benchmarks[kind]
    benchmark = imported(config.target)(config, "skip", cameras)
    benchmark.add(log)
    return benchmark


def shares(image, channel):
    """Of each view's pixels, those of a car in which that colour prevails."""
    views = image.astype(int).reshape(3, -1, 64 * 128)
    return (views[channel] > 1.6 * np.delete(views, channel, 0).max(axis=0)).mean(axis=1)


@pytest.mark.parametrize("source", ["recorded", "generated"])
@pytest.mark.parametrize("kind", ["open-loop", "sim-pdms", "sim-closed-loop", "sim-reprojected"])
def test_every_benchmark_shows_what_the_cache_holds_and_left_stays_left(
    logs, driver, tmp_path, source, kind
):
    spy = drives.Steady(1, frame_ages_s=driver.frame_ages_s)
    spy.cameras, benchmark = THREE, prepared(kind, read_log(logs[source]))
    if hasattr(benchmark.config, "videos"):
        benchmark.config = benchmark.config.model_copy(update={"videos": 0})
    benchmark.table(spy, tmp_path)
    [now] = [now for call in spy.calls for now in call if now.time_s == pytest.approx(2)]
    build(logs[source], tmp_path / "out")
    cached, seen = read_sample(tmp_path / "out", 2)["image"], driver.observe(now).image

    assert seen.shape == cached.shape == (3, 6 * 64, 128)
    views = [image.astype(int).reshape(3, 6, -1) for image in (seen, cached)]
    distances = np.abs(views[0][:, :, None] - views[1][:, None]).mean(axis=(0, 3))
    assert distances.diagonal().max() < 4  # JPEG and MP4
    assert distances.argmin(axis=1).tolist() == list(range(6))
    red, blue = shares(cached, 0), shares(cached, 2)
    assert min(red[2:4].min(), blue[4:].min()) > 0.1
    assert max(blue[2:4].max(), red[4:].max()) < 0.01


def test_transfuser_trains_and_drives_with_three_cameras(logs, tmp_path):
    config = drives.config(WITH_THREE)
    held_out = write_log(tmp_path, replace(DRIVE, name="made-up_val/log"), None)
    cache = caches.indexed([logs["recorded"], held_out], tmp_path, observation=config.observation)
    spec = NetworkSpec(observation=config.observation, labels=config.labels, model=config.model)
    (out := tmp_path / "out").mkdir()
    seeds = {0: Seed(tmp_path, "resume/three-cameras", out)}
    assert Job(*cache, spec, config.midtrain, seeds, False, tmp_path, "cpu", 1, slice).run() == {}

    trained = NeuralDriver.load(out, "cpu")
    [video] = prepared("sim-closed-loop", Log(DRIVE, None)).table(trained, tmp_path)["video"]
    with av.open(tmp_path / video) as film:
        picture = next(film.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    left, right = (half.mean(axis=(0, 1)) for half in np.hsplit(picture[300:], 2))
    assert (left[0] > left[2], right[0] > right[2]) == (True, False)

    image = torch.rand(1, 3, 6 * 64, 128).mul(255).requires_grad_()
    trained.network.encode(image).square().sum().backward()
    assert (image.grad.reshape(3, 6, -1).abs().sum(dim=(0, 2)) > 0).all()  # it reads every view


@pytest.mark.parametrize(
    ("camera", "other"),
    [
        ("front_left", Other(8, 7)),
        ("front_right", Other(5, -9, yaw=1.0)),
        ("rear", Other(-12, 2)),
        ("front_left", Other(-1, 3, size=(14.0, 2.0, 1.5))),  # it reaches behind the camera
    ],
)
def test_a_box_is_drawn_where_the_calibration_sees_it(camera, other):
    renderer, boxes = Renderer(drives.ROAD), drives.boxes([other])
    with_it, without = (renderer.render(np.zeros(3), one, camera) for one in (boxes, None))

    own = rendered_calibration(camera)
    rays = own.lens.rays(np.indices((256, 128)).T) @ own.rotation.T
    points = own.position + rays[:, :, None] * np.arange(1, 18, 0.1)[:, None]
    corner, behind, _, beside = box_corners(boxes.poses, boxes.sizes)[0]
    inside = (points[..., 2] > 0) & (points[..., 2] < other.size[2])
    for side in (behind - corner, beside - corner):
        inside &= np.abs((points[..., :2] - corner) @ side / (side @ side) - 0.5) < 0.5
    drawn, true = (with_it != without).any(axis=-1), inside.any(axis=-1)
    assert (drawn & true).sum() > 0.85 * (drawn | true).sum()


def test_a_log_that_lacks_a_camera_is_rejected_by_its_name_or_gets_a_rendered_one(tmp_path):
    log = record(tmp_path, THREE[:2])
    assert build(log, tmp_path / "skip").unusable == "no front_right camera"
    with pytest.raises(UnusableLog, match="no front_right camera"):
        prepared("open-loop", read_log(log))
    assert build(log, tmp_path / "render", "render").rendered
    assert shares(read_sample(tmp_path / "render", 2)["image"], 2)[4:].min() > 0.1


def test_real_logs_without_a_map_cannot_have_side_cameras_drawn(test_data, tmp_path):
    log = drives.real_logs(test_data, "camera.pcam_f0.mp4")[0]
    reason = build(log, tmp_path, "render").unusable
    assert reason == "no front_left camera, and no map to render one from"


@pytest.mark.parametrize(
    ("suffix", "reason"), [("mp4", "damaged video"), ("arrow", "damaged file")]
)
def test_a_damaged_camera_spoils_a_log_only_for_those_who_need_it(tmp_path, suffix, reason):
    log = record(tmp_path)
    (log / f"camera.pcam_l0.{suffix}").write_bytes(b"nonsense")
    assert build(log, tmp_path / "three").unusable == f"{reason} of the front_left camera"
    assert build(log, tmp_path / "one", cameras="observation.cameras=[front]").unusable is None


def test_cameras_that_fire_in_turn_are_paired_and_no_frame_stands_in_for_a_lost_one():
    front = Camera(Swatches(drives.times(0.5)))
    rig = Rig({"front": front, "rear": Camera(Swatches(np.array([0.13, 0.23, 0.43, 0.53])))})

    assert rig.times_s == pytest.approx([0.1, 0.2, 0.4, 0.5])
    assert (next(rig.frames([2])) == Swatches.colour(4)).all()
    assert (next(rig.frames([2], "rear")) == Swatches.colour(2)).all()
    with pytest.raises(UnusableLog, match="rear camera that is out of step"):
        Rig({"front": front, "rear": Camera(Swatches(np.array([0.9])))})


def test_a_driver_is_not_run_without_one_of_its_cameras(driver, tmp_path):
    with pytest.raises(UsageError, match="needs the front_left camera"):
        prepared("open-loop", Log(DRIVE, Swatches(DRIVE.times_s)), ("front",)).table(
            driver, tmp_path
        )
    episode = Episode(driver)
    for time_s, camera in zip((1, 1, 0.5), THREE, strict=True):
        episode.see(Frame(time_s, np.zeros((8, 8, 3), np.uint8), camera))
    with pytest.raises(RoadworksError, match="no front_right camera frame for 1 s"):
        episode.poses(1, np.zeros(3), 0, DRIVE.route, np.ones(1))


@pytest.mark.parametrize(
    "cameras", ["[front_left,front]", "[front,rear,rear]", "[]", "[front,roof]"]
)
def test_cameras_are_checked_in_the_config(cameras):
    with pytest.raises(UsageError, match=r"observation\.cameras"):
        drives.config(f"observation.cameras={cameras}")
