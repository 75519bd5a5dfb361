"""Objects as ImageJ ROIs: traced along pixel edges, named, positioned and coloured by class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unet_fiji_bridge.annotations.marks import result_mark
from unet_fiji_bridge.imagej.stacks import position_fields
from unet_fiji_bridge.imagej.trace import trace_all
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.roi import Roi

# Yellow is what ImageJ users expect. The rest stay apart on dark images and for colour-blind eyes.
_COLOURS = (0xFFFF00, 0x00E5FF, 0xFF4FD8, 0xFF8C00, 0x5CFF8A, 0x7A8CFF, 0xFF4040, 0xFFFFFF)


def class_colour(class_index: int) -> int:
    """0xRRGGBB for a class counted from 1."""
    return _COLOURS[(class_index - 1) % len(_COLOURS)]


def outline(objects: Sequence[FoundObject], names: Sequence[str], image: Image, dims: int) -> Iterator[Roi]:
    """One ROI for each slice of each object."""
    sections = [
        (name, found, z, plane)
        for name, found in zip(names, objects, strict=True)
        for z, plane in enumerate(found.mask, found.corner_px[0])
        if plane.any()
    ]
    traced = trace_all([plane for *_, plane in sections], [found.corner_px[1:] for _, found, *_ in sections])
    for roi, (name, found, z, plane) in zip(traced, sections, strict=True):
        yield replace(
            roi,
            name=name,
            stroke_color=0xFF000000 | class_colour(found.class_index),
            properties=result_mark(name, dims, (found.frame, z, *found.corner_px[1:]), plane),
            **position_fields(found.frame, z, image),  # type: ignore[arg-type]
        )
