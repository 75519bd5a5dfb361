"""Replacing an earlier result as a whole, and only if nothing of the user's is lost by that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import refuse_overwriting, refuse_protected, sole_writer
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX, is_zarr
from unet_fiji_bridge.results.label_file import refuse_losing_labels
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections
from unet_fiji_bridge.results.receipts import Receipt, Source, checksum_of, receipt_path
from unet_fiji_bridge.results.saving import not_replaced, saving

_LABELS = (folders.LABELS_ENDING, folders.ZARR_LABELS_ENDING)
# Saving these again in ImageJ changes their bytes and is no edit, so they hold checksums of their meaning.
_SELF_CHECKING = (*_LABELS, folders.OVERLAY_ENDING)
_OF_AN_IMAGE = (
    *_SELF_CHECKING,
    *(folders.PROBABILITIES_ENDING, folders.ZARR_PROBABILITIES_ENDING),
    *(folders.TABLE_ENDING, folders.ROI_SET_ENDING),
)
RESULT_ENDINGS = (*_OF_AN_IMAGE, folders.WOUND_PLOT_ENDING)


def stem_of(path: Path) -> str:
    """What the files of one result share. For a wound's table and plot, it ends in `.wound`."""
    return next((path.name.removesuffix(end) for end in _OF_AN_IMAGE if path.name.endswith(end)), path.stem)


def at_stake(paths: Sequence[Path]) -> list[Path]:
    """A result's `paths`, and those at which an earlier file would pass for a part of it."""
    has_labels = any(path.name.endswith(_LABELS) for path in paths)
    endings = _OF_AN_IMAGE if has_labels else (folders.OVERLAY_ENDING,)
    return list(dict.fromkeys([*paths, *(_beside(path, ending) for path in paths[:1] for ending in endings)]))


def refuse_losing(paths: Sequence[Path], sources: Sequence[Source] = ()) -> None:
    """Stop if one of a result's `paths` is an input, the user's own, edited, or another image's result."""
    refuse_overwriting(at_stake(paths), [source.place for source in sources if source.place])
    receipt = Receipt.read(_receipt_of(paths))
    # Corrected ROIs stop a result that is too large for an overlay too.
    guarded = dict.fromkeys([_beside(paths[0], folders.OVERLAY_ENDING), *paths])
    earlier = [path for path in guarded if path.exists()]
    for path in earlier:
        _refuse_losing_file(path, receipt)
    if earlier and sources and receipt.is_of_other_images(sources):
        other = receipt.sources[0].place or "an array"
        raise not_replaced(earlier[0], f"is the result of another image with the same name ({other})")


@contextmanager
def saving_result(paths: Sequence[Path], sources: Sequence[Source]) -> Iterator[list[Path]]:
    """Yield a hidden name for each of `paths`. Unedited earlier files that would not match them go."""
    receipt_file = _receipt_of(paths)
    # Two runs at once would leave some files of each.
    with sole_writer(_beside(paths[0], folders.TABLE_ENDING)):
        refuse_losing(paths, sources)
        earlier = Receipt.read(receipt_file)
        # Without its files, the receipt of another image stops nothing. What is left of them stays.
        left = [] if earlier.is_of_other_images(sources) else at_stake(paths)[len(paths) :]
        outdated = [path for path in left if path.exists() and _is_untouched(path, earlier)]
        # The receipt takes its name first, and vouches for old and new files, in case a kill leaves both.
        with saving([*paths, receipt_file], outdated) as (*places, receipt_place):
            yield places
            new = [at for path, at in zip(paths, places, strict=True) if not _is_self_checking(path)]
            checksums = [*map(checksum_of, new), *_still_there(paths, earlier)]
            Receipt(list(sources), sorted(set(checksums))).write(receipt_place)


def _still_there(paths: Sequence[Path], receipt: Receipt) -> set[str]:
    """Those of the receipt's checksums that a file with the stem of `paths` has."""
    files = {*paths, *(_beside(paths[0], ending) for ending in _OF_AN_IMAGE)}
    checked = (path for path in files if receipt.checksums and path.exists() and not _is_self_checking(path))
    return {*map(checksum_of, checked)} & {*receipt.checksums}


def _refuse_losing_file(path: Path, receipt: Receipt) -> None:
    if not (is_zarr(path) if path.suffix == ZARR_SUFFIX else path.is_file()):
        raise InputError(f"Cannot write {path}: that name is taken. Choose another output folder.")
    if path.name.endswith(folders.OVERLAY_ENDING):
        refuse_losing_corrections(path)
    elif path.name.endswith(_LABELS):
        refuse_losing_labels(path)
    elif checksum_of(path) not in receipt.checksums:
        raise not_replaced(path, "has been edited, or is not a result of unet-fiji")


def _is_untouched(path: Path, receipt: Receipt) -> bool:
    with suppress(InputError):
        _refuse_losing_file(path, receipt)
        refuse_protected(path)
        return True
    return False


def _is_self_checking(path: Path) -> bool:
    return path.name.endswith(_SELF_CHECKING)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(stem_of(path) + ending)


def _receipt_of(paths: Sequence[Path]) -> Path:
    return receipt_path(paths[0].parent, stem_of(paths[0]))
