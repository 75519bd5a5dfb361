import os
import signal
from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from unet_fiji_bridge.synthetic import nuclei

pytest_plugins = ["tests.real_imagej"]

# A shell starts background jobs with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

MAY_SKIP_IN_CI = {"gpu", "gateway"}


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and reference results, named by UNET_FIJI_DATA."""
    folder = os.environ.get("UNET_FIJI_DATA")
    if not folder:
        pytest.skip("needs the public data sets: set UNET_FIJI_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def nuclei_model(tmp_path_factory):
    """The file of a model that has learnt `synthetic.nuclei`, uncalibrated and with one unnamed class."""
    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("model") / "nuclei.h5"
    with bridge.reporting_to(bridge.Reporter()):
        bridge.train([nuclei(rng) for _ in range(5)], path, steps=200, device="cpu")
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI everything is installed, so a skip there would hide a test that never runs."""
    report = yield
    excused = MAY_SKIP_IN_CI & {marker.name for marker in item.iter_markers()}
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome = "failed"
        report.longrepr = f"This test may not skip in CI. {report.longrepr[-1]}"
    return report
