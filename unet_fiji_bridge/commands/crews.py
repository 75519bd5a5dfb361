"""Who does the work: this process, or the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from unet_fiji_bridge.commands.cluster import Cluster, cluster_for
from unet_fiji_bridge.commands.methods import Predictor
from unet_fiji_bridge.commands.models import Recipe
from unet_fiji_bridge.errors import InputError

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Alone:
    predictor: Predictor
    is_remote = False

    def __str__(self) -> str:
        return self.predictor.device_name

    def map(self, function: Callable[[_Item], _Answer], items: Sequence[_Item], /) -> Iterator[_Answer]:
        from unet_fiji_bridge.unet.threads import in_threads  # loads torch

        return in_threads(function, items)

    def predict(
        self, function: Callable[[Any, _Item], _Answer], items: Sequence[_Item], /
    ) -> Iterator[_Answer]:
        return map(partial(function, self.predictor), items)

    @contextmanager
    def sharing(self, folder: Path) -> Iterator["Alone"]:
        yield self


Crew = Alone | Cluster


@contextmanager
def crew_for(recipe: Recipe, options: Mapping[str, Any]) -> Iterator[Crew]:
    scheduler = options.get("scheduler")
    devices = [name.strip() for name in recipe.settings.device.split(",")]
    if scheduler is None and len(devices) == 1:
        yield Alone(recipe.predictor())
        return
    if scheduler is not None and len(devices) > 1:
        raise InputError(
            "With --scheduler, --device names one device, which every worker uses. "
            "Start one worker for each GPU, each with its own CUDA_VISIBLE_DEVICES."
        )
    with cluster_for(recipe, scheduler, devices) as cluster:
        yield cluster
