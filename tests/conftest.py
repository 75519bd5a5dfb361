import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.real_imagej"]

MAY_SKIP_IN_CI = {"gpu", "gateway"}


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and reference results, named by UNET_FIJI_DATA."""
    folder = os.environ.get("UNET_FIJI_DATA")
    if not folder:
        pytest.skip("needs the public data sets: set UNET_FIJI_DATA to their folder")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI everything is installed, so a skip there would hide a test that never runs."""
    report = yield
    excused = MAY_SKIP_IN_CI & {marker.name for marker in item.iter_markers()}
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome = "failed"
        report.longrepr = f"This test may not skip in CI. {report.longrepr[-1]}"
    return report
