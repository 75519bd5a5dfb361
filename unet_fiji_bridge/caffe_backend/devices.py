"""What `-gpu` means here."""

import torch

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.devices import Device, choose_device
from unet_fiji_bridge.values.jobs import Precision


def device_for(gpu: str | None, precision: Precision, dims: int) -> Device:
    """Old macros ask for GPU 0 or all wherever they run, so those mean the best device that there is."""
    if gpu is None:
        name = "cpu"
    elif gpu in ("0", "all"):
        name = "auto"
    elif gpu.isdecimal() and int(gpu) < torch.cuda.device_count():
        name = f"cuda:{int(gpu)}"
    else:
        # The plugin chooses its hint by this phrase.
        raise InputError(f"invalid device ordinal: this computer has no GPU {gpu}. Choose GPU 0, or none.")
    device = choose_device(name, precision, dims)
    say(f"{'There is no GPU to use. ' * (name != 'cpu' and device.where.type == 'cpu')}Using {device}.")
    return device
