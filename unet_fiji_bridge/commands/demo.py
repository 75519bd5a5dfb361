"""The whole job on made-up images, with no data and no network needed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.commands.evaluate import evaluate
from unet_fiji_bridge.commands.segment import segment_each
from unet_fiji_bridge.commands.train import train
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.picture import draw_labels, montage, save_picture
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.synthetic import nuclei

_TRAINING_IMAGES = 10
_NOTE = "unet-fiji-demo.txt"
_NOTE_TEXT = """\
annotated/   made-up images with their ROIs, as you would save them from Fiji
model.h5     the network that was trained on them, with its curves beside it
new.tif      another made-up image, which the training did not see
results/     its label image, overlay and table
demo.png     new.tif, and the outlines that the network found in it
"""


def demo(output: PathLike = "demo", *, minutes: float = 0.75) -> Result:
    """Write annotated TIFFs into the folder `output`, train on them, segment a new image and draw it."""
    folder = Path(output)
    if not (folder / _NOTE).exists() and any(
        (folder / line.split()[0]).exists() for line in _NOTE_TEXT.splitlines()
    ):
        raise InputError(f"{folder} holds files that the demo would replace. Give it a new folder with -o.")
    with replacing(folder / _NOTE) as partial:
        partial.write_text(_NOTE_TEXT, encoding="utf-8")

    rng = np.random.default_rng(0)
    annotated = [
        folder / "annotated" / f"nuclei-{number:02}.tif" for number in range(1, _TRAINING_IMAGES + 1)
    ]
    for path in (*annotated, folder / "new.tif"):
        _write_annotated(path, rng)

    model = train(annotated, folder / "model.h5", minutes=minutes)
    (result,) = segment_each(folder / "new.tif", folder / "results", model=model)
    evaluate(folder / "new.tif", model=model)
    halves = [draw_labels(result.image, labels, zoom=2) for labels in (None, result.to_labels())]
    save_picture(folder / "demo.png", montage(halves, columns=2))
    say(f"Look at {folder / 'demo.png'}, or open {folder / 'results' / 'new.overlay.tif'} in Fiji.")
    return result


def _write_annotated(path: Path, rng: np.random.Generator) -> None:
    example = read_example(nuclei(rng), pixel_size=0.5)
    rois = Result(example.image, objects_of(example.labels), ("nucleus",), 2).rois
    with replacing(path) as partial:
        write_tiff(partial, example.image, [replace(roi, properties={}) for roi in rois])
