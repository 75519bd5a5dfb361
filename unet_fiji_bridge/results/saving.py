"""Writing the files of one result together or not at all. An OME-Zarr among them is a folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import replacing
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX

WAY_OUT = "Choose another output folder, or move the file away. Nothing was written."


def not_replaced(path: Path, cause: str) -> InputError:
    return InputError(f"{path} {cause}, so it is not replaced. {WAY_OUT}")


@contextmanager
def saving(paths: Sequence[Path], outdated: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Yield a hidden name for each of `paths`, which take their own from the last to the first."""
    with ExitStack() as unfinished:
        yield [
            unfinished.enter_context((_replacing_folder if path.suffix == ZARR_SUFFIX else replacing)(path))
            for path in paths
        ]
    for path in outdated:
        if path.is_dir():
            shutil.rmtree(path)
        else:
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
