import numpy as np
import pytest
import shapely

from roadworks.scene.geometry import Polyline, box_corners, nearest, shifted, to_local, to_world

NORTH = np.array([10, 5, np.pi / 2])
HAIRPIN = Polyline(np.array([[0, 0], [10, 0], [10, 0], [10, 2], [0, 2.0]]))


def test_x_is_forward_and_y_is_left():
    assert to_local(np.array([9, 8, np.pi]), NORTH) == pytest.approx([3, 1, np.pi / 2])
    assert shifted(NORTH, 3, 1) == pytest.approx([9, 8, np.pi / 2])
    assert box_corners(NORTH, np.array([4, 2]))[0] == pytest.approx([9, 7])


@pytest.mark.parametrize("width", [2, 3], ids=["points", "poses"])
def test_to_world_undoes_to_local(width):
    rng = np.random.default_rng(0)
    values, origins = rng.uniform(-9, 9, (5, 4, width)), rng.uniform(-9, 9, (5, 1, 3))
    assert to_world(to_local(values, origins), origins) == pytest.approx(values)


def test_nearest():
    assert nearest(np.array([0, 1, 5]), [-3, 0.6, 2.9, 3.1, 9]).tolist() == [0, 1, 1, 2, 2]
    assert nearest(np.array([4.0]), 9) == 0


def test_a_line_is_addressed_by_arc_length_and_ends():
    poses = HAIRPIN.poses_at([0, 11.5, 17, -1, 22.1])
    assert poses[:3] == pytest.approx(np.array([[0, 0, 0], [10, 1.5, np.pi / 2], [5, 2, np.pi]]))
    assert np.isnan(poses[3:]).all()


def test_projection_agrees_with_shapely():
    rng = np.random.default_rng(0)
    vertices, points = rng.normal(1, 2, (12, 2)).cumsum(axis=0), rng.uniform(-5, 20, (200, 2))
    arcs_m, offsets_m = Polyline(vertices).project(points)

    line, points = shapely.LineString(vertices), shapely.points(points)
    assert arcs_m == pytest.approx(shapely.line_locate_point(line, points))
    assert np.abs(offsets_m) == pytest.approx(shapely.distance(line, points))


def test_a_window_keeps_the_projection_on_the_near_side_of_a_hairpin():
    point = np.array([[3, 1.5]])
    assert np.ravel(HAIRPIN.project(point)) == pytest.approx([19, 0.5])
    assert np.ravel(HAIRPIN.project(point, (0, 8))) == pytest.approx([3, 1.5])
    assert np.ravel(HAIRPIN.project(-point, (0, 8)))[1] < 0


def test_a_line_that_never_moves_is_a_point():
    line = Polyline(np.ones((5, 2)))
    assert np.ravel(line.project(np.array([[4.0, 5.0]]))) == pytest.approx([0, 5])
    assert np.isnan(line.poses_at(1.0)).all()
