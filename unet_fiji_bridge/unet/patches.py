"""Drawing warped training patches, as batches on the training device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.interpolate import BSpline
from scipy.spatial.transform import Rotation
from torch import Tensor

from unet_fiji_bridge.unet.tiling import Shape


class Source(NamedTuple):
    """One field on the model's grid, ready to be cut from."""

    smooth: Tensor
    """(C, [Z,] Y, X): the maps that may be interpolated."""
    discrete: Tensor
    """(C, [Z,] Y, X): the maps that may not."""
    centres_px: NDArray[np.float64]
    """(N, dims): where patches are wanted, each place as much as any other."""
    share: float
    """How often it is drawn, relative to the other sources."""


class Elastic(NamedTuple):
    """A smooth random displacement: a cubic B-spline with normally distributed coefficients. Per axis."""

    spacing_px: tuple[float, ...]
    sigma_px: tuple[float, ...]


@dataclass(frozen=True)
class Warp:
    """The random geometry of a patch. Turns and zooms are in the xy plane."""

    jitter_px: tuple[float, ...]
    """How far the patch's centre may lie from the place drawn, per axis."""
    rotation_deg: tuple[float, float] = (0, 360)
    upright_share: float = 0
    """Of patches that turn by a multiple of 90° instead, which keeps their pixels sharp."""
    mirror: bool | tuple[bool, ...] = True
    """For all axes, or for each."""
    log_zoom: float = 0
    log_stretch: float = 0
    """A further zoom, drawn for each axis alone."""
    log_z_stretch: float = 0
    sideways_share: float = 0
    """In 3D: of patches that are laid on their side, so that the slices run along z."""
    overhang: float = 0.5
    """The share of the patch's width that may lie outside the field."""
    tilt_deg: tuple[tuple[float, float], ...] = ()
    """In 3D: the ranges of further turns about y and about x."""
    z_spacing_px: float = 1
    """The distance between slices, so that a tilt does not shear."""
    elastic: Elastic | None = None
    outside: Literal["reflection", "zeros"] = "reflection"

    def matrix(self, dims: int, rng: np.random.Generator) -> NDArray[np.float64]:
        upright = rng.random() < self.upright_share
        angle = math.radians(90 * rng.integers(4) if upright else rng.uniform(*self.rotation_deg))
        zoom = np.exp(rng.uniform(-1, 1) * self.log_zoom + rng.uniform(-1, 1, 2) * self.log_stretch)
        matrix = np.eye(dims)
        matrix[-2:, -2:] = zoom * [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        if self.log_z_stretch:
            matrix[0, 0] = math.exp(rng.uniform(-1, 1) * self.log_z_stretch)
        if self.sideways_share and rng.random() < self.sideways_share:
            swapped = [1, 0, 2] if rng.random() < 0.5 else [2, 1, 0]
            spacing = np.array([self.z_spacing_px, 1, 1])
            matrix = matrix[:, swapped] * spacing / spacing[swapped]
        if self.tilt_deg:
            # The axes are z, y, x here, so what scipy calls z is our x.
            tilt = Rotation.from_euler("yz", [rng.uniform(*span) for span in self.tilt_deg], degrees=True)
            spacing = np.array([self.z_spacing_px, 1, 1])
            matrix = (tilt.as_matrix() * spacing / spacing[:, None]) @ matrix
        return (
            matrix * np.where(self.mirror, 2 * rng.integers(2, size=dims) - 1, 1) if self.mirror else matrix
        )


class Patches:
    def __init__(self, sources: Sequence[Source], shape: Shape, warp: Warp) -> None:
        self._sources, self._shape, self._warp = sources, np.array(shape), warp
        shares = np.array([source.share for source in sources])
        self._chances = shares / shares.sum()
        self._device = sources[0].smooth.device
        axes = [torch.arange(length, device=self._device) - (length - 1) / 2 for length in shape]
        self._offsets = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The smooth and the discrete maps of `count` patches."""
        sources = [self._sources[index] for index in rng.choice(len(self._sources), count, p=self._chances)]
        placements = np.array([self._placement(source, rng) for source in sources], np.float32)
        affine = self._on_device(placements)
        offsets = self._offsets.flatten(0, -2)
        if self._warp.elastic:
            offsets = offsets + self._displacements(self._warp.elastic, count, rng)
        grids = offsets @ affine[:, :-1] + affine[:, -1:]
        grids = grids.view(count, *self._offsets.shape)
        return (
            _sample([source.smooth for source in sources], grids, "bilinear", self._warp.outside),
            _sample([source.discrete for source in sources], grids, "nearest", self._warp.outside),
        )

    def _on_device(self, values: NDArray[np.float32]) -> Tensor:
        """CUDA takes its own copy at once, so the next batch is drawn while it still works on the last."""
        return torch.from_numpy(values).to(self._device, non_blocking=self._device.type == "cuda")

    def _displacements(self, elastic: Elastic, count: int, rng: np.random.Generator) -> Tensor:
        """(count, pixels, dims)"""
        axes = zip(self._shape.tolist(), elastic.spacing_px, strict=True)
        bases = [_spline_basis(*axis, self._device) for axis in axes]
        knots = rng.normal(0, elastic.sigma_px, (count, *(basis.shape[1] for basis in bases), len(bases)))
        field = self._on_device(knots.astype(np.float32))
        for axis, basis in enumerate(bases, 1):
            field = torch.tensordot(basis, field, ([1], [axis])).movedim(0, axis)
        return field.flatten(1, -2)

    def _placement(self, source: Source, rng: np.random.Generator) -> NDArray[np.float64]:
        """A matrix and, in the last row, a shift that take patch offsets to `grid_sample`'s coordinates."""
        size = np.array(source.smooth.shape[1:])
        centre = (
            source.centres_px[rng.integers(len(source.centres_px))]
            + rng.uniform(-1, 1, len(size)) * self._warp.jitter_px
        )
        inset = np.minimum(self._shape * (0.5 - self._warp.overhang), size / 2)
        corner = np.round(np.clip(centre, inset - 0.5, size - 0.5 - inset) - (self._shape - 1) / 2)
        # With a whole-numbered corner, patch slices fall on the field's own and are never blended.
        centre = corner + (self._shape - 1) / 2
        placement = np.vstack([self._warp.matrix(len(size), rng).T, centre + 0.5 - size / 2]) * (2 / size)
        return np.asarray(placement[:, ::-1])


@cache
def _spline_basis(length: int, spacing_px: float, device: torch.device) -> Tensor:
    """(pixels, coefficients)"""
    knots = np.arange(-3.0, length // spacing_px + 5)
    basis = BSpline.design_matrix(np.arange(length) / spacing_px, knots, 3).toarray()
    return torch.from_numpy(basis).float().to(device)


def _sample(fields: Sequence[Tensor], grids: Tensor, mode: str, outside: str) -> Tensor:
    return torch.cat(
        [
            F.grid_sample(field[None], grid[None], mode, outside, align_corners=False)
            for field, grid in zip(fields, grids, strict=True)
        ]
    )
