import pytest

from tests.drawn import annotated, box
from unet_fiji_bridge.annotations.names import RoiName, parse_name
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.errors import InputError

IGNORE = RoiName(ignore=True)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        (None, RoiName()),
        ("", RoiName()),
        ("17", RoiName()),
        ("0012-0345", RoiName()),
        ("0003-0012-0345", RoiName()),
        ("0012-0345-1", RoiName()),
        ("cell", RoiName("cell")),
        ("Cell", RoiName("Cell")),
        ("my cell", RoiName("my cell")),
        ("cell #5", RoiName("cell", 5)),
        ("cell#5", RoiName("cell", 5)),
        ("cell#05", RoiName("cell", 5)),
        ("cell#0", RoiName("cell", 0)),
        ("cell#5-1", RoiName("cell", 5)),
        ("cell#5-123-456", RoiName("cell", 5)),
        ("cell#", RoiName("cell")),
        ("cell#a", RoiName("cell")),
        ("cell#-3", RoiName("cell")),
        ("#5", RoiName("", 5)),
        ("organelle-1", RoiName("organelle")),
        ("organelle-1#2", RoiName("organelle-1", 2)),
        ("0001-cell#2", RoiName("cell", 2)),
        ("ignore", IGNORE),
        ("IGNORE", IGNORE),
        ("ignore#2", IGNORE),
        ("ignore-2", IGNORE),
        ("0001-ignore", IGNORE),
        ("ignored", RoiName("ignored")),
        ("Background", RoiName("Background")),
        ("_cell", RoiName("_cell")),
        ("4-cell", RoiName("4-cell")),
        ("noyau e\u0301clate\u0301#1", RoiName("noyau éclaté", 1)),
    ],
)
def test_meaning_of_a_name(name, meaning):
    assert parse_name(name) == meaning


@pytest.mark.parametrize("name", ["#", "cell#1#2"])
def test_a_malformed_name_is_refused_with_file_and_roi(tmp_path, name):
    with pytest.raises(InputError, match=rf"a\.tif, ROI 2 \({name}\).*cell#5"):
        read_example(annotated(tmp_path / "a.tif", [box("cell"), box(name)]))


@pytest.mark.parametrize(
    ("names", "note"),
    [
        (["cell", "Cell"], "capitals count"),
        (["cell#a"], "cell#a has no number"),
        (["cell#"], "cell# has no number"),
        (["ignored"], "name its ROI exactly ignore"),
        (["Background"], "background already"),
    ],
)
def test_a_likely_slip_is_mentioned(tmp_path, capsys, names, note):
    read_example(annotated(tmp_path / "a.tif", [box(name) for name in names]))
    assert note in capsys.readouterr().out
