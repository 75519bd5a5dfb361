"""Where results may land on this computer, and putting them there under the guards of a local run."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations.folders import OVERLAY_ENDING
from unet_fiji_bridge.commands.batches import inputs_of
from unet_fiji_bridge.commands.evaluate import _outputs as report_paths
from unet_fiji_bridge.commands.training_files import TrainingFiles, save_trained, training_files
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import check_writable, refuse_overwriting
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.remote.wire import RESULTS, inside, mirrored
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections
from unet_fiji_bridge.results.table import refuse_losing_table

OUTPUT_OPTIONS = ("output", "json", "html")

_RESULT_NAME = re.compile(
    r"(?P<stem>.+?)(?P<ending>\.(?:labels|probabilities)(?:\.ome)?\.(?:tif|zarr)"
    r"|\.overlay\.tif|\.rois\.zip|\.wound\.(?:csv|png)|\.csv)",
    re.DOTALL,
)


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
                refuse_losing_corrections(self._folder / f"{each.stem}{OVERLAY_ENDING}")
        refuse_overwriting(self.training or self._files, inputs)

    def __bool__(self) -> bool:
        return bool(self._files or self._folder)

    def target(self, name: str) -> tuple[Path, str] | None:
        """The file that a name from the server stands for, or the folder and the name within it."""
        if file := next((path for path in self._files if result_name(path) == name), None):
            return file, ""
        if self._folder and name.startswith(prefix := result_name(self._folder).rstrip("/") + "/"):
            first, _, rest = name.removeprefix(prefix).partition("/")
            if _RESULT_NAME.fullmatch(first) and bool(rest) == first.endswith(".zarr"):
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
        # The files of one image belong together. As in a local run, a refused image does not stop others.
        by_image, refusals = defaultdict(list), []
        for target in self._staged:
            named = _RESULT_NAME.fullmatch(target.name) if self._folder else None
            by_image[named and named["stem"]].append((target, named and named["ending"]))
        refuse_overwriting(self._staged, self._inputs)
        for results in by_image.values():
            try:
                for target, ending in results:
                    self._check(target, ending)
            except InputError as error:
                refusals.append(error)
                continue
            for target, _ in results:
                if target.is_dir():
                    target.rename(self._staged[target].with_name(f"{target.name}.replaced"))
                self._staged[target].replace(target)
        for refusal in refusals[1:]:
            say(f"Skipped: {refusal}")
        if refusals:
            raise refusals[0]

    def _check(self, target: Path, ending: str | None) -> None:
        check_writable(target)
        if target.exists() and target.is_dir() != self._staged[target].is_dir():
            raise InputError(f"Cannot write {target}: that name is taken. Choose another output folder.")
        if target.is_dir():
            refuse_overwriting(target.rglob("*"), self._inputs)
        if ending == OVERLAY_ENDING:
            refuse_losing_corrections(target)
        elif ending == ".csv":
            refuse_losing_table(target)
