"""Mirrorings and quarter turns of the xy plane, for averaging predictions."""

from typing import NamedTuple

from torch import Tensor

from unet_fiji_bridge.values.jobs import Averaging


class Symmetry(NamedTuple):
    """Flip the axes `flipped` (-2 is y, -1 is x), then swap y and x if `swapped`."""

    flipped: tuple[int, ...] = ()
    swapped: bool = False

    def apply(self, maps: Tensor) -> Tensor:
        maps = maps.flip(self.flipped) if self.flipped else maps
        return maps.transpose(-1, -2) if self.swapped else maps

    def undo(self, maps: Tensor) -> Tensor:
        maps = maps.transpose(-1, -2) if self.swapped else maps
        return maps.flip(self.flipped) if self.flipped else maps

    def apply_to_offset(self, offset: tuple[int, ...]) -> tuple[int, ...]:
        *z, y, x = (-step if axis in self.flipped else step for axis, step in enumerate(offset, -len(offset)))
        return (*z, x, y) if self.swapped else (*z, y, x)


IDENTITY = Symmetry()
SYMMETRIES: dict[Averaging, tuple[Symmetry, ...]] = {
    "none": (IDENTITY,),
    "mirror": (IDENTITY, Symmetry((-1,)), Symmetry((-2,)), Symmetry((-2, -1))),
    "rotate": (IDENTITY, Symmetry((-1,), True), Symmetry((-2, -1)), Symmetry((-2,), True)),
}
