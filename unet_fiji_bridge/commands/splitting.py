"""Dividing the annotated images between training and validation."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.masks import values_in
from unet_fiji_bridge.annotations.sources import Data
from unet_fiji_bridge.values.labels import Example

_FEWEST_IMAGES_TO_SPLIT = 5
_HELD_OUT_SHARE = 0.12
_MOST_HELD_OUT = 40


def data_sets_of(examples: Sequence[Example], data: Data) -> list[list[Example]]:
    """Each folder is one data set, and all else together is another."""
    folders = [
        Path(item).absolute() for item in data if isinstance(item, str | os.PathLike) and Path(item).is_dir()
    ]
    members = defaultdict(list)
    for example in examples:
        parents = example.image.path.absolute().parents if example.image.path else ()
        members[next((parent for parent in parents if parent in folders), None)].append(example)
    return list(members.values())


def hold_out(data_sets: Sequence[Sequence[Example]]) -> tuple[list[list[Example]], list[Example]]:
    """Take whole images from each data set that can spare some, but never the last ones with a class."""
    # Not the training's seed: a resumed training must hold out the same images.
    rng = np.random.default_rng(0)
    training, validation = [], list[Example]()
    for data_set in data_sets:
        wanted = round(len(data_set) * _HELD_OUT_SHARE) if len(data_set) >= _FEWEST_IMAGES_TO_SPLIT else 0
        wanted = min(wanted, max(_MOST_HELD_OUT // len(data_sets), 1))
        counts = np.array([class_counts(example) for example in data_set])
        left, held = counts.sum(axis=0), list[int]()
        for index in _typical_first(counts.sum(axis=1), wanted, rng):
            # An image without objects says little of a model, and one with most of a class is needed.
            if (
                len(held) < wanted
                and counts[index].any()
                and (2 * (left - counts[index]) >= counts.sum(axis=0)).all()
            ):
                left -= counts[index]
                held.append(index)
        training.append([example for index, example in enumerate(data_set) if index not in held])
        validation += [data_set[index] for index in sorted(held)]
    return training, validation


def _typical_first(counts: NDArray[np.int64], wanted: int, rng: np.random.Generator) -> list[int]:
    """All indices, starting with `wanted` that range from sparse to crowded images as the whole set does."""
    shuffled = rng.permutation(len(counts))
    by_count = [index for index in shuffled[np.argsort(counts[shuffled], kind="stable")] if counts[index]]
    spread = [part[len(part) // 2] for part in np.array_split(by_count, max(wanted, 1)) if len(part)]
    return list(dict.fromkeys([*spread, *shuffled]))


def class_counts(example: Example) -> list[int]:
    """How many objects and points of each class it has."""
    labels = example.labels
    classes = np.concatenate([labels.instance_classes[values_in(labels.instances)], labels.points.classes])
    return np.bincount(classes, minlength=len(labels.class_names) + 1)[1:].tolist()  # type: ignore[no-any-return]
