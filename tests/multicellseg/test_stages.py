from itertools import product

import numpy as np
import pytest

from tests import assays
from unet_fiji_bridge.multicellseg.cascade import REGION, Cascade, Hyperplane
from unet_fiji_bridge.multicellseg.features import FEATURE_COUNTS, features_of
from unet_fiji_bridge.multicellseg.fitting import fit_cascade
from unet_fiji_bridge.multicellseg.graph_cut import cut, refine
from unet_fiji_bridge.multicellseg.patches import Grid
from unet_fiji_bridge.multicellseg.samples import Sample


def test_patches_cover_the_remainder_at_the_edge():
    grid = Grid((45, 67), 20)
    assert grid.shape == (2, 3)
    assert grid.sizes_px.sum() == 45 * 67
    corner = np.zeros((45, 67), np.float32)
    corner[-1, -1] = 23 * 22
    assert grid.means(corner).tolist() == [[0, 0, 0], [0, 0, 1]]


def test_features_of_a_half_dark_plane():
    plane = np.full((40, 100), 0.25, np.float32)
    plane[:, 50:] = 0.75
    sets = features_of(plane, 20).sets
    assert {name: values.shape for name, values in sets.items()} == {
        name: (2, 5, count) for name, count in FEATURE_COUNTS.items()
    }
    assert sets["statistics"][0, :, 0] == pytest.approx([0.25, 0.25, 0.5, 0.75, 0.75])
    assert sets["statistics"][0, :, 2] == pytest.approx([0.5] * 5)
    assert sets["grey"][0, 2].tolist() == [0, 0, 0.5, 0, 0, 0, 0, 0.5, 0, 0]
    # The step disturbs 2 of the middle patch's 20 columns, and 4 once it is smoothed for the gradient.
    assert sets["smoothness"][0, :, 0] == pytest.approx([1, 1, 0.9, 1, 1])
    assert sets["gradient"][0, :, 0] == pytest.approx([1, 1, 0.8, 1, 1])
    assert sets["surroundings"][0, 1, 0] == pytest.approx(1 / 3)


def sample_of(looks_open, is_open):
    """Patches whose every feature tells how they look."""
    look = looks_open.astype(np.float32)
    sets = {name: np.dstack([look] * count) for name, count in FEATURE_COUNTS.items()}
    return Sample(sets, np.full(look.shape, 400), is_open.astype(np.float32), (~is_open).astype(np.float32))


def open_after_regions(cascade, sample):
    features = features_of(np.zeros(np.multiply(sample.sizes_px.shape, 20), np.float32), 20)
    return cascade.log_odds(features._replace(sets=sample.sets)) > 0


@pytest.fixture
def wound_and_specks():
    wound, specks = np.zeros((2, 20, 20), bool)
    wound[:, 7:13], specks[::4, 2] = True, True
    return wound, specks


def test_confidence_is_the_euclidean_distance_to_the_hyperplane(wound_and_specks):
    wound, _ = wound_and_specks
    svm = fit_cascade([sample_of(wound, wound)], [1], 20, "wound").svms["statistics"]
    # The two kinds lie at (0, 0, 0, 0) and (1, 1, 1, 1), which are 2 apart.
    assert svm.distance(np.array([[0] * 4, [1] * 4])) == pytest.approx([-1, 1], abs=0.01)


def test_region_svm_gives_false_background_back_to_the_cells(wound_and_specks):
    wound, specks = wound_and_specks
    sample = sample_of(wound | specks, wound)
    cascade = fit_cascade([sample], [1], 20, "wound")
    assert ((cascade.patch_log_odds(sample.sets) > 0) == (wound | specks)).all()
    assert (open_after_regions(cascade, sample) == wound).all()


def test_with_only_true_regions_to_learn_from_all_are_kept(wound_and_specks):
    wound, specks = wound_and_specks
    cascade = fit_cascade([sample_of(wound, wound)], [1], 20, "wound")
    assert (open_after_regions(cascade, sample_of(specks, specks)) == specks).all()


def test_regions_that_are_all_false_leave_only_cells():
    trained = Cascade.of(assays.model("wound"))
    never = Hyperplane(np.zeros_like(trained.svms[REGION].normal), -1)
    features = features_of(assays.photograph(assays.strip(100)) / np.float32(255), 20)
    assert (trained.log_odds(features) > 0).any()
    assert (Cascade({**trained.svms, REGION: never}, trained.settings, "wound").log_odds(features) < 0).all()


def test_contour_moves_off_the_patch_grid_onto_the_edge():
    log_odds = np.tile(np.float32([1, 1, 1, -1, -1, -1]), (4, 1))
    gradient = np.zeros((80, 120), np.float32)
    gradient[:, 66:68] = 0.3
    assert (refine(log_odds, gradient, 20) == (np.arange(120) < 67)).all()


def test_an_edge_beyond_the_band_is_out_of_reach():
    costs, inside = np.ones((6, 40), np.float32), np.tile(np.arange(40) < 20, (6, 1))
    costs[:, 30:32], costs[:, 21:23] = 0, 0.5
    assert (cut(inside, 3, costs, np.zeros_like(costs)) == (np.arange(40) < 22)).all()


@pytest.mark.parametrize("seed", range(3))
def test_cut_is_the_cheapest_of_all_masks(seed):
    rng = np.random.default_rng(seed)
    costs, pull = rng.uniform(0, 1, (2, 6)).astype(np.float32), rng.normal(0, 0.5, (2, 6)).astype(np.float32)

    def price(mask):
        parted = sum(
            np.pi / 8 / distance * (costs[a] + costs[b]) / 2
            for a, b in product(np.ndindex(2, 6), repeat=2)
            if mask[a] > mask[b] and (distance := np.hypot(*np.subtract(a, b))) < 2
        )
        return parted + pull[~mask].sum()

    masks = [np.c_[[1, 1], np.reshape(free, (2, 4)), [0, 0]] > 0 for free in product((0, 1), repeat=8)]
    found = cut(np.tile(np.arange(6) < 3, (2, 1)), 2, costs, pull)
    assert price(found) == pytest.approx(min(map(price, masks)), abs=0.02)
