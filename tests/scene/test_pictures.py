import drives
import numpy as np
import pytest
import shapely
from drives import Other

from roadworks.scene.birds_eye import BirdsEye, upright
from roadworks.scene.classes import BoxClass, PixelClass
from roadworks.scene.config import BirdsEyeConfig
from roadworks.scene.rendering import CAMERA, Renderer
from roadworks.scene.road import RoadMap, merged

ORIGIN = np.zeros(3)
GRID = BirdsEyeConfig(ahead_m=32, side_m=8, pixels_per_m=4)


def covered(others):
    """Rows and columns of the pixels that the boxes change."""
    renderer = Renderer(drives.ROAD)
    changed = renderer.render(ORIGIN, drives.boxes(others)) != renderer.render(ORIGIN, None)
    return np.nonzero(changed.any(axis=2))


def test_a_box_appears_where_a_pinhole_puts_it():
    rows, columns = covered([Other(20.3)])  # its rear is 16.8 m ahead: 10 pixels to a metre
    assert (columns.min(), columns.max()) == pytest.approx((117.5, 137.5), abs=1)
    assert (rows.min(), rows.max()) == pytest.approx((42, 57), abs=1)


def test_left_is_left_and_what_is_behind_is_not_seen():
    assert covered([Other(20, 4)])[1].max() < CAMERA.width_px / 2
    assert len(covered([Other(-8), Other(-8, 4)])[0]) == 0


def test_a_near_box_hides_a_far_one():
    near, far = Other(12, size=(4, 2, 2)), Other(30, kind=BoxClass.PEDESTRIAN, size=(1, 1, 1))
    render = Renderer(drives.ROAD).render
    both, one = (render(ORIGIN, drives.boxes(others)) for others in ([near, far], [near]))
    assert np.array_equal(both, one)


def test_the_road_ends_where_a_pinhole_puts_it():
    row = Renderer(drives.ROAD).render(ORIGIN, None)[57]  # 10 pixels to a metre
    [columns] = np.nonzero((row != row[0]).any(axis=1))
    assert (columns.min(), columns.max()) == pytest.approx((67.5, 187.5), abs=3)


def test_the_grid_has_rows_along_y_and_columns_along_x():
    boxes = drives.boxes([Other(20, 4), Other(10, -4, kind=BoxClass.TWO_WHEELER)])
    classes = BirdsEye(drives.ROAD, GRID).classes(ORIGIN, boxes)

    rows, columns = np.nonzero(classes == PixelClass.VEHICLE)
    assert (rows.mean(), columns.mean()) == pytest.approx((47.5, 79.5), abs=0.6)
    across = [PixelClass(classes[row, 40]).name for row in (2, 16, 32)]
    assert across == ["BACKGROUND", "ROAD", "CENTRELINE"]  # two-wheelers are not painted
    rows, columns = np.nonzero(upright(classes) == PixelClass.VEHICLE)
    assert (rows.mean(), columns.mean()) == pytest.approx((47.5, 15.5), abs=0.6)


def test_an_island_stays_a_hole_in_the_road():
    ring = shapely.box(0, -8, 32, 8).difference(shapely.box(10, -2, 20, 2))
    classes = BirdsEye(RoadMap((), [ring]), GRID).classes(ORIGIN, None)
    assert classes[32, [20, 60]].tolist() == [PixelClass.ROAD, PixelClass.BACKGROUND]


def test_merging_closes_seams_and_takes_invalid_polygons():
    assert merged([shapely.box(0, 0, 5, 3), shapely.box(5.02, 0, 9, 3)]).area == pytest.approx(27)
    bow_tie = shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
    assert merged([bow_tie]).area == pytest.approx(8, abs=0.1)
