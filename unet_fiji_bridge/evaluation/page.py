"""An evaluation as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Sequence

import jinja2
from matplotlib.figure import Figure

from unet_fiji_bridge.evaluation.curves import plot_ap, plot_curves
from unet_fiji_bridge.evaluation.pictures import BLUE, GREEN, RED, Picture
from unet_fiji_bridge.evaluation.report import Evaluation, shown
from unet_fiji_bridge.evaluation.scores import Scores
from unet_fiji_bridge.values.model import Curves


def as_html(evaluation: Evaluation, pictures: Sequence[Picture], curves: Curves) -> str:
    def main_columns(scores: Scores) -> dict[str, float]:
        counts = next(iter(evaluation.counts_by_match(scores).values()))
        return evaluation.count_columns(counts) | evaluation.overlap_columns(scores)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"shown": shown, "embedded": _embedded}
    by_match = evaluation.counts_by_match(evaluation.overall)
    return templates.get_template("page.html.jinja").render(
        evaluation=evaluation,
        headline=main_columns(evaluation.overall),
        main_match=next(iter(by_match)),
        by_match=[(name, evaluation.count_columns(counts)) for name, counts in by_match.items()],
        by_class=[(name, main_columns(scores)) for name, scores in evaluation.by_class.items()],
        by_image=[(name, main_columns(scores)) for name, scores in evaluation.by_image],
        ap_plot=evaluation.judged == "objects" and plot_ap(evaluation.comparisons, evaluation.class_names),
        training_plot=curves and plot_curves(curves),
        pictures=pictures,
        colours={"green": GREEN, "blue": BLUE, "red": RED},
    )


def _embedded(picture: bytes | Figure) -> str:
    if isinstance(picture, Figure):
        file = io.BytesIO()
        picture.savefig(file, format="png", dpi=110)
        picture = file.getvalue()
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}"
