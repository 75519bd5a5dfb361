"""Train the general model that ships in the package: python scripts/train_general_model.py DATA

DATA holds the public data sets. docs/general-model.md is the model's card.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.commands.models import SHIPPED_MODELS
from unet_fiji_bridge.model_file import save_model
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fast.learner import FastLearner
from unet_fiji_bridge.unet.fast.lighting import relit
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.planning import Batches, PatchPlan
from unet_fiji_bridge.unet.fast.settings import Architecture, Scale, Settings, Thresholds
from unet_fiji_bridge.unet.fast.sizing import MAX_ZOOM, typical_thickness_px
from unet_fiji_bridge.unet.patches import Warp
from unet_fiji_bridge.unet.trainer import Trainer, new_state
from unet_fiji_bridge.values.jobs import Budget, TrainingJob
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Model

# Each data set is dealt into so many parts, and every part gets the same share of the patches.
PARTS = {"dsb2018": 7, "usiigaci-phase": 2, "bbbc010-worms": 1}
HELD_OUT_EVERY = 7
WATCHED = 2
THICKNESS_PX = 18
# Half as wide again as a network trained in minutes: it finds more, and takes up to twice the time.
WIDTHS = (24, 48, 96, 128)
BATCHES = Batches(8, (112, 112))
WARP = Warp((34, 34), upright_share=0.3, log_zoom=0.4, log_stretch=0.15, overhang=0.15, outside="zeros")
OTHER_CONTRAST_SHARE = 0.15
# Chosen on the held-out images.
THRESHOLDS = Thresholds(affinity=0.35, confidence=0.75, size_px=20)


def split(folder: Path) -> tuple[list[Path], list[Path]]:
    """The training split's images to learn from, and those held out to choose settings on."""
    images = [folder / "train/images" / labels.name for labels in sorted((folder / "train/labels").iterdir())]
    held_out = images[HELD_OUT_EVERY // 2 :: HELD_OUT_EVERY]
    return [image for image in images if image not in held_out], held_out


def at_common_size(paths: list[Path]) -> list[Example]:
    """With a pixel size made up so that, at 1 µm, the objects of every image are equally thick."""

    def calibrated(example: Example) -> Example:
        zoom = min(THICKNESS_PX / typical_thickness_px(objects_of(example.labels)), MAX_ZOOM)
        return replace(example, image=replace(example.image, voxel_size_um=(None, zoom, zoom)))

    return [calibrated(example) for example in read_examples(paths)]


def in_any_contrast(images: Tensor) -> Tensor:
    """Three kinds of image are few, so some patches are made to look like other kinds."""
    kind, angle, blur, power, shading, noise = torch.rand(6, len(images), 1, 1, 1, device=images.device)
    soft, softer = (F.avg_pool2d(images, n, 1, n // 2, count_include_pad=False) for n in (3, 9))
    down, across = (F.pad(soft, pad, "replicate") for pad in ((0, 0, 1, 1), (1, 1, 0, 0)))
    slopes = down[..., 2:, :] - down[..., :-2, :], across[..., 2:] - across[..., :-2]
    relief = 2 * (slopes[0] * torch.cos(6.3 * angle) + slopes[1] * torch.sin(6.3 * angle)) + images - soft
    looks = [-images, -images, relief, 2 * (softer - images) - 0.2 * images]
    images = images.lerp(soft, blur**4)
    for index, look in enumerate(looks):
        images = torch.where((kind * len(looks) / OTHER_CONTRAST_SHARE).floor() == index, look, images)
    images = images.sign() * images.abs() ** torch.exp(0.5 * (power - 0.5))
    light = F.interpolate(torch.randn_like(images[..., :3, :3]), images.shape[2:], mode="bicubic")
    images = images * torch.exp(0.4 * shading**2 * light) + 0.15 * shading**4 * light.flip(-1)
    return relit(images) + 0.12 * noise**8 * torch.randn_like(images)


def train(data: Path, minutes: float) -> Model:
    data_sets, watched = [], []
    for name, parts in PARTS.items():
        learnt, held_out = split(data / name)
        examples = at_common_size(learnt)
        data_sets += [examples[part::parts] for part in range(parts)]
        watched += at_common_size(held_out[:WATCHED])
    job = TrainingJob(data_sets, watched, Budget(minutes), options={"learning_rate": 0.012})
    settings = Settings(architecture=Architecture(widths=WIDTHS), scale=Scale(), thresholds=THRESHOLDS)
    planned = Model("fast", "objects", ("cell",), 1, 2, (None, 1, 1), settings.model_dump(), {})
    torch.manual_seed(0)
    network = Network(settings.architecture, 1, 1, "objects")
    device = choose_device()
    plan = PatchPlan(BATCHES, WARP, in_any_contrast)
    learner = FastLearner(job, planned, network, device, plan)
    Trainer(learner, job, new_state(job)).run()
    shipped = settings.model_copy(update={"scale": Scale(diameter_px=THICKNESS_PX, adapts=True)})
    return replace(learner.model(), voxel_size_um=(None,) * 3, settings=shipped.model_dump())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=90)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODELS / "general.h5")
    given = parser.parse_args()
    save_model(train(given.data, given.minutes), given.output)
