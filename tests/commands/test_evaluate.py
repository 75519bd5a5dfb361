import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.drawn import annotated, box, dots, picture, squares
from unet_fiji_bridge import InputError, evaluate, segment, train
from unet_fiji_bridge.annotations.sources import open_image, read_example
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.synthetic import nuclei


def counts(evaluation):
    return {name: scores.detection for name, scores in evaluation.by_image}


def result_of(path):
    """What a perfect model would find in an annotated file."""
    example = read_example(path)
    return Result(example.image, objects_of(example.labels), example.labels.class_names, example.labels.dims)


@pytest.fixture
def truth(tmp_path):
    annotated(tmp_path / "truth/a.tif", [box("cell")])
    annotated(tmp_path / "truth/b.tif", [box("cell"), box("cell", x=20)])
    return tmp_path / "truth"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_model_is_scored_as_its_saved_results_are(nuclei_model, tmp_path):
    image, labels = nuclei(np.random.default_rng(99))
    picture(tmp_path / "set/images/a.png", image)
    picture(tmp_path / "set/labels/a.png", labels.astype(np.uint16))
    evaluation = evaluate(tmp_path / "set", model=nuclei_model, html=tmp_path / "report.html")
    result = segment(tmp_path / "set", tmp_path / "out", model=nuclei_model)
    hits, false, missed = evaluation.overall.segmentation[0.5]
    assert (hits + missed, hits + false) == (labels.max(), len(result[0].objects))
    assert hits > 0.7 * labels.max()
    assert evaluate(tmp_path / "set", against=tmp_path / "out").overall == evaluation.overall
    assert evaluate(tmp_path / "set", against=result).overall == evaluation.overall
    assert "Training" in Page(tmp_path / "report.html").text

    drawn = Result(result[0].image, objects_of(read_example((image, labels)).labels), ("nucleus",), 2)
    assert evaluate((image, drawn.rois), model=nuclei_model).overall == evaluation.overall


def test_a_wound_model_is_judged_by_pixels_whichever_side_is_outlined(tmp_path):
    rng = np.random.default_rng(0)
    wound = np.zeros((120, 160), np.uint8)
    wound[:, 60:120] = 1
    image = (120 + rng.normal(0, np.where(wound, 1, 25))).clip(0, 255).astype(np.uint8)
    model = train((image, wound), method="multicellseg", drawn="wound")
    evaluation = evaluate((image, 1 - wound), model=model, drawn="cells", html=tmp_path / "report.html")
    assert evaluation.overall == evaluate((image, wound), model=model).overall
    content = json.loads(evaluation.as_json())
    assert content["pixels"]["f1"] == pytest.approx(content["diagnosis"]["f_measure_background"], abs=0.01)
    assert content["pixels"]["f1"] > 0.9
    assert "segmentation" not in content
    assert str(evaluation.diagnosis) in repr(evaluation)
    assert str(evaluation.diagnosis) in Page(tmp_path / "report.html").text


def test_the_command_pairs_by_name_and_says_what_has_no_partner(truth, tmp_path, capsys):
    annotated(tmp_path / "other/B.tif", [box("nucleus")])
    annotated(tmp_path / "other/c.tif", [box("nucleus")])
    scores = tmp_path / "new/scores.json"
    assert main(["evaluate", str(truth), "--against", str(tmp_path / "other"), "--json", str(scores)]) == 0
    content = json.loads(scores.read_text())
    assert content["left_out"] == ["a.tif", "c.tif"]
    assert [image["name"] for image in content["images"]] == ["b.tif"]
    rates = {"ap": 0.5, "precision": 1, "recall": 0.5, "f1": 2 / 3}
    expected = {"true_positives": 1, "false_positives": 0, "false_negatives": 1, **rates}
    assert content["segmentation"]["0.5"] == content["classes"]["cell"]["detection"] == expected
    said = capsys.readouterr().out
    assert "no partner in --against: a.tif" in said
    assert "no partner in the annotations: c.tif" in said


def test_folders_of_objects_and_of_points_that_we_wrote_are_valid(truth, tmp_path):
    for stem in "ab":
        result = result_of(truth / "a.tif")
        result.save(tmp_path / "objects", stem, roi_set=True)
        Detections.at_centroids(result).save(tmp_path / "points", stem)
    for folder in ("objects", "points"):
        assert counts(evaluate(truth, against=tmp_path / folder)) == {"a.tif": (1, 0, 0), "b.tif": (1, 0, 1)}


