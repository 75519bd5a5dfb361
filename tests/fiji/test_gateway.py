"""Under a real pyimagej gateway. The functions that are no tests run in its process."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.fiji import driver
from tests.fiji.driver import macro, opening, overlay_in, run, shapes
from unet_fiji_bridge import fiji
from unet_fiji_bridge.errors import InputError

pytestmark = pytest.mark.gateway


@pytest.fixture(scope="module")
def call(fiji_folder):
    with driver.driven("gateway", fiji_folder) as call:
        yield call


def opened(path, form):
    ij = driver.gateway
    imp = ij.IJ.openImage(str(path))
    if form == "Dataset":
        return ij.convert().convert(imp, driver.JClass("net.imagej.Dataset"))
    return ij.py.from_java(imp) if form == "xarray" else imp


def segmented(path, form, model):
    labels, overlay, table = fiji.segment(opened(path, form), model=model, channel=2)
    own = labels.getCalibration()
    steps = (float(own.pixelWidth), float(own.pixelDepth), float(own.frameInterval))
    return shapes(overlay.toArray()), int(table.size()), list(map(int, labels.getDimensions())), steps


@pytest.mark.parametrize("form", ["ImagePlus", "Dataset", "xarray"])
def test_each_form_of_image_keeps_axes_and_calibration(call, pictures, nuclei_model, tmp_path, form):
    bridge.segment(pictures / "series.tif", tmp_path, model=nuclei_model, channel=2)
    expected = call(overlay_in, tmp_path / "series.overlay.tif")
    found = call(segmented, pictures / "series.tif", form, nuclei_model)
    assert found == (expected, len(expected), [128, 96, 1, 3, 2], (0.5, 2, 60))


def trained_classes(path, form):
    return fiji.train(opened(path, form), steps=1).class_names


@pytest.mark.parametrize("form", ["Dataset", "xarray"])
def test_each_form_of_image_keeps_its_rois(call, pictures, form):
    assert call(trained_classes, pictures / "annotated" / "a.tif", form) == ("nucleus",)


def commanded(paths, **options):
    images = [opened(path, "ImagePlus") for path in paths]
    for imp in (*images, images[0]):
        imp.setOverlay(None)
        fiji.run_command("UNet Segment", imp, **options)
    return [shapes(imp.getOverlay().toArray()) for imp in images], driver.column("id")


def test_a_command_works_on_the_image_that_it_is_given(call, pictures, nuclei_model, tmp_path):
    paths = sorted((pictures / "annotated").iterdir())
    bridge.segment(paths, tmp_path, model=nuclei_model)
    expected = [call(overlay_in, tmp_path / f"{path.stem}.overlay.tif") for path in paths]
    overlays, ids = call(partial(commanded, paths, model=nuclei_model, results=True, labels=False))
    assert overlays == expected
    assert len(ids) == len(expected[0])


def test_a_failing_command_raises_and_stops_a_macro(call, pictures, nuclei_model):
    with pytest.raises(InputError, match="no ROI Manager"):
        call(partial(commanded, [pictures / "plain.tif"], model=nuclei_model, roi_manager=True))
    failing = opening(pictures / "plain.tif") + run("UNet Segment", "model=absent.h5")
    assert call(macro, failing + 'return "went on";') == ("[aborted]", [])


def test_the_folder_example(call, fiji_folder, pictures, nuclei_model, tmp_path):
    call(driver.reset)
    example = (fiji_folder / "plugins/U-Net Bridge/examples/segment-a-folder.ijm").read_text()
    call(macro, example, f"{nuclei_model}|{pictures / 'annotated'}|{tmp_path}")
    bridge.segment(pictures / "annotated", tmp_path / "cli", model=nuclei_model)
    for name in ("a.overlay.tif", "b.overlay.tif"):
        assert call(overlay_in, tmp_path / name) == call(overlay_in, tmp_path / "cli" / name)


def test_the_headless_example(fiji_folder, pictures, tmp_path):
    script = Path(__file__).parents[2] / "examples" / "pyimagej_headless.py"
    arguments = [fiji_folder, pictures / "annotated", pictures / "plain.tif", tmp_path, "2"]
    subprocess.run([sys.executable, script, *arguments], check=True, timeout=driver.PATIENCE_S)
    assert {"model.h5", "overlay.tif", "labels.tif", "objects.csv"} <= {
        path.name for path in tmp_path.iterdir()
    }


def test_a_macro_trains_on_the_open_images_and_segments_a_plain_stack(call, pictures, nuclei_model, tmp_path):
    call(driver.reset)
    model, stack = tmp_path / "my model.h5", tmp_path / "stack.tif"
    tifffile.imwrite(
        stack, tifffile.imread(pictures / "series.tif")[0, :, 1], imagej=True, metadata={"axes": "ZYX"}
    )
    segment = run("UNet Segment", f"model=[{model}]")
    code = opening(*sorted((pictures / "annotated").iterdir()), stack)
    code += run("UNet Train", f"output=[{model}] from=[{nuclei_model}] steps=2") + segment + segment
    assert call(macro, code + "return getTitle();") == ("stack.tif", [])
    bridge.segment(stack, tmp_path, model=model)
    assert call(driver.overlay, "stack.tif") == call(overlay_in, tmp_path / "stack.overlay.tif")
    assert call(driver.titles) == ["a.tif", "b.tif", "stack.tif"]
