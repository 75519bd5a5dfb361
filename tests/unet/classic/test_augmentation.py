import numpy as np
import pytest
import torch

from unet_fiji_bridge.freiburg.schema import new_message
from unet_fiji_bridge.unet.classic.fitter import weighted_loss
from unet_fiji_bridge.unet.classic.intensity import Curves
from unet_fiji_bridge.unet.classic.solver import rate_factor
from unet_fiji_bridge.unet.patches import Elastic, Patches, Source, Warp

PAPERS = Curves((-0.05, 0.05), (0.95, 1.05), (0.8, 1.2))


def test_intensity_curves_keep_to_their_limits():
    rng = np.random.default_rng(0)
    tables = np.array([PAPERS.table(rng) for _ in range(100)])
    slopes = np.diff(tables) * 255
    assert 0.8 - 1e-6 < slopes.min() < 0.85 < 1.15 < slopes.max() < 1.2 + 1e-6
    assert np.abs(tables[:, [0, -1]] - [0, 1]).max() == pytest.approx(0.05, abs=0.005)


def test_values_beyond_0_and_1_are_not_clamped():
    low, high = PAPERS.apply(torch.tensor([[[[-3.0, 4.0]]]]), np.random.default_rng(0)).ravel()
    assert 0.8 * 7 < high - low < 1.2 * 7


def test_the_elastic_field_has_the_spread_of_a_cubic_spline():
    ramp = torch.arange(200.0).expand(1, 200, 200)
    warp = Warp((0, 0), (0, 0), mirror=False, elastic=Elastic((10, 10), (5, 5)))
    source = Source(ramp, ramp, np.array([[99.5, 99.5]]), 1)
    warped, _ = Patches([source], (100, 100), warp).draw(20, np.random.default_rng(0))
    assert (warped - ramp[0, 0, 50:150]).std() == pytest.approx(0.48 * 5, rel=0.05)


def test_a_tilt_keeps_lengths_in_an_anisotropic_stack():
    warp = Warp((0, 0, 0), (0, 0), mirror=False, tilt_deg=((90, 90), (0, 0)), z_spacing_px=4)
    matrix = warp.matrix(3, np.random.default_rng(0))
    np.testing.assert_allclose(np.abs(matrix), [[0, 0, 0.25], [0, 1, 0], [4, 0, 0]], atol=1e-9)


def test_the_loss_is_divided_by_the_sum_of_the_weights():
    scores = torch.log(torch.tensor([[[0.5, 0.75, 0.1], [0.5, 0.25, 0.9]]]))
    classes, weights = torch.tensor([[0, 1, 0]]), torch.tensor([[1.0, 3, 0]])
    assert weighted_loss(scores, classes, weights) == pytest.approx((np.log(2) + 3 * np.log(4)) / 4)
    assert weighted_loss(scores, classes, 0 * weights) == 0


def test_step_decay():
    solver = new_message("Solver", lr_policy="step", stepsize=10, gamma=0.5)
    assert [rate_factor(solver, step) for step in (0, 9, 10, 25)] == [1, 1, 0.5, 0.25]
