import numpy as np
import pytest

from tests.assays import SHAPE, strip
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.results.wound_frames import measure_wounds
from unet_fiji_bridge.results.wounds import WoundSeries
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject


def series_of(open_areas, pixel_size_um=(None, None), interval_s=None):
    pixels = np.zeros((len(open_areas), 1, 1, *open_areas[0].shape), np.uint8)
    objects = [FoundObject(t, (0, 0, 0), mask[np.newaxis]) for t, mask in enumerate(open_areas) if mask.any()]
    result = Result(Image(pixels, voxel_size_um=(None, *pixel_size_um)), objects, ("wound",), 2)
    frames, pieces = measure_wounds(result, "wound", None)
    return WoundSeries("assay", frames, pieces.rois, interval_s)


def column(series, name):
    return [row[name] for row in series.table]


def test_worked_example():
    """213 px long, and 20 px narrower every half hour, with pixels 2 µm high and 0.5 µm wide."""
    series = series_of([strip(100), strip(80), strip(60)], (2, 0.5), 1800)
    assert column(series, "time_h") == [0, 0.5, 1]
    assert column(series, "open_area_um2") == [21300, 17040, 12780]
    assert series.table[0]["open_area_percent"] == pytest.approx(100 * 100 / 307)
    assert column(series, "mean_width_um") == pytest.approx([50, 40, 30])
    assert column(series, "closure_percent") == pytest.approx([0, 20, 40])
    assert series.closure_rates == pytest.approx(
        {"closure_rate_percent_per_h": 40, "closure_rate_um2_per_h": 8520, "width_rate_um_per_h": 20}
    )
    assert [roi.position for roi in series.rois] == [1, 2, 3]


@pytest.mark.parametrize("angle_deg", [0, 20, 45, 90, 120])
def test_width_is_measured_across_the_wound(angle_deg):
    assert column(series_of([strip(50, angle_deg)]), "mean_width_px") == pytest.approx([50], rel=0.03)


def test_wound_that_is_wider_than_it_is_long():
    assert column(series_of([strip(260)]), "mean_width_px") == pytest.approx([260])


def test_frames_after_the_closure_do_not_flatten_the_rate():
    series = series_of([strip(width) for width in (90, 60, 30, 0, 0, 0)])
    assert series.closure_rates["width_rate_px_per_frame"] == pytest.approx(30)
    assert column(series, "mean_width_px")[3:] == [0, 0, 0]


def test_gaps_in_the_layer_are_open_area_but_not_wound():
    gap, pieces = np.zeros(SHAPE, bool), strip(10)
    gap[20:50, 20:50], pieces[30:190] = True, False
    series = series_of([strip(100) | gap, pieces | gap, gap])
    assert column(series, "open_area_px") == [21300 + 900, 530 + 900, 900]
    assert column(series, "wound_area_px") == [21300, 530, 0]
    assert column(series, "mean_width_px") == pytest.approx([100, 530 / 213, 0])
    assert [roi.position for roi in series.rois] == [1, 2, 2]


def test_a_plate_that_was_put_back_elsewhere_keeps_its_wound():
    series = series_of([strip(60), np.roll(strip(16), 100, axis=1)])
    assert column(series, "mean_width_px") == pytest.approx([60, 16])


def test_no_closure_without_a_wound_to_begin_with():
    series = series_of([strip(0), strip(40)])
    assert series.closure_rates == {}
    assert "closure_percent" not in series.table[0]


def test_a_bare_dish_has_no_width(tmp_path):
    series = series_of([np.ones(SHAPE, bool)] * 2)
    assert np.isnan(column(series, "mean_width_px")).all()
    assert column(series, "open_area_percent") == [100, 100]
    assert all(path.exists() for path in series.save(tmp_path))
