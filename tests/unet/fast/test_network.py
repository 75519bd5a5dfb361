import pytest
import torch

from unet_fiji_bridge.unet.fast.affinities import partners, undo_symmetry
from unet_fiji_bridge.unet.fast.cells import cells_of
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.settings import Architecture
from unet_fiji_bridge.unet.symmetries import SYMMETRIES
from unet_fiji_bridge.values.boxes import relative

FLAT = Architecture(widths=(4, 4, 4, 4))
DEEP = Architecture(widths=(3, 3, 3), z_strides=(1, 1, 2), flat_levels=1)


def test_folding_the_normalisation_changes_no_output():
    torch.manual_seed(0)
    network, images = Network(FLAT, 2, 3, "objects"), torch.randn(2, 2, 32, 48)
    for _ in range(20):
        network(3 * images + 1)
    folded = network.folded()
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    torch.testing.assert_close(folded(images), network.eval()(images))


@pytest.mark.parametrize(
    ("architecture", "shape"), [(FLAT, (16, 320)), (FLAT, (320, 16)), (DEEP, (64, 8, 8))]
)
def test_no_output_depends_on_anything_beyond_the_margin(architecture, shape):
    network = Network(architecture, 1, 1, "objects").folded().double()
    network.head.float()
    for parameter in network.parameters():
        parameter.fill_(0.05)  # All paths are then open, and none cancels another.
    axis = shape.index(max(shape))
    images = torch.ones(1, 1, *shape, dtype=torch.double, requires_grad=True)
    foreground, reaches = network(images).foreground, []
    for at in range(shape[axis] // 2, shape[axis] // 2 + network.tiling.step[axis]):
        (gradient,) = torch.autograd.grad(foreground.select(axis + 2, at).sum(), images, retain_graph=True)
        reaches.append(int((gradient.nonzero()[:, axis + 2] - at).abs().max()))
    assert (
        network.tiling.margin[axis] - 2 * network.tiling.step[axis]
        <= max(reaches)
        < network.tiling.margin[axis]
    )


def test_a_cell_is_two_by_two_pixels():
    assert cells_of(torch.arange(8).view(2, 4)).tolist() == [[[0, 1, 4, 5], [2, 3, 6, 7]]]


@pytest.mark.parametrize("shape", [(30, 36), (3, 30, 36)])
@pytest.mark.parametrize("symmetry", [*SYMMETRIES["mirror"], *SYMMETRIES["rotate"]])
def test_affinities_of_a_turned_image_turn_back_into_the_original_ones(symmetry, shape):
    ids = torch.randint(1, 4, (1, 1, *shape), generator=torch.manual_seed(0))
    turned = symmetry.apply(ids)
    restored = undo_symmetry(partners(turned, 0) == turned, symmetry)
    in_field = partners(ids, 0) > 0
    assert torch.equal(restored[in_field], (partners(ids, 0) == ids)[in_field])


@pytest.mark.parametrize("z_strides", [(), (1, 2, 2), (1, 1, 2)])
def test_a_part_has_the_outputs_of_the_whole_up_to_a_cell_beyond_what_is_kept(z_strides):
    network = Network(Architecture(widths=(4, 4, 4), z_strides=z_strides), 1, 1, "objects").folded()
    images = torch.randn(1, 1, *(16, 48, 48)[-network.dims :], generator=torch.manual_seed(0))
    kept = (slice(4, 8), slice(16, 24), slice(8, 40))[-network.dims :]
    needed = (slice(3, 9), slice(14, 26), slice(6, 42))[-network.dims :]
    part = network.part_for(kept, images.shape[2:])
    foreground = network(images, part).foreground[0, 0]
    assert foreground.numel() < images.numel() / 2
    torch.testing.assert_close(foreground[relative(needed, part)], network(images).foreground[0, 0][needed])
