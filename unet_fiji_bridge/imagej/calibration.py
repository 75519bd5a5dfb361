"""Voxel size and frame interval, as TIFF, ImageJ and OME store them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from unet_fiji_bridge.imagej.units import means_uncalibrated, micrometres_per, seconds_per
from unet_fiji_bridge.values.image import Image, VoxelSize

DESCRIPTION_KEYS = ("unit", "yunit", "zunit", "spacing", "finterval", "tunit")

# Scanners and drawing programs write up to 1200 dots per inch, which says nothing about the specimen.
_FINEST_PRINT_UM = 25400 / 1250
_PRINT_UNITS_UM = (25400, 10000)


@dataclass(frozen=True)
class Calibration:
    """In the file's own units, so that it can be written back as it was."""

    sizes: tuple[float | None, float | None, float | None] = (None, None, None)
    """(z, y, x)"""
    units: tuple[str, str, str] = ("", "", "")
    interval: float | None = None
    time_unit: str = "sec"

    @classmethod
    def from_imagej(cls, description: Mapping[str, Any], per_unit_xy: tuple[float, float]) -> "Calibration":
        unit = str(description.get("unit", ""))
        x, y = (_positive(1 / count) if count else None for count in per_unit_xy)
        return cls(
            (_positive(description.get("spacing")), y, x),
            (str(description.get("zunit", unit)), str(description.get("yunit", unit)), unit),
            _positive(description.get("finterval")),
            str(description.get("tunit", "sec")),
        )

    @classmethod
    def from_ome(cls, pixels: Mapping[str, str]) -> "Calibration":
        """From the attributes of OME-XML's Pixels element."""
        z, y, x = (_positive(pixels.get(f"PhysicalSize{axis}")) for axis in "ZYX")
        z_unit, y_unit, x_unit = (pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX")
        interval = _positive(pixels.get("TimeIncrement"))
        return cls((z, y, x), (z_unit, y_unit, x_unit), interval, pixels.get("TimeIncrementUnit", "s"))

    @classmethod
    def of(cls, image: Image) -> "Calibration":
        """The file's own calibration, except where the image has since been given another."""
        stored = image.display.get("calibration", cls())
        space = stored if stored.voxel_size_um == image.voxel_size_um else None
        time = stored if stored.frame_interval_s == image.frame_interval_s else None
        return cls(
            *((space.sizes, space.units) if space else (image.voxel_size_um, ("micron",) * 3)),
            *((time.interval, time.time_unit) if time else (image.frame_interval_s, "sec")),
        )

    @property
    def unknown_unit(self) -> str | None:
        strange = (unit for unit in self.units if not micrometres_per(unit) and not means_uncalibrated(unit))
        return next(strange, None)

    @property
    def voxel_size_um(self) -> VoxelSize:
        factors = [micrometres_per(unit) for unit in self.units]
        z, y, x = (size * um if size and um else None for size, um in zip(self.sizes, factors, strict=True))
        if not x or not y or (factors[2] in _PRINT_UNITS_UM and x >= _FINEST_PRINT_UM):
            return None, None, None
        return z, y, x

    @property
    def frame_interval_s(self) -> float | None:
        seconds = seconds_per(self.time_unit)
        return self.interval * seconds if self.interval and seconds else None

    def to_imagej(self) -> tuple[dict[str, Any], tuple[float, float]]:
        """Entries for ImageJ's description, and pixels per unit in x and y."""
        z, y, x = self.sizes
        z_unit, y_unit, unit = self.units
        entries: dict[str, Any] = {"spacing": z, "finterval": self.interval}
        if x:
            entries |= {"unit": unit, "yunit": y_unit != unit and y_unit, "zunit": z_unit != unit and z_unit}
        if self.interval:
            entries["tunit"] = self.time_unit
        return {key: value for key, value in entries.items() if value}, (1 / (x or 1), 1 / (y or 1))


def _positive(value: Any) -> float | None:
    try:
        # Scripts that write ImageJ's description themselves may use their locale's decimal comma.
        size = abs(float(str(value).replace(",", ".")))
    except ValueError:
        return None
    return size if 0 < size < inf else None
