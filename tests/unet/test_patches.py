import numpy as np
import torch

from unet_fiji_bridge.unet.patches import Patches, Source, Warp


def source_of(values, centre, share=1):
    tensor = torch.tensor(values, dtype=torch.float32)[None]
    return Source(tensor, tensor, np.array([centre], float), share)


def test_an_unwarped_patch_is_a_plain_crop():
    values = np.arange(600).reshape(20, 30)
    patches = Patches(
        [source_of(values, (9.5, 12.5))], (4, 6), Warp((0, 0), rotation_deg=(0, 0), mirror=False)
    )
    for maps in patches.draw(1, np.random.default_rng(0)):
        np.testing.assert_allclose(maps[0, 0], values[8:12, 10:16], atol=1e-3)


def test_pixels_and_labels_move_together():
    y, x = np.mgrid[:80, :90]
    warp = Warp((20, 20), log_zoom=0.3, log_stretch=0.1)
    smooth, discrete = Patches([source_of(y + x, (40, 40))], (32, 32), warp).draw(8, np.random.default_rng(0))
    assert (smooth - discrete).abs().max() <= 1.001
    assert smooth.mean(dim=(1, 2, 3)).std() > 5


def test_slices_are_never_blended():
    slices = np.arange(9)[:, None, None] * np.ones((9, 40, 40))
    smooth, _ = Patches([source_of(slices, (4, 20, 20))], (4, 16, 16), Warp((2, 5, 5))).draw(
        8, np.random.default_rng(0)
    )
    assert (smooth - smooth.round()).abs().max() < 1e-4


def test_on_its_side_a_patch_has_the_slices_along_y_or_x_at_their_true_distance():
    slices = np.arange(41)[:, None, None] * np.ones((41, 40, 40))
    warp = Warp((0, 0, 0), sideways_share=1, z_spacing_px=4)
    smooth, _ = Patches([source_of(slices, (20, 20, 20))], (3, 9, 9), warp).draw(6, np.random.default_rng(0))
    for patch in smooth[:, 0]:
        steps = [float(patch.diff(dim=axis).abs().mean()) for axis in range(3)]
        np.testing.assert_allclose([steps[0], *sorted(steps[1:])], [0, 0, 0.25], atol=1e-4)


def test_sources_are_drawn_by_their_share():
    sources = [source_of(np.full((8, 8), value), (4, 4), share) for value, share in ((0, 3), (1, 1))]
    smooth, _ = Patches(sources, (2, 2), Warp((0, 0))).draw(400, np.random.default_rng(0))
    assert 0.19 < smooth.mean() < 0.31
