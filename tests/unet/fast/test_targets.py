import numpy as np
import pytest
import torch

from unet_fiji_bridge.unet.fast.affinities import offsets_of
from unet_fiji_bridge.unet.fast.losses import object_loss
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.fast.sources import ObjectTable
from unet_fiji_bridge.unet.fast.targets import UNKNOWN, object_targets, point_targets
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.values.labels import Labels, Points

PLANE, VOLUME = Field(0, 0), Field(0, slice(None))


def labels_of(values, **others):
    """-1 is ignored."""
    values = np.array(values, np.int32)
    values = values.reshape(1, -1, *values.shape[-2:])
    return Labels(values.clip(0), np.array([0, 1, 1], np.int32), values < 0, **others)


@pytest.mark.parametrize(
    ("row", "height"),
    [
        ([0, 1, 1, 1, 2, 2, 2, 0], [0, 0.5, 1, 0.5, 0.5, 1, 0.5, 0]),
        ([0, 1, 1, 1, 1, -1, -1, 0], [0, 0.25, 0.5, 0.75, 1, 0, 0, 0]),
        ([1, 1, 1, 1, 0, 0, 0, 0], [1, 0.75, 0.5, 0.25, 0, 0, 0, 0]),
        ([1, 1, 1, 1, 1, 1, 1, 1], [1] * 8),
    ],
)
def test_height_falls_towards_true_edges_only(row, height):
    assert object_targets(labels_of([row]), PLANE, (1, 8), Scale()).maps[1, 0].tolist() == height


def test_the_one_annotated_slice_survives_shrinking_in_z():
    values = np.full((9, 4, 4), -1)
    values[3] = 1
    ids = object_targets(labels_of(values, dims=3), VOLUME, (3, 4, 4), Scale()).ids
    assert (ids != UNKNOWN).all(axis=(1, 2)).tolist() == [False, True, False]


def test_a_point_is_a_bump_with_an_unknown_ring():
    points = Points(np.zeros(1, np.int32), np.array([[0.0, 0, 10]]), np.ones(1, np.int32))
    targets = point_targets(
        labels_of(np.zeros((1, 21)), points=points), PLANE, (1, 21), Scale(point_radius_px=4), 6
    )
    assert targets.maps[0, 0, [10, 12, 14]] == pytest.approx([1, np.exp(-0.5), np.exp(-2)])
    assert np.flatnonzero(targets.ids == UNKNOWN).tolist() == [4, 5, 15, 16]


def test_nothing_is_learnt_from_ignored_pixels():
    values = np.zeros((16, 16))
    values[2:9, 2:12], values[:, 8:] = 1, -1
    targets = object_targets(labels_of(values), PLANE, (16, 16), Scale())
    shapes = [(1, 16, 16), (1, 8, 8), (len(offsets_of(2)), 8, 8), (2, 8, 8)]
    outputs = Outputs(*(torch.full((1, *shape), 0.3, requires_grad=True) for shape in shapes))
    table = ObjectTable(torch.tensor([0.0, 1, 1]), torch.tensor([0, 0, 2]))
    object_loss(
        outputs, torch.tensor(targets.maps)[None], torch.tensor(targets.ids)[None, None], table
    ).backward()
    for maps in outputs:
        known, ignored = maps.grad.chunk(2, dim=-1)
        assert known.any()
        assert not ignored.any()
    # The pair across the border of the ignored part is unknown too.
    assert not outputs.affinities.grad[0, offsets_of(2).index((0, 1)), :, 3].any()
