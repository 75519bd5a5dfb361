"""Work that the workers of a Dask cluster share."""

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

from unet_fiji_bridge.commands.batches import BatchError
from unet_fiji_bridge.commands.methods import Predictor
from unet_fiji_bridge.commands.models import Recipe
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import replacing
from unet_fiji_bridge.reporting import counted

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_WORKERS_PREDICTOR: dict[tuple[str, str], Predictor] = {}
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """Dask runs a task again if its worker dies, so every task must bear being run twice."""

    predictor: Predictor
    """On this machine's CPU, which only asks it about sizes and thresholds."""
    client: Any
    recipe: Any
    """A future, so that each worker gets the model once."""
    devices: Sequence[str]
    """One for all the workers, or one for each by its number."""
    signs: tuple[Path, ...] = ()
    """Files that a worker must see."""
    is_remote = True

    def __str__(self) -> str:
        count = len(self.client.nthreads())
        return counted(count, "Dask worker") if count else "Dask workers, once one has started"

    def map(self, function: Callable[[_Item], _Answer], items: Sequence[_Item], /) -> Iterator[_Answer]:
        return self._in_order(function, items, with_predictor=False)

    def predict(
        self, function: Callable[[Any, _Item], _Answer], items: Sequence[_Item], /
    ) -> Iterator[_Answer]:
        return self._in_order(function, items, with_predictor=True)

    @contextmanager
    def started(
        self, function: Callable[..., _Answer], items: Sequence[Any], with_predictor: bool = True
    ) -> Iterator[Callable[[int], _Answer]]:
        """Yield a function that waits for the answer to one item. What is left at the end is cancelled."""
        shared = _sent(self.client, function), self.recipe if with_predictor else None
        task = partial(_task, self.signs, self.devices)
        # Dask deals a group of tasks out evenly if the group depends on few others. Else they all go to
        # the worker that holds the function.
        group = _new_group("work")
        with _large_tasks_allowed():
            futures = {
                index: self.client.submit(task, *shared, pickle.dumps(item), key=(group, index))
                for index, item in enumerate(items)
            }
        try:
            yield lambda index: _answer_of(futures.pop(index))
        finally:
            if futures and self.client.status == "running":
                self.client.cancel(list(futures.values()))

    @contextmanager
    def sharing(self, folder: Path) -> Iterator["Cluster"]:
        """A worker with a folder of its own under that name would write there, unnoticed."""
        with replacing(sign := folder.absolute() / f".shared-{token_hex(6)}") as partial_sign:
            partial_sign.touch()
        try:
            yield replace(self, signs=(*self.signs, sign))
        finally:
            sign.unlink(missing_ok=True)

    def _in_order(
        self, function: Callable[..., _Answer], items: Sequence[Any], with_predictor: bool
    ) -> Iterator[_Answer]:
        with self.started(function, items, with_predictor) as answer:
            yield from map(answer, range(len(items)))


@contextmanager
def cluster_for(recipe: Recipe, scheduler: Any, devices: Sequence[str]) -> Iterator[Cluster]:
    """`scheduler` is an address or a client. None starts a worker for each device on this machine."""
    predictor = recipe.on("cpu").predictor()
    with ExitStack() as stack:
        client = _client(scheduler, len(devices), stack)
        yield Cluster(predictor, client, _sent(client, recipe), devices)


def _client(scheduler: Any, worker_count: int, stack: ExitStack) -> Any:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(
            "--scheduler and several devices need Dask. Install it: pip install 'unet-fiji-bridge[cluster]'"
        ) from None
    if isinstance(scheduler, Client):
        return scheduler
    if scheduler is None:
        # Without keys, any other user of this machine could run code on the workers.
        scheduler = stack.enter_context(
            LocalCluster(
                n_workers=worker_count,
                threads_per_worker=1,
                processes=True,
                memory_limit=None,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
        )
    try:
        return stack.enter_context(Client(scheduler, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Give the address that it printed, such as tcp://node1:8786."
        ) from error


def _sent(client: Any, value: object) -> Any:
    """As the result of a task, and not scattered, it outlives the workers that hold it."""
    with _large_tasks_allowed():
        return client.submit(pickle.loads, pickle.dumps(value), key=(_new_group("send"), 0))


def _new_group(kind: str) -> str:
    return f"unet-fiji-{kind}-{token_hex(16)}"


@contextmanager
def _large_tasks_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _answer_of(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise InputError(
            "Several workers died on the same task. Give each more memory, and run again."
        ) from error
    except CancelledError as error:
        raise BatchError("The Dask scheduler has gone. Start it again, and repeat the command.") from error


def _task(
    signs: Sequence[Path],
    devices: Sequence[str],
    function: Callable[..., Any],
    recipe: Recipe | None,
    item: bytes,
) -> Any:
    from distributed import get_worker

    for sign in signs:
        if not sign.exists():
            raise BatchError(
                f"The worker {get_worker().address} cannot see {sign.parent}. "
                "Give an output folder on a disk that all the workers share."
            )
    if recipe is None:
        return function(pickle.loads(item))
    device = devices[int(get_worker().name) if len(devices) > 1 else 0]
    with _LOADING:
        if (key := (recipe.digest, device)) not in _WORKERS_PREDICTOR:
            _WORKERS_PREDICTOR.clear()
            try:
                _WORKERS_PREDICTOR[key] = recipe.on(device).predictor()
            except InputError as error:
                raise BatchError(f"On the worker {get_worker().address}: {error}") from error
        predictor = _WORKERS_PREDICTOR[key]
    return function(predictor, pickle.loads(item))
