"""Commands that set up Fiji."""

from collections.abc import Callable
from pathlib import Path


def install_fiji(fiji: Path | None = None, /, *, uninstall: bool = False) -> None:
    """Add the U-Net commands to the Plugins menu of Fiji or ImageJ.

    Args:
        fiji: Its folder, the one that holds plugins/. By default the usual places are searched.
        uninstall: Remove the commands instead.
    """
    from unet_fiji_bridge.fiji.installation import install_fiji

    install_fiji(fiji, uninstall=uninstall)


def doctor(fiji: Path | None = None, /) -> None:
    """Report versions, device, Fiji, Java and worker, with a fix for whatever is wrong.

    Args:
        fiji: Fiji's folder. By default the usual places are searched.
    """
    from unet_fiji_bridge.fiji.doctor import doctor

    doctor(fiji)


COMMANDS: tuple[Callable[..., None], ...] = (install_fiji, doctor)
