"""Taking the images of `segment` or `detect` through a crew, small ones as files and large ones as blocks."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unet_fiji_bridge.commands.answering import Answer, Request, is_streamed
from unet_fiji_bridge.commands.batches import Images, Input, each_answer, input_files, inputs_of
from unet_fiji_bridge.commands.cluster import Cluster
from unet_fiji_bridge.commands.crews import crew_for
from unet_fiji_bridge.commands.methods import Predictor
from unet_fiji_bridge.commands.models import Models, Recipe, model_paths
from unet_fiji_bridge.commands.unfinished import forget
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.reporting import Reporter, reporting_to, say
from unet_fiji_bridge.results.findings import findings_of
from unet_fiji_bridge.results.guards import at_stake
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.shelves import Arrays
from unet_fiji_bridge.values.image import Image

_WHERE_TO_COMPUTE = ("scheduler", "device")


def answers(
    images: Images, output: PathLike | None, model: Models, given: Mapping[str, Any], as_points: bool
) -> Iterator[Answer]:
    """The options and the model are checked at once. The work starts when the first answer is asked for."""
    inputs, recipe = inputs_of(images), Recipe.of(model, given, as_points)
    options = {name: value for name, value in given.items() if name not in _WHERE_TO_COMPUTE}
    request = Request(
        as_points, None if output is None else Path(output), options, recipe.digest, len(inputs) > 1
    )
    paths = [path for each in inputs for path in at_stake(request.paths(each))]
    refuse_overwriting(paths, [*input_files(inputs), *model_paths(model, given.get("weights"))])
    if not as_points and recipe.models[0].finds == "points":
        raise InputError(
            f"{recipe.models[0].name} was trained on points and finds no outlines. Use `detect`."
        )
    return _each(request, inputs, recipe, given)


def _each(
    request: Request, inputs: Sequence[Input], recipe: Recipe, given: Mapping[str, Any]
) -> Iterator[Answer]:
    with ExitStack() as running:
        crew = running.enter_context(crew_for(recipe, given))
        doing = "Detecting" if request.as_points else "Segmenting"
        say(f"{doing} with {crew.predictor.model.name} on {crew}.")
        from_workers = _start_files(request, inputs, crew, running) if isinstance(crew, Cluster) else {}

        finished: list[str] = []

        def answer(each: Input) -> Answer:
            found = from_workers[each.stem]() if each.stem in from_workers else None
            found = found or request.answer(crew.predictor, each, crew)
            assert found is not None
            finished.append(each.stem)
            return found

        def tidy_up() -> None:
            if request.output is not None:
                forget(request.output, finished)

        yield from each_answer(inputs, answer, at_the_end=tidy_up)


def _start_files(
    request: Request, inputs: Sequence[Input], crew: Cluster, running: ExitStack
) -> dict[str, Callable[[], Answer | None]]:
    """By stem, a function that waits for the answer. It gives None if the worker found the image large."""
    model = crew.predictor.model
    sent = [each for each in inputs if not is_streamed(model, _values_in(each))]
    afar = replace(request, output=request.output and request.output.absolute())
    if request.output is not None:
        crew = running.enter_context(crew.sharing(request.output))
    absolute = [e._replace(source=e.source.absolute()) if isinstance(e.source, Path) else e for e in sent]
    wait = running.enter_context(crew.started(partial(_on_a_worker, afar), absolute))

    def answer(index: int) -> Answer | None:
        findings, messages = wait(index)
        if findings is None:
            return None
        for message in messages:
            say(message)
        with reporting_to(Reporter()):
            return request.restored(findings, sent[index], request.opened(sent[index], model), model)

    return {each.stem: partial(answer, index) for index, each in enumerate(sent)}


def _values_in(each: Input) -> int:
    """Of an image in memory. How large a file is, the worker finds out."""
    if isinstance(each.source, Image):
        return each.source.whole.pixels.size
    return 0 if isinstance(each.source, str | os.PathLike) else int(np.size(each.source))


@dataclass
class _Notebook(Reporter):
    messages: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.messages.append(text)


def _on_a_worker(request: Request, predictor: Predictor, each: Input) -> tuple[Arrays | None, list[str]]:
    with reporting_to(notebook := _Notebook()):
        result = request.answer(predictor, each)
    if result is None:
        return None, []
    findings = dict(findings_of(result))
    if isinstance(result, Result) and result.probabilities is not None and request.output is None:
        findings["probabilities"] = result.probabilities
    return findings, notebook.messages
