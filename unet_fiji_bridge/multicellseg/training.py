"""Training a MultiCellSeg model."""

import numpy as np

from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.wounds import Drawn, drawn_in
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.multicellseg.cascade import SMALLEST_PATCH_PX
from unet_fiji_bridge.multicellseg.diagnosis import f_measures
from unet_fiji_bridge.multicellseg.fitting import fit_cascade
from unet_fiji_bridge.multicellseg.noise import only_noise
from unet_fiji_bridge.multicellseg.planes import resized, working_shape
from unet_fiji_bridge.multicellseg.prediction import predictor
from unet_fiji_bridge.multicellseg.samples import Sample, samples_of, truths_of, views_wanted
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.values.image import VoxelSize
from unet_fiji_bridge.values.jobs import PredictionSettings, TrainingJob
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.scaling import common_voxel_size

DEFAULT_PATCH_SIZE_PX = 20
_MOST_CELLS_LOST = 0.01


def train(job: TrainingJob) -> Model:
    drawn, patch_size_px = _drawn(job), int(job.options.get("patch_size", DEFAULT_PATCH_SIZE_PX))
    _check_options(job, patch_size_px)
    say(f"Training MultiCellSeg on outlines of the {drawn}, with patches of {patch_size_px} pixels.")
    voxel_size_um = common_voxel_size([example.image for example in job.examples])
    samples, shares = _samples(job, drawn, voxel_size_um, patch_size_px)
    _check_both_kinds(job, samples, patch_size_px)
    cascade = fit_cascade(samples, shares, patch_size_px, drawn)

    first, settings = job.examples[0], cascade.settings.model_dump()
    settings["noise_is_background"] = not _cells_look_like_noise(job, drawn, voxel_size_um)
    names, channels = first.labels.class_names, first.image.channels
    model = Model("multicellseg", "objects", names, channels, 2, voxel_size_um, settings, cascade.arrays)
    if job.validation_is_held_out:
        scores = f_measures(predictor([model], PredictionSettings()), list(truths_of(job.validation, drawn)))
        say(f"Validation F-measure: {scores.cells:.3f} for cells, {scores.background:.3f} for background.")
    return model


def _drawn(job: TrainingJob) -> Drawn:
    image, labels = job.examples[0].image.name, job.examples[0].labels
    if job.finds == "points":
        raise InputError(
            f"MultiCellSeg learns areas, but {image} and any other images are marked with points. "
            "Outline the wound or the cells, or leave out --method."
        )
    if labels.dims == 3:
        raise InputError(f"MultiCellSeg works on planes, but {image} is annotated in 3D. Give --dims 2.")
    if len(labels.class_names) > 1:
        raise InputError(
            f"MultiCellSeg learns one class, but {image} and any other images have "
            f"{listing(labels.class_names)}. Outline only the wound or only the cells, in all images alike."
        )
    if drawn := drawn_in(labels.class_names):
        return drawn
    raise InputError(
        f"The outlines in {image} could be the wound or the cells. "
        "Name the ROIs wound or cells, or give --drawn wound or --drawn cells."
    )


def _check_options(job: TrainingJob, patch_size_px: int) -> None:
    if job.base:
        raise InputError(
            "MultiCellSeg trains from the start in seconds. Leave out --from, and give all annotated images."
        )
    if patch_size_px < SMALLEST_PATCH_PX:
        raise InputError(f"--patch-size must be at least {SMALLEST_PATCH_PX} pixels, not {patch_size_px}.")
    if job.budget.minutes or job.budget.steps:
        say("MultiCellSeg needs no --minutes or --steps: it stops when its SVMs are fitted.")


def _samples(
    job: TrainingJob, drawn: Drawn, voxel_size_um: VoxelSize, patch_size_px: int
) -> tuple[list[Sample], list[float]]:
    """With the share of each: data sets count alike, and so do the planes of one."""
    rng, samples, shares = np.random.default_rng(job.seed), list[Sample](), list[float]()
    data_sets = [list(truths_of(data_set, drawn)) for data_set in job.data_sets]
    planes = sum(map(len, data_sets))
    views = views_wanted(planes)
    with reporter().task("Training") as progress:
        for truths in data_sets:
            for truth in truths:
                samples += samples_of(truth, voxel_size_um, patch_size_px, views, rng)
                shares += [1 / len(truths)] * views
                progress(len(samples) / (planes * views))
    return samples, shares


def _cells_look_like_noise(job: TrainingJob, drawn: Drawn, voxel_size_um: VoxelSize) -> bool:
    """As they can at a very low magnification."""
    noisy_px = cells_px = 0
    for image, frame, z, _, cells in truths_of(job.examples, drawn):
        noise = only_noise(image, frame, z, working_shape(image, voxel_size_um))
        noisy_px += int(np.count_nonzero(cells & (resized(noise, cells.shape) > 0.5)))
        cells_px += int(np.count_nonzero(cells))
    return noisy_px > _MOST_CELLS_LOST * cells_px


def _check_both_kinds(job: TrainingJob, samples: list[Sample], patch_size_px: int) -> None:
    is_background = np.concatenate([(s.background > s.cells)[s.known] for s in samples])
    if is_background.all() or not is_background.any():
        raise InputError(
            f"No patch of {patch_size_px} pixels in {job.examples[0].image.name} or any other image is "
            f"mostly {'cells' if is_background.any() else 'wound'}. Annotate images that show both, "
            "or give a smaller --patch-size."
        )
