"""Spreading NumPy work, which releases the interpreter's lock, over the cores that torch may use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

import torch

_MOST_THREADS = 8
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Map(Protocol):
    def __call__(self, function: Callable[[Item], Answer], items: Sequence[Item], /) -> Iterable[Answer]:
        """As the built-in `map`, here or on other machines."""


def in_threads(function: Callable[[Item], Answer], items: Sequence[Item], /) -> Iterator[Answer]:
    count = min(torch.get_num_threads(), len(items), _MOST_THREADS)
    if count < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count) as threads:
        yield from threads.map(function, items)
