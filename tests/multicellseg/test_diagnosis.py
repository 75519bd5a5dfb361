import csv
import json

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from tests import assays
from unet_fiji_bridge.multicellseg.diagnosis import diagnose, f_measures_of, roc_of


def test_f_measure_reproduces_the_published_scores(public_data):
    folder = public_data / "bbbc019-sn15"
    rows = list(csv.DictReader((folder / "reference" / "scores.csv").read_text().splitlines()))
    assert len(rows) == 9
    for row in rows:
        cells, found = (
            np.array(Image.open(part / f"{row['name']}.png")) > 0
            for part in (folder / "masks", folder / "reference" / row["method"])
        )
        published = float(row["f_measure_cells"]), float(row["f_measure_background"])
        assert f_measures_of(~found, ~cells, cells) == pytest.approx(published, abs=5e-5)


def test_roc_counts_pixels_with_background_as_positive():
    rng = np.random.default_rng(0)
    confidences, background = rng.integers(-5, 5, 50).astype(np.float32), rng.integers(0, 11, 50)
    pixels = np.arange(10) < background[:, np.newaxis]
    expected = roc_auc_score(pixels.ravel(), confidences.repeat(10))
    assert roc_of(confidences, background, 10 - background).area == pytest.approx(expected)


def test_roc_of_a_worked_example():
    rates = roc_of(np.float32([1, -1]), np.array([3, 1]), np.array([0, 4])).true_positive_rates
    assert rates[[0, 100, 200]] == pytest.approx([0.75, 0.875, 1])


@pytest.mark.parametrize("drawn", ["wound", "cells"])
def test_every_stage_is_scored(drawn):
    diagnosis = diagnose(assays.model(drawn), assays.examples(drawn, [assays.strip(70, 30)]))
    scores = diagnosis.as_dict()
    assert scores["f_measure_cells"] > scores["f_measure_background"] > 0.95
    assert scores["stages"]["gradient"]["roc_area"] > 0.95
    assert len(str(diagnosis).splitlines()) == 1 + 5 + 3
    assert len(diagnosis.figure().axes[0].lines) == 6


def test_a_field_without_wound_has_no_roc():
    diagnosis = diagnose(assays.model("cells"), assays.examples("cells", [assays.strip(0)]))
    scores = json.loads(json.dumps(diagnosis.as_dict(), allow_nan=False))
    assert scores["f_measure_cells"] == 1
    assert scores["f_measure_background"] is scores["stages"]["combined"]["roc_area"] is None
