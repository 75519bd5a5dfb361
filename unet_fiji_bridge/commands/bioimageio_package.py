"""A U-Net as a bioimage.io package, which deepImageJ and ilastik run.

ilastik takes one input and one output, and its version of the format wants identifiers as channel names.
deepImageJ takes an axis's `scale` for a change of size, so the pixel size is stated only in words.
"""

import hashlib
import io
import json
import re
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bioimageio.spec import InvalidDescr, ValidationContext, load_description
from numpy.typing import NDArray

from unet_fiji_bridge import __version__
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.settings import settings_of
from unet_fiji_bridge.unet.portable.program import Program
from unet_fiji_bridge.unet.tiling import Shape
from unet_fiji_bridge.values.model import Model

# The library would write its own latest version, whose fields neither program reads yet.
_FORMAT_VERSION = "0.5.5"
_PIXELS_PER_NUCLEUS = 1500
_ADVICE = {
    ("fast", "objects"): "Each class's channel is its probability, and their sum is above 0.5 in an object. "
    "`height` rises from 0 at an object's edge to 1 at its deepest. To separate objects that touch, take "
    "the parts with a `height` above 0.5 as markers for a watershed of the inverted `height`.",
    ("fast", "points"): "Each class's channel has a bump at each point. "
    "The points are the local maxima above {confidence:g}.",
    ("classic", "objects"): "Each class's channel is its probability, and the rest to 1 is the background's. "
    "The network leaves gaps between objects that touch, so each connected part above 0.5 is one object.",
    ("classic", "points"): "Each class's channel is its probability, and the rest to 1 is the background's. "
    "The centre of each connected part above 0.5 is one point.",
}


def write_package(model: Model, path: Path) -> None:
    program: Program = import_module(f"unet_fiji_bridge.unet.portable.{model.method}").program_of(model)
    example = _made_up_image(model.channels, program.smallest)
    files = {
        "weights.pt": program.as_torchscript(),
        "README.md": _readme(model, program).encode(),
        "test_input.npy": _as_npy(example),
        "test_output.npy": _as_npy(program.run(example)),
    }
    # JSON is YAML too.
    files["rdf.yaml"] = json.dumps(_description(model, program, files), indent=2).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    # Its checks of files would also ask servers about names and links.
    with zipfile.ZipFile(path) as archive, ValidationContext(perform_io_checks=False, log_warnings=False):
        checked = load_description(archive)
    if isinstance(checked, InvalidDescr):
        raise InputError(f"{model.name} does not make a valid package: {checked.get_reason()}")


def _as_npy(array: NDArray[np.float32]) -> bytes:
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def _made_up_image(channels: int, shape: Shape) -> NDArray[np.float32]:
    """(1, C, [Z,] Y, X). A package is for passing on, so it holds none of the user's images."""
    rng, (height, width) = np.random.default_rng(0), shape[-2:]
    count = 1 + height * width // _PIXELS_PER_NUCLEUS
    planes = np.array([nuclei(rng, (height, width), count)[0] for _ in range(channels)], np.float32)
    if len(shape) == 3:
        planes = planes[:, None] * np.sin(np.linspace(0.2, np.pi - 0.2, shape[0]))[:, None, None]
    return np.asarray(planes[None] / planes.max(), np.float32)


def _description(model: Model, program: Program, files: dict[str, bytes]) -> dict[str, Any]:
    def file(name: str) -> dict[str, str]:
        return {"source": name, "sha256": hashlib.sha256(files[name]).hexdigest()}

    def axes(channel_names: list[str], in_space: list[dict[str, Any]]) -> list[dict[str, Any]]:
        named = [{"type": "space", "id": axis, **rest} for axis, rest in zip(space, in_space, strict=True)]
        return [
            {"type": "batch"},
            {"type": "channel", "id": "channel", "channel_names": channel_names},
            *named,
        ]

    space, weights = "zyx"[-model.dims :], file("weights.pt")
    sizes = [
        {"size": {"min": n, "step": step}} for n, step in zip(program.smallest, program.step, strict=True)
    ]
    halos = [
        {"size": {"tensor_id": "raw", "axis_id": axis}, "halo": halo}
        for axis, halo in zip(space, program.halo, strict=True)
    ]
    return {
        "type": "model",
        "format_version": _FORMAT_VERSION,
        "name": _title(model),
        "description": f"A {model.dims}D U-Net that finds {model.finds}. {_pixel_size(model)}",
        "documentation": "README.md",
        # deepImageJ tells models apart by this.
        "config": {"bioimageio": {"nickname": f"unet-fiji-{weights['sha256'][:12]}"}},
        "inputs": [
            {
                "id": "raw",
                "axes": axes([f"channel_{n + 1}" for n in range(model.channels)], sizes),
                "data": {"type": "float32"},
                "preprocessing": [program.scaling.described(space)] if program.scaling else [],
                "test_tensor": file("test_input.npy"),
            }
        ],
        "outputs": [
            {
                "id": "maps",
                "axes": axes(_output_names(model, program), halos),
                "data": {"type": "float32"},
                "test_tensor": file("test_output.npy"),
            }
        ],
        "weights": {"torchscript": {**weights, "pytorch_version": torch.__version__.split("+")[0]}},
    }


def _readme(model: Model, program: Program) -> str:
    settings = settings_of(model) if model.method == "fast" else None
    advice = _ADVICE[model.method, model.finds].format(confidence=settings and settings.thresholds.confidence)
    size = _pixel_size(model)
    if settings and settings.scale.diameter_px:
        diameter_px = settings.scale.diameter_px / settings.scale.zoom[2]
        size += f" A typical object should be {diameter_px:.0f} pixels across."
    channels = "\n".join(f"{n}. `{name}`" for n, name in enumerate(_output_names(model, program), 1))
    return f"""# {_title(model)}

Exported by unet-fiji-bridge {__version__}.

## Input

A {model.dims}D image with {model.channels} channel(s), as it was recorded. The package normalises it.
{size}

## Output

One image of the same size, with values from 0 to 1 in these channels:

{channels}

{advice}

Unlike `unet-fiji`, the package gives no labels or ROIs, and drops no small or doubtful finds.

## Validation

The test input is made up. It shows that the network runs, and not how well it does on real images.
"""


def _pixel_size(model: Model) -> str:
    axes = list(zip("zyx", model.voxel_size_um, strict=True))[-model.dims :]
    if known := ", ".join(f"{size:g} µm in {axis}" for axis, size in axes if size):
        return f"Rescale images to a pixel size of {known} first."
    return "Images need the magnification that it was trained on."


def _title(model: Model) -> str:
    return f"U-Net {_identifier(Path(model.name).stem)}".strip()


def _output_names(model: Model, program: Program) -> list[str]:
    classes = [f"class_{n}_{_identifier(name)}".rstrip("_") for n, name in enumerate(model.class_names, 1)]
    return [*classes, *program.extra_outputs]


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:48]
