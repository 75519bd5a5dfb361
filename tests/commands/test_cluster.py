import os
import signal
from contextlib import suppress

import numpy as np
import psutil
import pytest
import tifffile
from distributed import Client, LocalCluster

import unet_fiji_bridge as bridge
from tests.large import EXACT, FORMAT_1, assert_same_labels, shrink_limits
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.commands import models
from unet_fiji_bridge.commands.crews import crew_for
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.inference import Inference

IMAGE, _ = nuclei(np.random.default_rng(1), (801, 911), 500)
MODEL = FORMAT_1 / "objects.h5"


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        # Dask sets variables for its workers in our own environment.
        for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            patch.setenv(name, "1")
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            client.run(shrink_limits)
            yield client


@pytest.fixture
def nothing_is_predicted_here(monkeypatch):
    """The expected results come first, from this process and the whole image."""

    def from_now_on():
        shrink_limits(monkeypatch)
        monkeypatch.delattr(Inference, "outputs")

    return from_now_on


def test_files_are_shared_and_each_worker_loads_the_model_once(
    client, nothing_is_predicted_here, tmp_path, capsys
):
    for index in range(8):
        tifffile.imwrite(tmp_path / f"{index}.tif", IMAGE[index * 80 :][:150, :150])
    tifffile.imwrite(tmp_path / "8.tif", IMAGE, compression="zlib")
    expected = bridge.segment(tmp_path, model=MODEL, **EXACT)
    (tmp_path / "3b.tif").write_text("not an image")
    nothing_is_predicted_here()

    def loads():
        return sum(models._predictor.cache_info()[:2])

    before = client.run(loads)
    words = f"--scheduler {client.scheduler.address} --precision float32 --device cpu".split()
    assert main(["segment", str(tmp_path), "-o", str(tmp_path / "out"), "-m", str(MODEL), *words]) == 1
    assert [count - before[worker] for worker, count in client.run(loads).items()] == [1, 1]
    said = capsys.readouterr()
    assert "on 2 Dask workers" in said.out
    assert f"7.tif: {len(expected[7].objects)} objects" in said.out
    assert "1 of 10 images were skipped" in said.err
    for index, result in enumerate(expected):
        assert_same_labels(tifffile.imread(tmp_path / f"out/{index}.labels.tif"), result.labels)
    assert {path.suffix for path in (tmp_path / "out").glob(".*")} == {".receipt"}


def test_arrays_and_points_come_back_from_a_client(client, nothing_is_predicted_here):
    images = [IMAGE[:150, :150], IMAGE[:500, :500]]
    objects = bridge.segment(images, model=MODEL, probabilities=True, **EXACT)
    points = bridge.detect(images, model=FORMAT_1 / "points.h5", **EXACT)
    nothing_is_predicted_here()
    found = bridge.segment(images, model=MODEL, probabilities=True, scheduler=client, **EXACT)
    for result, expected in zip(found, objects, strict=True):
        assert_same_labels(result.labels, expected.labels)
        np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=1e-4)
    found = bridge.detect(images, model=FORMAT_1 / "points.h5", scheduler=client, **EXACT)
    for result, expected in zip(found, points, strict=True):
        np.testing.assert_allclose(result.points.positions_px, expected.points.positions_px, atol=0.01)


def test_a_device_that_the_workers_lack_stops_the_batch_once(client, capsys):
    with pytest.raises(bridge.InputError, match=r"^On the worker .* no device 'cuda:99'"):
        bridge.segment([IMAGE[:64, :64]] * 3, model=MODEL, scheduler=client, device="cuda:99")
    assert "Skipped" not in capsys.readouterr().out


def test_workers_that_do_not_see_the_folder_do_no_work(client, tmp_path):
    with (
        crew_for(models.Recipe.of(MODEL, {}, False), {"scheduler": client}) as crew,
        crew.sharing(tmp_path) as sharing,
    ):
        assert list(sharing.map(abs, [-1, -2])) == [1, 2]
        next(tmp_path.iterdir()).unlink()
        with pytest.raises(bridge.InputError, match="a disk that all the workers share"):
            list(sharing.map(abs, [-1]))


def test_a_worker_that_is_killed_midway_changes_nothing(client, nothing_is_predicted_here, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, tile=(128, 128), compression="zlib")
    expected = bridge.segment(tmp_path / "a.tif", model=MODEL, **EXACT)
    nothing_is_predicted_here()

    def count_tiles_and_let_one_die(folder):
        outputs = Inference.outputs

        def dying(*arguments):
            if (own := folder / f"worked-{os.getpid()}").exists():
                with suppress(FileExistsError):
                    (folder / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            own.touch()
            return outputs(*arguments)

        Inference.outputs = dying

    processes = client.run(os.getpid).values()
    client.run(count_tiles_and_let_one_die, tmp_path)
    bridge.segment(tmp_path / "a.tif", tmp_path / "out", model=MODEL, scheduler=client, **EXACT)
    assert all((tmp_path / f"worked-{process}").exists() for process in processes)
    assert sorted(map(psutil.pid_exists, processes)) == [False, True]
    assert_same_labels(tifffile.imread(tmp_path / "out/a.labels.tif"), expected.labels)


def test_several_devices_get_a_worker_each(nothing_is_predicted_here, capsys):
    images = [IMAGE[:150, :150], IMAGE[-150:, -150:]]
    expected = bridge.segment(images, model=MODEL, **EXACT)
    nothing_is_predicted_here()
    found = bridge.segment(images, model=MODEL, device="cpu,cpu", precision="float32")
    assert "on 2 Dask workers" in capsys.readouterr().out
    for result, whole in zip(found, expected, strict=True):
        assert_same_labels(result.labels, whole.labels)
