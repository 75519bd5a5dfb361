"""A field is what a network takes at once: one slice for a 2D model, one frame's volume for a 3D model."""

from typing import NamedTuple

from unet_fiji_bridge.values.boxes import Box
from unet_fiji_bridge.values.labels import Labels


class Field(NamedTuple):
    """Indexes a (T, Z, Y, X) array, and leaves an array with the model's dimensions."""

    frame: int
    z: int | slice

    @property
    def first_slice(self) -> int:
        return self.z if isinstance(self.z, int) else 0

    def on_grid(self, box: Box) -> Box:
        """A box of the field as (T, Z, Y, X)."""
        plane = (slice(self.frame, self.frame + 1), slice(self.first_slice, self.first_slice + 1))
        return (*plane[: 4 - len(box)], *box)


def fields_of(grid: tuple[int, ...], dims: int) -> list[Field]:
    frames, slices, _, _ = grid
    parts: list[int | slice] = [slice(None)] if dims == 3 else list(range(slices))
    return [Field(frame, part) for frame in range(frames) for part in parts]


def annotated_fields(labels: Labels, dims: int) -> list[Field]:
    return [field for field in fields_of(labels.ignore.shape, dims) if not labels.ignore[field].all()]
