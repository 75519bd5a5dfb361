import numpy as np
import pytest
import torch
from scipy.cluster import hierarchy
from skimage import draw

from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast import objects as objects_module
from unet_fiji_bridge.unet.fast.affinities import offsets_of, partners
from unet_fiji_bridge.unet.fast.cells import cell_grid, cells_of
from unet_fiji_bridge.unet.fast.fragments import Contacts, Fragments
from unet_fiji_bridge.unet.fast.merging import merge
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.objects import ObjectMaps
from unet_fiji_bridge.unet.fast.peaks import find_peaks
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.fast.targets import object_targets
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.tiling import Tiling, coarsened


def perfect_outputs(labels, model_shape):
    """What a network without any error would answer."""
    example = read_example((labels, labels), labels_are="instances", empty_planes="background")
    targets = object_targets(
        example.labels, Field(0, 0 if labels.ndim == 2 else slice(None)), model_shape, Scale()
    )
    foreground, height = torch.tensor(targets.maps)[:, None, None]
    ids = cells_of(torch.tensor(targets.ids)[None, None]).amax(dim=-1)
    return Outputs(
        20 * foreground - 10, cells_of(height).mean(dim=-1), 20.0 * (partners(ids, 0) == ids) - 10, ids * 0.0
    )


def tiles_of(outputs, shape, max_voxels):
    cell = (1, 2, 2)[-len(shape) :]
    for tile in Tiling(cell, cell).tiles(shape, max_voxels):
        foreground = outputs.foreground[:, :, *tile.window]
        yield tile, Outputs(foreground, *(maps[:, :, *coarsened(tile.window, cell)] for maps in outputs[1:]))


def decoded(outputs, shape, max_voxels=10**9):
    model_shape = outputs.foreground.shape[2:]
    maps = ObjectMaps.collect(tiles_of(outputs, model_shape, max_voxels), model_shape, 1)
    objects = maps.objects(0.5, Field(0, 0), (1, *(1, *shape)[-3:]))
    return objects.in_reading_order(objects.extents.sizes_px > 0).painted().reshape(shape)


def assert_same_objects(found, labels, min_iou):
    assert len(np.unique(found)) == len(np.unique(labels))
    for value in np.unique(labels)[1:]:
        true = labels == value
        partner = found == np.bincount(found[true]).argmax()
        assert (true & partner).sum() / (true | partner).sum() >= min_iou


def awkward_shapes():
    """A ring with a disk in it, two worms side by side, and one that another crosses."""
    labels = np.zeros((120, 160), np.int32)
    labels[draw.disk((35, 35), 28)] = 1
    labels[draw.disk((35, 35), 14)] = 2
    labels[80:90, 4:150], labels[90:100, 10:156] = 3, 4
    labels[30:40, 76:156], labels[4:70, 110:118] = 5, 6
    return labels


@pytest.mark.parametrize("max_voxels", [10**9, 30**2])
def test_objects_need_not_be_round_nor_in_one_piece(max_voxels):
    labels = awkward_shapes()
    assert_same_objects(
        decoded(perfect_outputs(labels, labels.shape), labels.shape, max_voxels), labels, 0.85
    )


def test_objects_that_touch_nothing_come_back_pixel_for_pixel():
    labels = np.zeros((40, 60), np.int32)
    labels[draw.ellipse(15, 15, 7, 12, rotation=0.4)], labels[31:40, 41:60] = 1, 2
    np.testing.assert_array_equal(decoded(perfect_outputs(labels, labels.shape), labels.shape), labels)


def test_objects_found_at_a_third_of_the_size_come_back_on_the_image_grid():
    labels = awkward_shapes().repeat(3, axis=0).repeat(3, axis=1)
    assert_same_objects(decoded(perfect_outputs(labels, (120, 160)), labels.shape), labels, 0.85)


def test_objects_on_top_of_each_other_stay_apart_in_3d():
    labels = np.zeros((12, 24, 24), np.int32)
    labels[1:6, 4:20, 4:20], labels[6:11, 4:20, 4:20] = 1, 2
    np.testing.assert_array_equal(decoded(perfect_outputs(labels, labels.shape), labels.shape, 10**3), labels)


