"""The compiled geometry against Shapely, on random shapes far from the origin."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from scoring.pdm.street import LANES, street

from roadworks.scene.classes import BoxClass
from roadworks.scene.geometry import box_corners, direction
from roadworks.scoring.pdm import NAVSIM_VEHICLE, Agents, LaneMap, LanePath, State
from roadworks.scoring.pdm.areas import RedLight, index_areas, locate
from roadworks.scoring.pdm.collisions import find_collisions
from roadworks.scoring.pdm.motion import Motion
from roadworks.scoring.pdm.scene import outlines
from roadworks.scoring.pdm.tracks import Tracks

ORIGIN = np.array([6e5, 4e6])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def poses(rng, *shape, spread_m=25):
    points = ORIGIN + rng.uniform(-spread_m, spread_m, (*shape, 2))
    return np.concatenate([points, rng.uniform(-np.pi, np.pi, (*shape, 1))], axis=-1)


def motion_through(axles):
    states = np.zeros((*axles.shape[:2], len(State)))
    states[..., :3], states[..., State.VX] = axles, 1.0
    return Motion.of(states, NAVSIM_VEHICLE), NAVSIM_VEHICLE.centres(axles)


def star(rng):
    """Concave, with a hole."""
    centre, spokes = poses(rng, spread_m=15)[:2], direction(np.arange(12) * np.pi / 6)
    return shapely.Polygon(centre + spokes * rng.uniform(4, 20, (12, 1)), [centre + 2 * spokes])


def test_area_flags(rng):
    ground, junctions, shapes = ([star(rng) for _ in range(count)] for count in (3, 2, 4))
    lanes = {it.id: replace(it, outline=shape) for it, shape in zip(LANES, shapes, strict=True)}
    scene = replace(street(), map=LaneMap(lanes, ground, junctions))
    axles = poses(rng, 60, 41)
    motion, centres = motion_through(axles)
    corners = box_corners(centres, NAVSIM_VEHICLE.size)

    def held(polygons, points):
        return np.array(
            [shapely.contains_xy(it, points[..., 0], points[..., 1]) for it in polygons]
        )

    in_lanes = held(shapes, corners)
    expected = {
        "off_road": ~held(ground + junctions, corners).any(axis=0).all(axis=-1),
        "multiple_lanes": (in_lanes.any(axis=-1).sum(axis=0) > 1) & ~in_lanes.all(-1).any(axis=0),
        "off_route": ~held(shapes[:3], centres).any(axis=0),
        "centre_in_intersection": held(junctions, centres).any(axis=0),
        "axle_in_intersection": held(junctions, axles).any(axis=0),
    }
    for name, flags in locate(motion, index_areas(scene))._asdict().items():
        assert 0 < flags.mean() < 1
        assert_array_equal(flags, expected[name], name)


def test_a_boundary_is_outside():
    axles = np.array([[[30, 0, 0], [40, 0, 0], [35, -2, 0], [35, 6, 0], [30, 6, 0], [35, 0, 0]]])
    areas = locate(motion_through(axles)[0], index_areas(street()))
    assert_array_equal(areas.axle_in_intersection, [[0, 0, 0, 0, 0, 1]])


def test_touching_a_red_lane(rng):
    lane = star(rng)
    motion, centres = motion_through(poses(rng, 2000, 2))
    expected = shapely.intersects(lane, outlines(centres[:, 1], NAVSIM_VEHICLE.size))
    assert_array_equal(RedLight(lane, np.array([False, True])).run_by(motion), expected)


def test_first_contact_with_static_objects(rng):
    boxes, sizes = poses(rng, 6), rng.uniform(0.3, 8, (6, 2))
    agents = Agents(np.zeros((6, 11, 5)), sizes, np.full(6, BoxClass.STATIC))
    tracks = Tracks.of(np.repeat(boxes[:, None], 41, axis=1), agents)
    motion, centres = motion_through(poses(rng, 200, 41, spread_m=40))
    found = find_collisions(motion, locate(motion, index_areas(street())), [tracks], "v2")

    egos = outlines(centres, NAVSIM_VEHICLE.size)
    touching = shapely.intersects(egos[..., None], outlines(boxes, sizes)).any(axis=-1)
    expected = np.where(touching.any(axis=1), touching.argmax(axis=1), np.nan)
    assert_array_equal(found.first_at_fault_step, expected)


def test_projection_onto_a_path_that_doubles_back(rng):
    steps = direction(np.cumsum(rng.normal(0, 0.5, 300))) * rng.choice([0, 0.5, 1.5], (300, 1))
    vertices, points = ORIGIN + np.cumsum(steps, axis=0), poses(rng, 2000)[:, :2]
    arc_m, distance_m = LanePath.through(vertices).project(points)
    line = shapely.LineString(vertices)
    assert_allclose(distance_m, shapely.distance(line, shapely.points(points)), atol=1e-6)
    assert_allclose(arc_m, shapely.line_locate_point(line, shapely.points(points)), atol=1e-6)
