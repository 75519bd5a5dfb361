"""Choosing where a network runs, and in which number format and memory layout."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import counted
from unet_fiji_bridge.values.jobs import Precision

_Network = TypeVar("_Network", bound=nn.Module)


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype
    channels_last: bool = True

    def __str__(self) -> str:
        precision = str(self.dtype).removeprefix("torch.")
        if self.where.type == "cuda":
            return f"{torch.cuda.get_device_name(self.where)} (CUDA, {precision})"
        if self.where.type == "mps":
            return f"Apple GPU (MPS, {precision})"
        return f"CPU ({counted(torch.get_num_threads(), 'thread')}, {precision})"

    @property
    def is_cuda(self) -> bool:
        return self.where.type == "cuda"

    @property
    def free_bytes(self) -> int:
        """Of a CUDA device, with what torch holds in reserve."""
        unused = torch.cuda.memory_reserved(self.where) - torch.cuda.memory_allocated(self.where)
        return torch.cuda.mem_get_info(self.where)[0] + unused

    def autocast(self) -> AbstractContextManager[object]:
        return self.exactly() if self.dtype == torch.float32 else torch.autocast(self.where.type, self.dtype)

    def exactly(self) -> AbstractContextManager[object]:
        """Left to itself, cuDNN rounds float32 to ten bits."""
        exact = self.is_cuda and self.dtype == torch.float32
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if exact else nullcontext()

    def place(self, network: _Network) -> _Network:
        network.to(self.where)
        for parameter in network.parameters():
            parameter.data = self.batch(parameter.data)
        return network

    def batch(self, tensor: Tensor) -> Tensor:
        """Channels last suits the convolutions of oneDNN and cuDNN, but not Apple's."""
        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        if self.where.type == "mps" or not self.channels_last or tensor.ndim not in layouts:
            return tensor.to(self.where).contiguous()
        return tensor.to(self.where, memory_format=layouts[tensor.ndim])

    def for_training_wide_layers(self) -> "Device":
        """Without AVX-512, oneDNN finds a wide kernel's gradient up to four times faster channels first."""
        is_avx2 = self.where.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2"
        return replace(self, channels_last=not is_avx2)


def choose_device(name: str = "auto", precision: Precision = "auto", dims: int = 2) -> Device:
    where = _best_device(dims) if name.lower() == "auto" else _named_device(name.lower())
    reduced = precision == "auto" and _has_bfloat16(where)
    return Device(where, torch.bfloat16 if reduced else torch.float32)


@cache
def side_stream(where: torch.device, purpose: str) -> torch.cuda.Stream:
    """One for each purpose, since every stream keeps memory of its own."""
    return torch.cuda.Stream(where)  # type: ignore[no-untyped-call]


def _best_device(dims: int) -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda:0")
    # MPS lacks 3D pooling and resampling in several of the torch releases that we support.
    return torch.device("mps" if dims == 2 and torch.backends.mps.is_available() else "cpu")


def _named_device(name: str) -> torch.device:
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] if torch.backends.mps.is_available() else []
    indexed = "cuda:0" if name == "cuda" else name
    if indexed not in present:
        raise InputError(f"This computer has no device {name!r}. Choose from auto, {', '.join(present)}.")
    return torch.device(indexed)


def _has_bfloat16(where: torch.device) -> bool:
    """In hardware. Emulated, it is far slower than float32."""
    if where.type == "cuda":
        return torch.cuda.get_device_capability(where)[0] >= 8
    return where.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