@pytest.mark.parametrize("seed", range(4))
def test_tile_borders_change_nothing_even_with_noisy_outputs(seed):
    _, labels = nuclei(np.random.default_rng(seed), (96, 128), 30)
    noise = torch.manual_seed(seed)
    sizes = (5, 0.1, 8, 0)
    clean = perfect_outputs(labels, labels.shape)
    outputs = Outputs(
        *(m + size * torch.randn(m.shape, generator=noise) for m, size in zip(clean, sizes, strict=True))
    )
    np.testing.assert_array_equal(decoded(outputs, labels.shape, 24**2), decoded(outputs, labels.shape))


def test_an_empty_field_has_no_objects():
    outputs = perfect_outputs(awkward_shapes(), (120, 160))
    assert not decoded(outputs._replace(foreground=outputs.foreground - 100), (120, 160), 50**2).any()


@pytest.mark.parametrize("seed", range(5))
def test_merging_is_average_linkage_as_scipy_has_it(seed):
    first, second = np.triu_indices(30, 1)
    affinities = np.random.default_rng(seed).random(len(first))
    contacts = Contacts(first + 1, second + 1, affinities, np.ones(len(first)))
    ours = merge(Fragments(np.arange(31), contacts), 0.6)[1:]
    theirs = hierarchy.fcluster(hierarchy.average(1 - affinities), 0.4, "distance")
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


@pytest.mark.parametrize("max_voxels", [10**9, 20**2])
def test_peaks_are_found_to_a_fraction_of_a_pixel(max_voxels):
    points = np.array([[10.3, 40.8], [16.0, 15.5], [33.6, 22.1]])
    y, x = np.mgrid[0.5:48:2, 0.5:64:2]
    bumps = [0.8 * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 18) for row, column in points]
    classes = torch.tensor(np.array([np.maximum(bumps[0], bumps[2]), bumps[1]])).float().logit(1e-9)[None]
    outputs = Outputs(torch.zeros(1, 0, 48, 64), classes[:, :0], classes[:, :0], classes)
    peaks = find_peaks(tiles_of(outputs, (48, 64), max_voxels), (48, 64), (48, 64), Scale())
    np.testing.assert_allclose(peaks.positions_px, points, atol=0.01)
    assert peaks.classes.tolist() == [1, 2, 1]


@pytest.mark.parametrize("shape", [(47, 63), (9, 31, 45)], ids=str)
def test_threads_and_the_blocks_within_a_tile_change_nothing_with_several_classes(monkeypatch, shape):
    noise, cells = torch.manual_seed(0), cell_grid(shape)
    sizes = (
        (1, (*cells[:-2], 2 * cells[-2], 2 * cells[-1])),
        (1, cells),
        (len(offsets_of(len(shape))), cells),
        (3, cells),
    )
    outputs = Outputs(*(3 * torch.randn(1, count, *size, generator=noise) - 1 for count, size in sizes))

    def decode(max_voxels):
        maps = ObjectMaps.collect(tiles_of(outputs, shape, max_voxels), shape, 3)
        found = maps.objects(0.5, Field(0, 0), (1, *(1, *shape)[-3:]))
        return found.in_reading_order(found.extents.sizes_px > 0), np.asarray(maps.probabilities(shape))

    expected, _ = decode(10**9)
    monkeypatch.setattr(objects_module, "_CELLS_CUT_AT_ONCE", 50)
    monkeypatch.setattr(objects_module, "_BLOCK_PIXELS", 300)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    found, probabilities = decode(2000)
    np.testing.assert_array_equal(found.painted(), expected.painted())
    assert found.classes.tolist() == expected.classes.tolist()
    assert set(found.classes) == {1, 2, 3}
    shares = outputs.classes[0].softmax(0).repeat_interleave(2, -1).repeat_interleave(2, -2)
    by_definition = (shares * outputs.foreground[0].sigmoid())[:, *map(slice, shape)]
    np.testing.assert_allclose(probabilities, by_definition, atol=1e-6)
