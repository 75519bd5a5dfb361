"""The options of `blobs`, apart from the command so that `--help` need not load numpy."""

from typing import Literal, TypedDict

from unet_fiji_bridge.annotations.options import AnnotationOptions, documented_with


class PaperOptions(TypedDict, total=False):
    """How the paper's method prepares images and weighs pixels.

    Args:
        element_size: The model's pixel size in µm, instead of the stored one: 0.5, or z,y,x.
        normalization: none, min-max (0 to 1), standard (mean 0, deviation 1) or unit-norm (of channels).
        antialias: Smooth the image before shrinking it. Existing weights were trained without this.
        background_weight: The weight of background far from any object, where foreground has 1.
        balance_sigma_px: How far from an object the weight is still raised. 0 turns that off.
        border_weight: The extra weight in the narrowest gap between two objects.
        border_sigma_px: How wide a gap still gets extra weight. 0 turns the extra weight off.
        ridge_width_px: The gap that is cut between touching objects of one class. 0 cuts none.
    """

    element_size: str | float | None
    normalization: Literal["none", "min-max", "standard", "unit-norm"] | None
    antialias: bool | None
    background_weight: float | None
    balance_sigma_px: float | None
    border_weight: float | None
    border_sigma_px: float | None
    ridge_width_px: int | None


@documented_with(PaperOptions, AnnotationOptions)
class BlobOptions(PaperOptions, AnnotationOptions, total=False):
    """How to make the arrays.

    Args:
        classes: Class names in the order of their labels, such as nucleus,vesicle.
        disk_radius: The radius of the disk that a point becomes, in pixels.
        ignore_radius: Background this close to a point is ignored. Twice the disk radius if not given.
    """

    classes: str | None
    disk_radius: float | None
    ignore_radius: float | None
