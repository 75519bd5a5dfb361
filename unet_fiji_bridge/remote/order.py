"""A call of a command, made ready to be sent."""

import getpass
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations.options import ImageOptions
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.commands.batches import inputs_of
from unet_fiji_bridge.commands.options import part_of
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.remote.dispatch import ONE_IMAGE_AT_A_TIME
from unet_fiji_bridge.remote.inputs import Inputs
from unet_fiji_bridge.remote.outputs import OUTPUT_OPTIONS, Outputs, result_name
from unet_fiji_bridge.remote.packing import pack, unpack
from unet_fiji_bridge.remote.wire import ANSWER, REQUEST, Ticket


class Order:
    def __init__(self, command: str, arguments: Mapping[str, Any], wants_answer: bool, scratch: Path) -> None:
        """`scratch` is an empty folder that lasts as long as the order."""
        given = {name: value for name, value in arguments.items() if value is not None}
        inputs = Inputs()
        sent = inputs.take({name: value for name, value in given.items() if name not in OUTPUT_OPTIONS})
        self._command, self._given, self.answer_file = command, given, scratch / ANSWER
        self.resumes = bool(given.get("resume"))
        self.outputs = Outputs(command, given, inputs.files.values())
        training = self.outputs.training

        written = {name: Path(given[name]) for name in OUTPUT_OPTIONS if name in given}

        def name_of(path: Path) -> str:
            # By identity, since the output folder may be the input folder.
            return result_name(path) if any(path is own for own in written.values()) else inputs.name_of(path)

        # A saved model is its own answer, whichever front end picks the training up.
        request = (command, dict(sorted((sent | written).items())), wants_answer and not training)
        pack(request, scratch / REQUEST, name_of)
        with (scratch / REQUEST).open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        signature = _digest(content, {name: _stamp(path) for name, path in inputs.files.items()})

        self.files = {REQUEST: scratch / REQUEST, **inputs.files}
        """By their names in the job's folder."""
        checkpoint = ""
        if training and self.resumes and training.checkpoint.exists():
            self.files[result_name(training.checkpoint)] = training.checkpoint
            checkpoint = _stamp(training.checkpoint)
        self.ticket = Ticket(signature, bool(self.outputs), checkpoint)
        # A training is known by its output alone, since Fiji sends open images under new names each time.
        known_by = (
            result_name(training.model) if training else signature if self.outputs else secrets.token_hex()
        )
        self.key = _digest(getpass.getuser(), known_by)

    def answer(self) -> Any:
        """What the command would have returned here."""
        if self.outputs.training:
            return load_model(self.outputs.training.model)
        answer = unpack(self.answer_file, Path)
        if self._command not in ONE_IMAGE_AT_A_TIME:
            return answer
        options = part_of(self._given, ImageOptions)
        results = [
            replace(result, image=open_image(each.source, True, **options))
            for result, each in zip(
                answer if isinstance(answer, list) else [answer],
                inputs_of(self._given["images"]),
                strict=True,
            )
        ]
        return results if isinstance(answer, list) else results[0]


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
