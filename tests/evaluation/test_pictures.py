import base64
import io
import re

import numpy as np
import PIL.Image
import pytest

from tests.drawn import annotated, box, dots, squares
from unet_fiji_bridge import evaluate
from unet_fiji_bridge.evaluation.pictures import BLUE, GREEN, LONGEST_SIDE_PX, MOST_PICTURES, RED


@pytest.fixture
def pictures(tmp_path):
    """The report's pictures of images, by caption."""

    def of(data, against, **options):
        evaluate(data, against=against, html=tmp_path / "report.html", **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        return {
            caption: np.array(PIL.Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"))
            for png, caption in re.findall(r'<figure><img src="[^,]+,([^"]+)" alt="([^"]+)"', page)
        }

    return of


def column_of(picture, colour, width=30):
    """The mean x of the colour in the image's pixels, or None."""
    columns = (picture == colour).all(axis=2).nonzero()[1]
    return round((columns.mean() + 0.5) * width / picture.shape[1] - 0.5) if len(columns) else None


def square(x, **fields):
    return box(x=x - 1, width=3, **fields)


@pytest.mark.parametrize("mark", [square, lambda x: dots(None, (x, 3), (x, 14))], ids=["objects", "points"])
def test_right_is_green_false_is_blue_missed_is_red_and_ignored_is_none(pictures, mark):
    true = [mark(3), mark(18), box("ignore", x=24, y=0, width=6, height=20)]
    (picture,) = pictures((squares(), true), [mark(3), mark(10), mark(27)]).values()
    assert [column_of(picture, colour) for colour in (GREEN, BLUE, RED)] == [3, 10, 18]


def test_a_sparse_stack_shows_an_annotated_slice(pictures, tmp_path):
    path = annotated(tmp_path / "a.tif", [square(5, name="a#1", position=z) for z in (1, 6)], "ZYX", (6,))
    found = np.zeros((6, 20, 30), int)
    found[:, 10:15, 20:25] = 1
    ((caption, picture),) = pictures(path, found, empty_planes="ignore").items()
    assert caption == "a.tif, slice 6"
    assert [column_of(picture, colour) for colour in (GREEN, BLUE, RED)] == [None, 22, 5]


def test_a_big_set_shows_only_its_worst_images(pictures):
    counts = np.random.default_rng(0).permutation(MOST_PICTURES + 3).tolist()
    shown = pictures([(squares(), squares(*range(1, n + 1))) for n in counts], [squares()] * len(counts))
    assert list(shown) == [f"array {counts.index(n) + 1}" for n in range(MOST_PICTURES + 2, 2, -1)]


def test_a_large_image_shows_the_part_with_the_errors(pictures):
    image = np.zeros((40, 5000), np.uint8)
    ((caption, picture),) = pictures((image, [square(9), square(4900)]), [square(9)]).items()
    assert (caption, picture.shape[1]) == ("array 1, x 3976 to 4999", LONGEST_SIDE_PX)
    assert column_of(picture, RED, LONGEST_SIDE_PX) == 4900 - 3976