def test_a_frame_in_which_nothing_was_found_counts_as_missed(tmp_path, capsys):
    path = annotated(tmp_path / "a.tif", [box(position=1), box(position=2)], "TYX", (2,))
    result = result_of(path)
    replace(result, objects=result.objects[:1]).save(tmp_path / "out", "a")
    assert evaluate(path, against=tmp_path / "out").overall.detection == (1, 0, 1)
    labels = replace(result, objects=result.objects[:1]).labels
    assert evaluate(path, against=labels, empty_planes="ignore").overall.detection == (1, 0, 1)
    assert "are left out" not in capsys.readouterr().out

    by_hand = annotated(tmp_path / "other.tif", [box(position=1)], "TYX", (2,))
    assert evaluate(path, against=by_hand).overall.detection == (1, 0, 0)
    assert "are left out" in capsys.readouterr().out


def test_images_of_one_name_find_their_own_results(tmp_path):
    paths = [annotated(tmp_path / day / "a.tif", [box(x=x)]) for day, x in (("mon", 2), ("tue", 20))]
    for path in paths:
        result_of(path).save(tmp_path / "out", f"{path.parent.name}_a")
    assert evaluate(paths[::-1], against=tmp_path / "out").overall.detection == (2, 0, 0)


def test_label_images_alone_are_valid(truth, tmp_path):
    picture(tmp_path / "masks/b_mask.png", read_example(truth / "b.tif").labels.instances[0, 0].astype("u1"))
    picture(tmp_path / "masks/a.png", squares())
    assert counts(evaluate(truth, against=tmp_path / "masks")) == {"a.tif": (0, 0, 1), "b.tif": (2, 0, 0)}
    assert counts(evaluate(truth / "a.tif", against=tmp_path / "masks/b_mask.png")) == {"a.tif": (1, 1, 0)}


def test_the_raw_image_is_not_taken_for_labels(tmp_path):
    raw = picture(tmp_path / "a.png", squares(10, 20))
    with pytest.raises(InputError, match="is the image itself"):
        evaluate((raw, squares(1, 2)), against=raw)


def test_classes_without_a_name_in_common_need_to_be_dropped():
    true, found = (squares(), [box("a"), box("b", x=20)]), [box("cell"), box("cell", x=20)]
    with pytest.raises(InputError, match="have a, b, but the second set has cell"):
        evaluate(true, against=found)
    assert evaluate(true, against=found, labels_are="instances").overall.detection == (2, 0, 0)


def test_both_sets_are_colocalized_unless_one_has_the_joint_class():
    true = (squares(), [dots("a", (4, 4), (20, 4)), dots("b", (6, 4))])
    for found in ([dots("b", (5, 5)), dots("a", (5, 4))], [dots("c", (5, 4))]):
        by_class = evaluate(true, against=found, colocalize="a,b,c,3").by_class
        assert (by_class["a"].detection, by_class["c"].detection) == ((0, 0, 1), (1, 0, 0))


def test_nothing_to_judge_is_null_in_the_json():
    content = json.loads(evaluate((squares(), squares()), against=squares()).as_json(), parse_constant=str)
    assert content["seg"] is content["images"][0]["detection"]["f1"] is None


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    names = ("<script>x</script>", "$\\frac$", "細胞")
    image = replace(open_image(squares()), name='"><i>&amp;.tif')
    rois = [box(name, x=6 * at) for at, name in enumerate(names)]
    evaluate((image, rois), against=rois, html=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "i", "link"}
    assert all(name in page.text for name in (*names, image.name))
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": None}, "either a model"),
        ({"model": "model.h5"}, "either a model"),
        ({"against": "missing"}, "no file or folder missing"),
        ({"against": "other"}, "No image has a partner"),
        ({"against": "stack"}, "same image"),
        ({"against": [squares()]}, "2 annotated images and 1"),
        ({"min_size": 3}, "--min-size is for --model"),
        ({"match_distance": 0}, "above 0"),
    ],
)
def test_a_wrong_request_is_explained_and_writes_nothing(truth, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    annotated(tmp_path / "other/z.tif", [box()])
    annotated(tmp_path / "stack/a.tif", [box(position=1)], "ZYX", (2,))
    with pytest.raises(InputError, match=message):
        evaluate(truth, **{"against": truth, "json": "scores.json", **options})
    assert not (tmp_path / "scores.json").exists()


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"json": "truth/a.tif"}, "is no report"),
        ({"html": "truth"}, "is no report"),
        ({"html": "truth/a.tif/report.html"}, "Cannot write"),
        ({"json": "report", "html": "report"}, "file of its own"),
    ],
)
def test_outputs_are_checked_before_the_model_is_even_opened(truth, tmp_path, outputs, message):
    with pytest.raises(InputError, match=message):
        evaluate(truth, model="missing.h5", **{kind: tmp_path / name for kind, name in outputs.items()})


def test_help_needs_no_numpy_and_a_second_set_no_torch(truth):
    script = """if True:
        import sys
        from unet_fiji_bridge.cli import main
        assert main(["evaluate", "--help"]) == 0 and "numpy" not in sys.modules
        assert main(["evaluate", sys.argv[1], "--against", sys.argv[1]]) == 0 and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, truth], check=True)
