import torch

from unet_fiji_bridge.unet.muon import orthogonalized


def test_the_update_keeps_its_directions_and_evens_out_their_sizes():
    left, _, right = torch.linalg.svd(
        torch.randn(16, 144, generator=torch.manual_seed(0)), full_matrices=False
    )
    update = orthogonalized(left @ torch.diag(torch.logspace(0, -1.5, 16)) @ right[None])[0]
    sizes = left.T @ update @ right.T
    assert sizes.diagonal().min() > 0.6
    assert sizes.diagonal().max() < 1.25
    torch.testing.assert_close(sizes, torch.diag(sizes.diagonal()), atol=1e-3, rtol=0)


def test_no_gradient_gives_no_update():
    assert not orthogonalized(torch.zeros(1, 4, 36)).any()
