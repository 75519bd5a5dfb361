import contextlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from tests.drawn import annotated, box, picture
from unet_fiji_bridge.annotations.sources import open_image, read_example
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej import tiff_reading
from unet_fiji_bridge.imagej.images import read_image

PIXELS = np.random.default_rng(0).integers(100, size=(2, 3, 9, 20, 30), dtype=np.uint8)
"""T, C, Z, Y, X"""
PLANE, STACK, RGB = PIXELS[0, 0, 0], PIXELS[0, 0], np.moveaxis(PIXELS[0, :, 0], 0, -1)


@pytest.fixture
def written(tmp_path):
    def write(pixels, **how):
        tifffile.imwrite(tmp_path / "a.tif", pixels, **how)
        return tmp_path / "a.tif"

    return write


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "u4", "i4", "f4", "f8"])
@pytest.mark.parametrize(
    "how", [{}, {"compression": "lzw"}, {"compression": "zlib", "tile": (16, 16)}, {"bigtiff": True}]
)
def test_every_pixel_type_and_layout_keeps_its_values(written, dtype, how):
    pixels = (PLANE.astype(int) - (50 if "u" not in dtype else 0)).astype(dtype)
    assert np.array_equal(read_image(written(pixels, **how)).pixels[0, 0, 0], pixels)


@pytest.mark.parametrize(("axes", "how"), [("TZCYX", "imagej"), ("CTZYX", "ome"), ("ZTCYX", "shaped")])
def test_named_axes_come_in_one_order(written, axes, how):
    pixels = PIXELS.transpose(["TCZYX".index(axis) for axis in axes])
    path = written(pixels, photometric="minisblack", metadata={"axes": axes}, **{how: True})
    assert np.array_equal(read_image(path).pixels, PIXELS)


def test_a_plain_stack_is_slices_as_in_imagej_and_says_so(written, capsys):
    path = written(STACK, metadata=None)
    assert read_image(path).grid == (1, 9, 20, 30)
    assert "--axes" in capsys.readouterr().out
    assert read_image(path, "tyx").grid == (9, 1, 20, 30)


def test_a_stack_written_plane_by_plane_is_read_whole(written):
    for plane in STACK:
        path = written(plane, append=True)
    assert np.array_equal(read_image(path).pixels[0, 0], STACK)


@pytest.mark.parametrize("pixels", [STACK[:2], STACK[:3], PIXELS[:, 0]])
@pytest.mark.filterwarnings("ignore:.*stored as RGB:DeprecationWarning")
def test_ambiguous_axes_ask_instead_of_guessing(written, pixels):
    for source in (written(pixels), pixels):
        with pytest.raises(InputError, match=r"does not say which axes.*--axes"):
            open_image(source)


def test_several_series_are_not_cut_down_to_the_first(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(PLANE)
        writer.write(PLANE)
    with pytest.raises(InputError, match="2 separate images"):
        read_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.PNG", "a.bmp"])
@pytest.mark.parametrize("alpha", [[], [np.full_like(PLANE, 255)]])
def test_rgb_is_three_channels_without_alpha(tmp_path, name, alpha):
    image = read_image(picture(tmp_path / name, np.dstack([RGB, *alpha])))
    assert np.array_equal(image.pixels, PIXELS[:1, :, :1])


def test_the_fourth_channel_of_a_saved_array_is_not_taken_for_alpha(written):
    assert read_image(written(np.dstack([RGB, PLANE]))).channels == 4


@pytest.mark.parametrize("pixels", [PLANE, RGB])
def test_png_keeps_sixteen_bits(tmp_path, pixels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels) * np.uint16(601)))
    assert np.array_equal(read_image(tmp_path / "a.png").pixels[0, 0, 0], PLANE * np.uint16(601))


def test_jpeg_is_read(tmp_path):
    assert (read_image(picture(tmp_path / "a.JPEG", np.full((20, 30), 77, np.uint8))).pixels == 77).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_the_palette_of_a_colour_picture_is_applied(tmp_path, suffix):
    indexed = PIL.Image.fromarray(RGB).quantize(16)
    indexed.save(tmp_path / f"a.{suffix}")
    pixels = read_image(tmp_path / f"a.{suffix}").pixels
    assert np.array_equal(np.moveaxis(pixels[0, :, 0], 0, -1), indexed.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("lut", ["fire", "green", "inverted"])
def test_a_lookup_table_from_imagej_leaves_the_intensities(ij, tmp_path, suffix, lut):
    image = ij.IJ.openImage(str(picture(tmp_path / "in.tif", PLANE)))
    if lut == "inverted":
        image.getProcessor().invertLut()
    else:
        image.getProcessor().setColorModel(ij.plugin.LutLoader.getLut(lut))
    saver = ij.io.FileSaver(image)
    (saver.saveAsPng if suffix == "png" else saver.saveAsTiff)(str(tmp_path / f"a.{suffix}"))
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}").pixels, PIXELS[:1, :1, :1])


def test_a_big_file_with_one_directory_is_mapped_whole(written, monkeypatch):
    monkeypatch.setattr(tiff_reading, "MAPPED_FROM_BYTES", 1000)
    stack = STACK * np.uint16(601)
    image = read_image(written(stack, imagej=True, truncate=True, byteorder=">", metadata={"axes": "ZYX"}))
    assert isinstance(image.pixels, np.memmap)
    assert np.array_equal(image.pixels[0, 0], stack)


@pytest.mark.parametrize("how", [{"imagej": True}, {"metadata": None}, {"compression": "zlib"}])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_file_cut_short_is_refused_and_not_read_in_part(written, how, kept, caplog):
    path = written(STACK, **how)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.tif is damaged"):
        read_image(path)
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "message"), [("a.png", "damaged"), ("a.tif", "damaged"), ("a.czi", "save it as TIFF")]
)
def test_what_is_no_image_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("not an image")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_image(tmp_path / name)


def test_random_damage_gives_labels_or_a_message(tmp_path):
    rois = [box("cell#1", position=1), box("cell#1", position=2), box("ignore")]
    path = annotated(tmp_path / "a.tif", rois, "ZYX", (2,), unit="um", spacing=2, Info="note")
    whole, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    refused = 0
    for _ in range(400):
        damaged = whole.copy()
        damaged[random.integers(900, size=3)] = random.integers(256, size=3)
        path.write_bytes(damaged)
        refused += 1
        with contextlib.suppress(InputError):
            read_example(path)
            refused -= 1
    assert 0 < refused < 400


def test_the_alpha_of_a_grey_tiff_is_no_channel(tmp_path):
    grey = np.arange(60, dtype=np.uint8).reshape(6, 10)
    PIL.Image.fromarray(grey).convert("LA").save(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").pixels, grey[None, None, None], strict=True)
