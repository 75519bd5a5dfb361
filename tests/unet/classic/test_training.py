from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import ndimage

from unet_fiji_bridge import InputError, Reporter, detect, reporting_to, save_model, segment, train
from unet_fiji_bridge.commands.export import export
from unet_fiji_bridge.commands.models import open_model
from unet_fiji_bridge.freiburg.caffemodel import read_weights, write_weights
from unet_fiji_bridge.freiburg.modeldef import read_modeldef
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Kind, Roi

DATA = Path(__file__).parents[2] / "data" / "freiburg"
SMALL = {
    "method": "classic",
    "levels": 1,
    "width": 6,
    "tile_size": 32,
    "learning_rate": 5e-3,
    "device": "cpu",
}
CENTRES = [(10, 12), (14, 36), (34, 10), (36, 30)]


def disks(seed=0):
    labels, (y, x) = np.zeros((48, 48), np.int32), np.mgrid[:48, :48]
    for value, (cy, cx) in enumerate(CENTRES, 1):
        labels[np.hypot(y - cy, x - cx) <= 5] = value
    noise = np.random.default_rng(seed).normal(0, 0.05, labels.shape)
    return (ndimage.gaussian_filter(1.0 * (labels > 0), 1) + noise).astype(np.float32), labels


def points(name, centres):
    return Roi(Kind.POINTS, np.float32(centres)[:, ::-1], name=name)


def box(name, y, x):
    return Roi(Kind.POLYGON, np.float32([(-4, -4), (4, -4), (4, 4), (-4, 4)]) + np.float32((x, y)), name=name)


@pytest.fixture(scope="module")
def model():
    return train(disks(), steps=150, **SMALL)


def test_a_trained_model_finds_the_objects_of_a_new_image(model):
    image, truth = disks(1)
    result = segment(image, model=model, probabilities=True)
    assert len(result.objects) == 4
    assert ((result.labels > 0) & (truth > 0)).sum() / ((result.labels > 0) | (truth > 0)).sum() > 0.8
    np.testing.assert_array_equal(result.probabilities[0, 0, 0] > 0.5, result.labels > 0)
    assert not segment(image, model=model, min_size=200).objects


def test_an_intersection_keeps_only_what_every_model_finds(model):
    bias = list(model.arrays)[-1]
    blind = replace(model, arrays={**model.arrays, bias: np.float32([1e3, 0])})
    eager = replace(model, arrays={**model.arrays, bias: np.float32([0, 1e4])})
    image = disks()[0]
    assert len(segment(image, model=[eager, model], combine="intersection").objects) == 4
    assert not segment(image, model=[eager, blind], combine="intersection").objects
    assert segment(image, model=[eager, blind]).labels.all()


def test_points_are_learnt_and_found():
    detector = train((disks()[0], [points("spot", CENTRES)]), steps=200, disk_radius=3, **SMALL)
    found = detect(disks(1)[0], model=detector).points.positions_px[:, 1:]
    np.testing.assert_allclose(found, CENTRES, atol=1.5)


def test_points_beside_outlines():
    example = disks()[0], [points("spot", CENTRES[:2]), box("cell", *CENTRES[3])]
    mixed = train(example, steps=1, optimizer="sgd", decay_every=1, **SMALL)
    assert (mixed.finds, set(mixed.class_names)) == ("objects", {"spot", "cell"})
    with pytest.raises(InputError, match="--method classic"):
        train(example, steps=1)


def test_a_stack_trains_from_a_definition_and_is_segmented_on_its_own_grid():
    stack = DATA / "rescaled3d.tif"
    trained = train(stack, network=DATA / "tiny3d.modeldef.h5", steps=2, tile_size="2,8,8", tilt=10)
    assert (trained.method, trained.dims, trained.voxel_size_um) == ("classic", 3, (1, 0.5, 0.5))
    result = segment(stack, model=trained, probabilities=True)
    assert result.probabilities.shape == (1, 2, *result.image.grid[1:])


def test_a_bare_prototxt_gets_the_papers_augmentation_and_the_right_classes(tmp_path):
    (tmp_path / "net.prototxt").write_text(
        "layer { name: 'c' type: 'Convolution' bottom: 'data' top: 'out' convolution_param "
        "{ num_output: 7 kernel_size: 3 weight_filler { type: 'xavier' } } }"
    )
    trained = train(disks(), network=tmp_path / "net.prototxt", steps=2)
    assert [array.shape for array in trained.arrays.values()] == [(2, 1, 3, 3), (2,)]
    assert "CreateDeformation" in trained.settings["net_prototxt"]


def test_a_resumed_training_ends_as_an_unbroken_one(tmp_path):
    class Stopping(Reporter):
        @contextmanager
        def task(self, title):
            def progress(fraction, detail=""):
                if title == "Training" and fraction >= 0.5:
                    raise KeyboardInterrupt

            yield progress

    unbroken = train(disks(), steps=6, **SMALL)
    with pytest.raises(KeyboardInterrupt), reporting_to(Stopping()):
        train(disks(), tmp_path / "m.h5", steps=6, **SMALL)
    with pytest.raises(InputError, match="another --width"):
        train(disks(), tmp_path / "m.h5", resume=True, method="classic", width=8)
    resumed = train(disks(), tmp_path / "m.h5", resume=True, device="cpu")
    np.testing.assert_equal(resumed.arrays, unbroken.arrays)


