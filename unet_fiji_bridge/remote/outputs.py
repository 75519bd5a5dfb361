"""Where results may land on this computer, and putting them there under the guards of a local run."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.commands.batches import do_each, inputs_of
from unet_fiji_bridge.commands.evaluate import report_paths
from unet_fiji_bridge.commands.training_files import TrainingFiles, save_trained, training_files
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PARTIAL, check_writable, refuse_overwriting
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.remote.wire import INPUTS, JOB_SUFFIX, RESULTS, inside, mirrored
from unet_fiji_bridge.results.guards import RESULT_ENDINGS, at_stake, refuse_losing, saving_result, stem_of
from unet_fiji_bridge.results.receipts import Receipt, is_receipt, receipt_path
from unet_fiji_bridge.results.saving import saving

OUTPUT_OPTIONS = ("output", "json", "html")


def result_name(path: Path) -> str:
    """In the job's folder."""
    return f"{RESULTS}/{mirrored(path)}"


class Outputs:
    """Checked when it is made, so that no job runs in vain."""

    def __init__(self, command: str, arguments: Mapping[str, Any], inputs: Collection[Path]) -> None:
        self._inputs, output = inputs, arguments.get("output")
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
            is_result = first.endswith(RESULT_ENDINGS) or is_receipt(first)
            # A job that was killed may have left a file half written.
            if is_result and not first.startswith(PARTIAL) and bool(rest) == first.endswith(ZARR_SUFFIX):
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
            stage = tempfile.TemporaryDirectory(prefix=PARTIAL, dir=target.parent)
            self._stages[target.parent] = Path(self._clean_up.enter_context(stage))
        staged = self._staged[target] = self._stages[target.parent] / target.name
        return inside(staged, rest) if rest else staged

    def _deliver(self) -> None:
        if self.training and self.training.model in self._staged:
            save_trained(load_model(self._staged[self.training.model]), self.training)
            return
        within = [path for target in self._staged if target.is_dir() for path in target.rglob("*")]
        refuse_overwriting([*self._staged, *within], self._inputs)
        if not self._folder:
            _move(self._staged, saving(list(self._staged)))
            return
        by_stem: dict[str, dict[Path, Path]] = defaultdict(dict)
        for target, staged in self._staged.items():
            if not is_receipt(target.name):
                by_stem[stem_of(target)][target] = staged
        do_each(self._deliver_result, by_stem.values())

    def _deliver_result(self, files: Mapping[Path, Path]) -> None:
        """The files of one image or series, by their targets."""
        first, targets = next(iter(files.values())), list(files)
        refuse_overwriting(at_stake(targets), self._inputs)
        receipt = Receipt.read(receipt_path(first.parent, stem_of(first)))
        sources = [source._replace(place=_place_here(source.place)) for source in receipt.sources]
        _move(files, saving_result(targets, sources))


def _place_here(place: str) -> str:
    """The image that the server has a copy of."""
    _, is_copy, name = place.partition(f"{JOB_SUFFIX}/{INPUTS}/")
    return str(Path("/", name).resolve()) if is_copy else place


def _move(files: Mapping[Path, Path], hidden_names: AbstractContextManager[list[Path]]) -> None:
    with hidden_names as places:
        for staged, place in zip(files.values(), places, strict=True):
            staged.rename(place)
