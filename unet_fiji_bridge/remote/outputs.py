"""Where results may land on this computer, and putting them there under the guards of a local run."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.commands.batches import inputs_of
from unet_fiji_bridge.commands.evaluate import _outputs as report_paths
from unet_fiji_bridge.commands.training_files import TrainingFiles, save_trained, training_files
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import check_writable, refuse_overwriting
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.remote.wire import RESULTS, inside, mirrored
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results import wounds
from unet_fiji_bridge.results.guards import refuse_losing
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections, source_in
from unet_fiji_bridge.results.saving import saving

OUTPUT_OPTIONS = ("output", "json", "html")

_OF_A_SERIES = (wounds.TABLE_ENDING, wounds.PLOT_ENDING)
_OF_AN_IMAGE = (
    *(folders.LABELS_ENDING, folders.ZARR_LABELS_ENDING, folders.OVERLAY_ENDING, folders.TABLE_ENDING),
    *(folders.PROBABILITIES_ENDING, folders.ZARR_PROBABILITIES_ENDING, folders.ROI_SET_ENDING),
)


def result_name(path: Path) -> str:
    """In the job's folder."""
    return f"{RESULTS}/{mirrored(path)}"


class Outputs:
    """Checked when it is made, so that no job runs in vain."""

    def __init__(self, command: str, arguments: Mapping[str, Any], inputs: Collection[Path]) -> None:
        self._command, self._inputs, output = command, inputs, arguments.get("output")
        self._staged: dict[Path, Path] = {}
        self.training: TrainingFiles | None = None
        self._folder: Path | None = None
        self._files: list[Path] = []
        if command == "evaluate":
            self._files = list(report_paths(arguments).values())
        elif command == "train" and output is not None:
            self.training = training_files(output)
            self._files = [self.training.model, self.training.checkpoint]
        elif output is not None:
            self._folder = Path(output)
            check_writable(self._folder / "result")
            # One outline that is not saved would spoil the series, so a local run stops at once too.
            for each in inputs_of(arguments["images"]) if command == "wound" else ():
                refuse_losing([self._folder / f"{each.stem}{folders.OVERLAY_ENDING}"])
        refuse_overwriting(self.training or self._files, inputs)

    def __bool__(self) -> bool:
        return bool(self._files or self._folder)

    def target(self, name: str) -> tuple[Path, str] | None:
        """The file that a name from the server stands for, or the folder and the name within it."""
        if file := next((path for path in self._files if result_name(path) == name), None):
            return file, ""
        if self._folder and name.startswith(prefix := result_name(self._folder).rstrip("/") + "/"):
            first, _, rest = name.removeprefix(prefix).partition("/")
            if first.endswith(_OF_AN_IMAGE + _OF_A_SERIES) and bool(rest) == first.endswith(ZARR_SUFFIX):
                return inside(self._folder, first), rest
        return None

    @contextmanager
    def receiving(self) -> Iterator[None]:
        """What is put at a `place` in this block stays hidden, and takes its name when all has come."""
        with ExitStack() as self._clean_up:
            self._staged, self._stages = {}, dict[Path, Path]()
            yield
            self._deliver()

    def place(self, name: str) -> Path:
        if (found := self.target(name)) is None:
            raise InputError(f"The server sent {name!r}, which is not a result, so it is refused.")
        target, rest = found
        if target.parent not in self._stages:
            target.parent.mkdir(parents=True, exist_ok=True)
            stage = tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent)
            self._stages[target.parent] = Path(self._clean_up.enter_context(stage))
        staged = self._staged[target] = self._stages[target.parent] / target.name
        return inside(staged, rest) if rest else staged

    def _deliver(self) -> None:
        if self.training and self.training.model in self._staged:
            save_trained(load_model(self._staged[self.training.model]), self.training)
            return
        within = [path for target in self._staged if target.is_dir() for path in target.rglob("*")]
        refuse_overwriting([*self._staged, *within], self._inputs)
        by_image: dict[str | None, list[Path]] = defaultdict(list)
        for target in self._staged:
            by_image[self._stem_of(target)].append(target)
        others, refusals = by_image.pop(None, []), []
        # The files of one image belong together. As in a local run, a refused image does not stop others.
        for stem, targets in by_image.items():
            # A large image gets no overlay, and an earlier one would pass for part of its result.
            outdated = list({targets[0].with_name(f"{stem}{folders.OVERLAY_ENDING}")} - set(targets))
            try:
                refuse_overwriting(outdated, self._inputs)
                refuse_losing([*targets, *outdated])
                for target in targets:
                    if target.name.endswith(folders.OVERLAY_ENDING):
                        refuse_losing_corrections(target, partial(source_in, self._staged[target]))
                self._save(targets, outdated)
            except InputError as error:
                refusals.append(error)
        for table in others:
            if table.name.endswith(wounds.TABLE_ENDING):
                wounds.refuse_losing_series(table, table.with_suffix(".png"))
        self._save(others)
        for refusal in refusals[1:]:
            say(f"Skipped: {refusal}")
        if refusals:
            raise refusals[0]

    def _stem_of(self, target: Path) -> str | None:
        """None if it is not the result of one image."""
        if not self._folder or (self._command == "wound" and target.name.endswith(_OF_A_SERIES)):
            return None
        return next((target.name.removesuffix(e) for e in _OF_AN_IMAGE if target.name.endswith(e)), None)

    def _save(self, targets: Sequence[Path], outdated: Sequence[Path] = ()) -> None:
        with saving(targets, outdated) as places:
            for target, place in zip(targets, places, strict=True):
                self._staged[target].rename(place)
