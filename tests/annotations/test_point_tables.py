import numpy as np
import pytest

from tests.drawn import annotated
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.errors import InputError

HALF_MICRON = {"unit": "um", "resolution": (2, 2)}


@pytest.fixture
def read(tmp_path):
    def read_table(text, axes="YX", planes=(), encoding="utf-8", **description):
        (tmp_path / "p.csv").write_bytes(text.encode(encoding))
        image = annotated(tmp_path / "a.tif", [], axes, planes, **description)
        return read_example(image, rois=tmp_path / "p.csv").labels

    return read_table


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n3.5,7\n10,2\n",
        "\ufeffX;Y\r\n3,5;7\r\n10;2\r\n;\r\n",
        'sep=,\nSpots of Monday\n\n"Y", "X"\n"7","3,5"\n\n2, 1E1',
        " \tArea\tX\tY\n1\t0\t3.5\t7\n2\t0\t10\t2\n",
        " ,Area,X,Y\n1,12,4,7.5\n2,9,10.5,2.5\n",
        "X (px),Y [pixels],note\n3.5,7,first\n10,2\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_points(read, text):
    assert read(text).points.positions_px.tolist() == [[0, 7, 3.5], [0, 2, 10]]


@pytest.mark.parametrize(
    "text", ["x_px,y_px,x_um,y_um\n4,6,9,9", "X (µm),Y (µm)\n2,3", "x_nm;y_nm\n2\xa0000,0;3 000"]
)
def test_units_in_the_headings_are_converted(read, text):
    assert read(text, **HALF_MICRON).points.positions_px.tolist() == [[0, 6, 4]]


@pytest.mark.parametrize("origin", [{"xorigin": 3}, {"inverty": True}, {"inverty": True, "yorigin": 5}])
def test_imagejs_own_measurement_of_points_comes_back(ij, tmp_path, origin):
    path = annotated(tmp_path / "a.tif", [], "TZCYX", (2, 3, 2), unit="nm", resolution=(0.01, 0.01), **origin)
    image, table = ij.IJ.openImage(str(path)), ij.measure.ResultsTable()
    for (t, z), (x, y) in [((1, 3), (4.5, 7.0)), ((2, 1), (20.0, 11.25))]:
        image.setPosition(2, z, t)
        image.setRoi(ij.gui.PointRoi(x, y))
        ij.plugin.filter.Analyzer(image, ij.measure.Measurements.AREA, table).measure()
    table.save(str(tmp_path / "Results.csv"))
    points = read_example(path, rois=tmp_path / "Results.csv").labels.points
    assert points.frames.tolist() == [0, 1]
    np.testing.assert_allclose(points.positions_px, [[2, 7, 4.5], [0, 11.25, 20]])


def on_a_wide_image(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    return read_example((np.zeros((20, 2000)), tmp_path / "p.csv")).labels.points.positions_px[:, 2].tolist()


@pytest.mark.parametrize(
    ("text", "xs"),
    [
        ('x,y\n"1,024",3\n7.5,3', [1024, 7.5]),
        ('x,y\n"1,024.50",3', [1024.5]),
        ("x;y\n1.024;3\n7,5;3", [1024, 7.5]),
        ("x;y\n1.024,5;3", [1024.5]),
        ("x;y\n1\u2019024.5;3", [1024.5]),
        ("x;y\n1,024;3\n12,500;3", [1.024, 12.5]),
        ("x,y\n1.024,3", [1.024]),
    ],
)
def test_the_whole_table_tells_thousands_from_decimals(tmp_path, text, xs):
    assert on_a_wide_image(tmp_path, text) == xs


@pytest.mark.parametrize("text", ['x,y\n5,3\n"1,024",3', "x;y\n5;3\n1.024;3", "x\ty\n5\t3\n1,024\t3"])
def test_a_number_that_could_be_either_is_not_guessed(tmp_path, text):
    with pytest.raises(InputError, match=r"line 3: the point could be at x 1\.?024, y 3 or at x 1\.?024"):
        on_a_wide_image(tmp_path, text)


def test_the_micro_sign_of_excels_plain_csv_is_understood(read):
    labels = read("X (µm);Y (µm)\n2,5;3", encoding="cp1252", **HALF_MICRON)
    assert labels.points.positions_px.tolist() == [[0, 6, 5]]


def test_slice_is_the_frame_of_a_time_series(read):
    labels = read("X,Y,Slice\n1,1,3", "TYX", (3,))
    assert labels.points.frames.tolist() == [2]
    assert labels.ignore.all(axis=(1, 2, 3)).tolist() == [True, True, False]


def test_classes_come_from_a_class_or_counter_column(read):
    assert read("x,y,class\n1,1,é\n2,2,'+ve\n9,9,Ignore").class_names == ("é", "+ve")
    assert read("x,y,Counter\n1,1,0\n2,2,1").class_names == ("Counter 0", "Counter 1")


def test_a_table_without_rows_says_that_there_are_no_points(read):
    labels = read("x,y\n")
    assert (len(labels.points), labels.ignore.any()) == (0, False)


@pytest.mark.parametrize(
    ("text", "image", "message"),
    [
        ("1,2\n3,4", {}, "no heading row"),
        ("x,y\n1,2", {"encoding": "utf-16"}, r"CSV \(UTF-8\)"),
        ("x,y,class\n1,2,é", {"encoding": "cp1252"}, r"line 2.*CSV \(UTF-8\)"),
        ("x,y\n1,2\n3,n/a", {}, r"p\.csv, line 3: y is 'n/a'"),
        ("x,y\n1,5,2,5", {}, "line 2 has more cells"),
        ('x,y\n1.5,2.5\n"1,024",3', {}, r"line 3.*x 1024 px.*outside"),
        ("x;y\n1.5;2.5\n1,25;3", {}, "line 3: x is '1,25', which has another decimal mark"),
        ("x,y\n1,200", {}, r"line 2.*outside a\.tif"),
        ("x,y,x\n1,2,3", {}, "several columns named x"),
        ("x,y\n1,2", HALF_MICRON, "pixels or in µm"),
        ("x_um,y_um\n1,2", {}, "--pixel-size"),
        ("x,y\n1,2", {"axes": "ZYX", "planes": (3,)}, "needs a column 'slice'"),
        ("x,y,slice\n1,2,0", {"axes": "ZYX", "planes": (3,)}, "count from 1"),
    ],
)
def test_an_ambiguous_or_broken_table_names_the_cause(read, text, image, message):
    with pytest.raises(InputError, match=message):
        read(text, **image)


def test_a_column_that_states_its_unit_beats_a_bare_one(read):
    text = " ,X,Y,X(µm),Y(µm)\n1,4,6,2,3"
    assert read(text, **HALF_MICRON).points.positions_px.tolist() == [[0, 6, 4]]
    assert read(text).points.positions_px.tolist() == [[0, 6, 4]]


def test_a_results_table_that_grew_over_several_images_is_refused(read):
    text = " ,Label,X,Y\n1,a.tif:0007-0003,3,7\n2,{},10,2\n"
    assert len(read(text.format("a.tif:0002-0010")).points) == 2
    with pytest.raises(InputError, match=r"points of a\.tif, b\.tif"):
        read(text.format("b.tif"))
