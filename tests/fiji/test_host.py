"""The menu commands with `host`, from a real ImageJ to a real OpenSSH server."""

import pytest

from tests.fiji import driver
from tests.fiji.driver import begin, column, is_training, macro, opening, overlay, overlay_in, run, until
from tests.remote.server import serving
from unet_fiji_bridge import fiji
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.fiji.jobs import jobs_in
from unet_fiji_bridge.job_folders import jobs_folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("ssh")) as running:
        yield running


def worker_has_let_go():
    return any(
        "goes+on" in path.read_text()
        for job in jobs_in(jobs_folder())
        for path in job.folder.glob("[0-9]*.event")
    )


def test_the_dialog_records_the_host_and_shows_its_results(
    server, imagej_folder, pictures, nuclei_model, tmp_path
):
    plain = pictures / "plain.tif"
    assert main(["segment", str(plain), "--model", str(nuclei_model), "-o", str(tmp_path)]) == 0
    with driver.driven("desktop", imagej_folder) as call:
        call(macro, opening(plain))
        line = call(driver.use_dialog, "UNet Segment", [nuclei_model, "", "", "gpu"], [0, 2])
        expected = call(overlay_in, tmp_path / "plain.overlay.tif")
        assert call(overlay, "plain.tif") == expected
        assert call(column, "area_px") == [str(len(pixels)) for *_, pixels in expected]
        assert "plain.labels.tif" in call(driver.titles)
        assert "MB to gpu" in call(driver.log)
        value, messages = call(macro, line.replace("host=gpu", "host=unknown-key"))
    assert value == "[aborted]"
    assert "host key of unknown-key" in messages[0]
    assert not server.jobs()


def test_a_script_trains_on_a_live_image(server, ij, pictures):
    model = fiji.train(ij.IJ.openImage(str(pictures / "annotated/a.tif")), steps=1, host="gpu")
    assert model.class_names == ("nucleus",)
    assert not server.jobs()


def test_a_training_outlives_fiji_and_escape_stops_it(server, imagej_folder, pictures, tmp_path):
    options = f"output=[{tmp_path / 'm.h5'}] host=gpu"
    with driver.driven("desktop", imagej_folder) as call:
        call(begin, opening(pictures / "annotated/a.tif") + run("UNet Train", f"{options} steps=1000000"))
        until(lambda: call(is_training))
    until(worker_has_let_go)
    assert server.runners()

    with driver.driven("desktop", imagej_folder) as call:
        call(begin, run("UNet Train", f"{options} resume"))
        until(lambda: call(is_training))
        call(driver.press_escape)
        until(lambda: not server.jobs())
    assert (tmp_path / "m.checkpoint.h5").exists()
