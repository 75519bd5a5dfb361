"""Writing the files of one result together or not at all. An OME-Zarr among them is a folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import replacing, sole_writer
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX

WAY_OUT = "Choose another output folder, or move the file away. Nothing was written."


def not_replaced(path: Path, cause: str) -> InputError:
    return InputError(f"{path} {cause}, so it is not replaced. {WAY_OUT}")


@contextmanager
def saving(paths: Sequence[Path], outdated: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Yield a hidden name for each of `paths`. `outdated` files would pass for part of the new result."""
    with ExitStack() as unfinished:
        # Two runs at once would leave some files of each. The first path may be locked by our caller.
        for path in paths[-1:]:
            unfinished.enter_context(sole_writer(path))
        yield [
            unfinished.enter_context((_replacing_folder if path.suffix == ZARR_SUFFIX else replacing)(path))
            for path in paths
        ]
    for path in outdated:
        path.unlink(missing_ok=True)


@contextmanager
def _replacing_folder(path: Path) -> Iterator[Path]:
    """A folder cannot be renamed onto another, so the old one steps aside first."""
    with ExitStack() as afterwards, replacing(path) as partial:
        aside = partial.with_suffix(".old")
        try:
            yield partial
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise
        if path.exists():
            path.rename(aside)
            afterwards.callback(shutil.rmtree, aside, ignore_errors=True)
