"""The one TIFF that a converting command writes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting, replacing
from unet_fiji_bridge.imagej.images import TIFF_SUFFIXES, read_rois_in
from unet_fiji_bridge.imagej.roi_records import encode_roi
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.roi import Roi


@contextmanager
def tiff_output(output: PathLike, inputs: Iterable[PathLike], overlay: Iterable[Roi] = ()) -> Iterator[Path]:
    """`overlay` is what the new file will have."""
    output = Path(output)
    refuse_overwriting([output], inputs)
    if output.suffix.lower() not in TIFF_SUFFIXES:
        raise InputError(f"The output is a TIFF, so {output} needs a name that ends in .tif.")
    if output.is_file() and output.stat().st_size:
        _refuse_losing_rois(output, overlay)
    with replacing(output) as partial:
        yield partial
    say(f"Wrote {output}")


def _refuse_losing_rois(path: Path, overlay: Iterable[Roi]) -> None:
    drawn = {encode_roi(roi) for roi in read_rois_in(path).overlay if marks.MASK not in roi.properties}
    if drawn and drawn - set(map(encode_roi, overlay)):
        raise InputError(f"{path} has ROIs that would be lost. Choose another output, or delete that file.")
