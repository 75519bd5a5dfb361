import sys
from pathlib import Path

import pytest

import unet_fiji_bridge as bridge
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.installation import installed_python
from unet_fiji_bridge.fiji.locations import find_fijis
from unet_fiji_bridge.job_folders import jobs_folder


@pytest.fixture
def fiji(tmp_path):
    (tmp_path / "Fiji" / "plugins").mkdir(parents=True)
    return tmp_path / "Fiji"


def test_each_command_is_a_file_that_imagej_takes_for_one(fiji):
    assert main(["install-fiji", str(fiji)]) == 0
    menu = fiji / "plugins" / "U-Net Bridge"
    names = ["Segment", "Detect", "Train", "Check_Annotations", "Evaluate", "Embed_Mask", "Extract_Mask"]
    assert {path.name for path in menu.rglob("*_*")} == {
        f"UNet_{name}.ijm" for name in (*names, "Wound_Area")
    }
    assert installed_python(menu) == Path(sys.executable)


def test_again_and_uninstall_remove_only_our_own_files(fiji):
    menu = bridge.install_fiji(fiji)
    (menu / "My_Macro.ijm").write_text("print(1);")
    (menu / "UNet_Segment.ijm").rename(menu / "UNet_Retired.ijm")
    bridge.install_fiji(fiji)
    assert (menu / "UNet_Segment.ijm").exists()
    assert not (menu / "UNet_Retired.ijm").exists()
    bridge.install_fiji(fiji, uninstall=True)
    assert [path.name for path in menu.iterdir()] == ["My_Macro.ijm"]


def test_the_launcher_bundle_of_macos_means_the_folder_around_it(fiji):
    (fiji / "Fiji.app" / "Contents").mkdir(parents=True)
    assert bridge.install_fiji(fiji / "Fiji.app").parent == fiji / "plugins"


def test_another_folder_is_refused(fiji):
    with pytest.raises(InputError, match="not Fiji's or ImageJ's folder"):
        bridge.install_fiji(fiji.parent)
    with pytest.raises(InputError, match="no folder"):
        bridge.install_fiji(fiji / "typo")


def test_the_usual_places_are_searched_and_several_need_a_choice(monkeypatch):
    monkeypatch.delenv("FIJI_HOME", raising=False)
    places = [Path.home() / "Desktop" / "Fiji.app", Path.home() / ".imagej"]
    for place in places:
        (place / "plugins").mkdir(parents=True)
    assert {place.resolve() for place in places} <= set(find_fijis())
    with pytest.raises(InputError, match="several"):
        bridge.install_fiji()


def test_doctor_names_the_fix_for_each_state_of_fiji(fiji):
    def state():
        findings = {finding.subject: finding for finding in bridge.doctor(fiji)}
        assert {"Version", "Device", "Fiji", "Java", "Worker"} <= findings.keys()
        return findings["Fiji"]

    assert "install-fiji" in state().fix
    menu = bridge.install_fiji(fiji)
    assert not state().fix
    (menu / "UNet_Train.ijm").unlink()
    assert "another version" in state().fact
    for path in menu.glob("*.ijm"):
        path.write_text(path.read_text().replace('PYTHON = "', 'PYTHON = "gone'))
    assert "is gone" in state().fact


@pytest.mark.skipif(sys.platform == "win32", reason="Windows protects the whole profile")
def test_a_jobs_folder_that_others_can_reach_is_refused():
    folder = jobs_folder()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    try:
        with pytest.raises(InputError, match="Other users"):
            jobs_folder()
    finally:
        folder.chmod(0o700)