def test_fine_tuning_matches_classes_by_name_and_keeps_old_channels(capsys):
    image = disks()[0]
    base = train((image, [box("a", 10, 12), box("b", 36, 30)]), steps=1, **SMALL)
    two_channels = Image(np.stack([image, -image])[None, :, None])
    rois = [box("b", 36, 30), box("c", 10, 12)]
    tuned = train((two_channels, rois), from_=base, steps=1, learning_rate=1e-12)
    old, new = list(base.arrays.values()), list(tuned.arrays.values())
    np.testing.assert_allclose(new[0], np.concatenate([old[0], 0 * old[0]], axis=1), atol=1e-9)
    kept = new[-2][[0, tuned.class_names.index("b") + 1]]
    np.testing.assert_allclose(kept, old[-2][[0, base.class_names.index("b") + 1]], atol=1e-9)
    assert "does not know c" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": "1,2,3"}, "--levels takes"),
        ({"levels": 30}, "--levels can be"),
        ({"width": 10**12}, "--width"),
        ({"tile_size": 99999}, "batches of"),
        ({"tilt": 10}, "--tilt is for 3D"),
        ({"momentum": 1}, "momenta below 1"),
        ({"network": DATA / "tiny2d.modeldef.h5"}, "has its own layers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(disks(), steps=1, **SMALL | options)


def test_an_exported_model_gives_the_same_objects(model, tmp_path):
    save_model(model, tmp_path / "m.h5")
    definition, weights = export(tmp_path / "m.h5", tmp_path / "out", format="freiburg")
    stored = read_modeldef(definition)
    assert (stored.downsample_factor, stored.pad_input_px, stored.pad_output_px) == (
        (2, 2),
        (4, 4),
        (-12, -12),
    )
    with h5py.File(definition) as file:
        assert file["model_prototxt"].dtype.kind == file["unet_param/classNames"].dtype.kind == "S"
    image = disks(2)[0]
    imported = segment(image, model=definition, weights=weights, min_size=0)
    np.testing.assert_array_equal(imported.labels, segment(image, model=model, min_size=0).labels)


class TestFreiburgModels:
    DEFINITION = DATA / "tiny2d.modeldef.h5"

    @pytest.fixture
    def weights(self, public_data):
        return public_data / "freiburg/caffe-reference/tiny2d.caffemodel.h5"

    def test_probabilities_are_caffes(self, weights):
        options = {"model": self.DEFINITION, "weights": weights, "precision": "float32"}
        result = segment(DATA / "touching2d.tif", probabilities=True, **options)
        with h5py.File(weights.with_name("tiny2d.scores.h5")) as file:
            background, foreground = file["84x100"][0]
        expected = 1 / (1 + np.exp(background - foreground))
        np.testing.assert_allclose(result.probabilities[0, 0, 0], expected, atol=1e-4)
        assert len(detect(DATA / "touching2d.tif", **options).points) == ndimage.label(expected > 0.5)[1]

    def test_fine_tuning_starts_from_the_weights(self, weights):
        options = {"from_": self.DEFINITION, "weights": weights, "tile_size": 12, "learning_rate": 1e-12}
        tuned = train(DATA / "rescaled2d.tif", steps=1, **options)
        assert tuned.voxel_size_um == (None, 0.5, 0.5)
        with h5py.File(weights) as file:
            np.testing.assert_allclose(
                next(iter(tuned.arrays.values())), file["data/conv_d0a-b/0"], atol=1e-9
            )

    def test_wrong_files_are_named(self, weights, tmp_path):
        some = dict(read_weights(weights))
        del some["conv_u1b-c"]
        write_weights(tmp_path / "some.h5", some)
        for model, given, message in [
            (self.DEFINITION, None, "with --weights"),
            (weights, self.DEFINITION, "holds only the weights"),
            (self.DEFINITION, self.DEFINITION, "holds no caffe weights"),
            (self.DEFINITION, tmp_path / "some.h5", "conv_u1b-c is missing"),
            (DATA / "tiny3d.modeldef.h5", weights, r"conv_d0a-b has weights of \(4, 1, 3, 3\)"),
        ]:
            with pytest.raises(InputError, match=message):
                open_model(model, given)


def test_a_few_annotated_slices_teach_a_whole_volume():
    z, y, x = np.mgrid[:14, :24, :24]
    truth = (np.sqrt((z - 7) ** 2 + (y - 12) ** 2 + (x - 11) ** 2) <= 5.5).astype(np.int32)
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    sparse = np.where(np.isin(z, (1, 4, 7, 11)), truth + 1, 0).astype(np.int32)
    options = SMALL | {"levels": "0,1,1", "width": 4, "tile_size": "4,16,16", "elastic_sigma_px": 0}
    trained = train((image, sparse), steps=150, axes="ZYX", mask_zero="ignore", **options)
    found = segment(image, model=trained, axes="ZYX").labels > 0
    # The annotated slices hold less than a third of the ball.
    assert (found & (truth > 0)).sum() / (found | (truth > 0)).sum() > 0.6
