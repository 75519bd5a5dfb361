"""The menu commands in ImageJ with its windows, as a user has it."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tifffile
from jpype import JClass

import unet_fiji_bridge as bridge
from tests.fiji import driver
from tests.fiji.driver import (
    begin,
    column,
    is_training,
    macro,
    opening,
    overlay,
    overlay_in,
    quoted,
    run,
    titles,
    until,
)
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.fiji.jobs import jobs_in
from unet_fiji_bridge.fiji.worker import running_workers, stop_workers
from unet_fiji_bridge.job_folders import jobs_folder


@pytest.fixture(scope="module")
def desktop(imagej_folder):
    with driver.driven("desktop", imagej_folder) as call:
        yield call


@pytest.fixture
def call(desktop):
    yield desktop
    desktop(driver.reset)


@pytest.fixture
def play(call):
    """Run a macro that is to succeed, and give what it returns."""

    def play(*lines):
        value, messages = call(macro, "\n".join(lines))
        assert not messages
        assert value != "[aborted]"
        return value

    return play


@pytest.fixture
def segment(nuclei_model):
    return lambda more="": run("UNet Segment", f"model=[{nuclei_model}] {more}")


def from_command_line(call, command, image, model, folder, *options):
    assert main([command, str(image), "--model", str(model), "-o", str(folder), *options]) == 0
    rois = call(overlay_in, folder / f"{image.stem}.overlay.tif")
    assert rois
    return rois


def test_the_recorded_segment_replays_as_the_command_line(call, play, pictures, nuclei_model, tmp_path):
    model = shutil.copy(nuclei_model, tmp_path / 'my [1], "new" b] c\\d.h5')
    expected = from_command_line(call, "segment", pictures / "plain.tif", model, tmp_path)
    play(opening(pictures / "plain.tif"))
    line = call(driver.use_dialog, "UNet Segment", [model], [0, 2, 3])
    assert line.startswith('run("UNet Segment", ')
    assert "\n" not in line
    assert call(overlay, "plain.tif") == expected

    call(driver.reset)
    play(opening(pictures / "plain.tif"), line)
    assert call(overlay) == call(driver.manager_rois) == expected
    assert call(titles) == ["plain.labels.tif", "plain.tif"]
    assert call(column, "area_px") == [str(len(pixels)) for *_, pixels in expected]


def test_the_recorded_train_and_segment_replay_as_the_command_line(
    call, play, pictures, nuclei_model, tmp_path
):
    data, model, plain = pictures / "annotated", tmp_path / "fiji.h5", pictures / "plain.tif"
    more = ["--from", str(nuclei_model), "--steps", "4", "--seed", "3"]
    assert main(["train", str(data), "-o", str(tmp_path / "cli.h5"), *more]) == 0
    expected = from_command_line(call, "segment", plain, tmp_path / "cli.h5", tmp_path)

    play(opening(data / "a.tif", data / "b.tif", plain))
    lines = [call(driver.use_dialog, "UNet Train", ["", model, nuclei_model, "", "", "", "steps=4 seed=3"])]
    assert "U-Net training" in call(titles)
    bottom, top = call(score_axis)
    assert bottom == 0 < 1 < top
    lines += [call(driver.use_dialog, "UNet Segment")]
    assert [line.count("\n") for line in lines] == [0, 0]

    call(driver.reset)
    model.unlink()
    play(opening(data / "a.tif", data / "b.tif", plain), *lines)
    assert call(overlay, "plain.tif") == expected
    ours, theirs = (bridge.load_model(path).arrays for path in (model, tmp_path / "cli.h5"))
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)


def score_axis():
    *_, bottom, top = driver.image("U-Net training").getWindow().getPlot().getLimits()[:4]
    return float(bottom), float(top)


def test_the_general_model_is_the_default_and_a_start_for_training(call, play, pictures, tmp_path):
    plain = pictures / "plain.tif"
    expected = from_command_line(call, "segment", plain, "general", tmp_path)
    for diameter in ("", "0"):
        play(opening(plain))
        line = call(driver.use_dialog, "UNet Segment", ["", "", diameter])
        assert call(overlay) == expected
    _, messages = call(macro, line.replace("diameter=0", "diameter=-3"))
    assert "--diameter must be a number above 0" in messages[0]
    model = tmp_path / "m.h5"
    play(run("UNet Train", f"data=[{pictures / 'annotated'}] from=general output=[{model}] steps=1"))
    assert "general" in call(driver.log).split("nucleus", 1)[1]
    assert bridge.load_model(model).class_names == ("nucleus",)


def test_the_image_is_read_from_memory_and_left_alone(call, play, pictures, segment):
    state = 'getSelectionBounds(x, y, w, h); getRawStatistics(n, mean); return getTitle() + is("changes") + '
    state += 'getInfo("image.directory") + getInfo("image.filename") + " " + x + " " + w + " " + mean;'
    edit = 'makeRectangle(64, 0, 64, 96); run("Set...", "value=100"); makeOval(3, 4, 20, 30);'
    before = play(opening(pictures / "plain.tif"), edit, 'rename("Zoë 細胞 [a], b/c");', state)
    assert play(segment("labels"), state) == before
    columns = [x for *_, pixels in call(overlay) for x, _ in pixels]
    assert 30 < max(columns) < 68
    assert "Zoë 細胞 [a], b/c.labels.tif" in call(titles)


def test_a_hyperstack_keeps_positions_and_calibration(call, play, pictures, nuclei_model, segment, tmp_path):
    series = pictures / "series.tif"
    expected = from_command_line(call, "segment", series, nuclei_model, tmp_path, "--channel", "2")
    play(
        opening(series), "Stack.setPosition(1, 2, 2);", segment("channel=2 labels probabilities roi_manager")
    )
    assert call(overlay) == call(driver.manager_rois) == expected
    facts = "getDimensions(w, h, c, z, t); getVoxelSize(x, y, d, unit); s = Stack.getFrameInterval();"
    for title in ("series.labels.tif", "series.probabilities.tif"):
        told = play(
            f'selectImage("{title}");', facts, 'return "" + z + " " + t + " " + x + " " + d + " " + s;'
        )
        assert told == "3 2 0.5 2 60"


def test_a_new_run_replaces_only_unchanged_results(call, play, pictures, nuclei_model, segment):
    detect = run("UNet Detect", f"model=[{nuclei_model}] roi_manager")
    play(
        opening(pictures / "plain.tif"),
        segment("roi_manager"),
        detect,
        detect,
        segment("min_size=9999 results roi_manager"),
    )
    assert call(overlay) == call(driver.manager_rois) == call(column, "id") == []
    assert call(titles) == ["plain.tif"]

    play(segment(), "Overlay.moveSelection(0, 50, 50); Overlay.hide;")
    corrected = call(overlay)
    assert play(segment(), "return getTitle();") == "plain.overlay.tif"
    assert call(overlay, "plain.tif") == corrected != call(overlay)


@pytest.mark.parametrize("source", ["menu", "file"])
def test_deleting_a_roi_is_a_correction_that_is_kept(
    call, play, pictures, nuclei_model, segment, tmp_path, source
):
    bridge.segment(pictures / "plain.tif", tmp_path, model=nuclei_model)
    play(opening(pictures / "plain.tif" if source == "menu" else tmp_path / "plain.overlay.tif"))
    if source == "menu":
        play(segment())
    title, whole = play("return getTitle();"), call(overlay)
    play("Overlay.removeSelection(Overlay.size - 1);", segment())
    assert call(overlay, title) == whole[:-1]
    assert call(overlay) == whole


def test_a_result_that_is_corrected_in_the_roi_manager_is_kept_and_learnt_from(
    call, play, pictures, segment, tmp_path
):
    delete = 'roiManager("select", 0); roiManager("delete"); run("Select None");'
    play(opening(pictures / "plain.tif"), segment("roi_manager"), delete)
    corrected = call(driver.manager_rois)
    assert "not mixed" in call(macro, segment("roi_manager"))[1][0]
    play(run("UNet Check Annotations"))
    assert counts_in(call(driver.log)) == [len(corrected)]

    drawn = call(overlay_in, pictures / "annotated/a.tif")
    play(opening(pictures / "annotated/a.tif"), run("UNet Train", f"output=[{tmp_path / 'm.h5'}] steps=1"))
    assert counts_in(call(driver.log))[-1] == len(corrected) + len(drawn)


def counts_in(log):
    """The number of objects in each table of classes."""
    tables = re.findall(r"Class +Objects\n(.*?)Ignored", log, re.DOTALL)
    return [sum(map(int, re.findall(r" (\d+)$", table, re.MULTILINE))) for table in tables]


def test_a_result_on_a_copy_counts_as_annotation_once_it_is_corrected(
    call, play, pictures, nuclei_model, segment, tmp_path
):
    train = run("UNet Train", f"output=[{tmp_path / 'm.h5'}] steps=1")
    evaluate = run("UNet Evaluate", f"model=[{nuclei_model}]")
    play(opening(pictures / "annotated/a.tif"), segment())
    drawn, found = (len(call(overlay, title)) for title in ("a.tif", "a.overlay.tif"))
    assert "are a model's result" in call(macro, evaluate)[1][0]
    play(train)
    assert counts_in(call(driver.log))[-1] == drawn
    play('selectImage("a.overlay.tif"); Overlay.removeSelection(0);', evaluate, train)
    assert counts_in(call(driver.log))[-1] == drawn + found - 1


def test_the_dialogs_propose_what_the_last_finished_training_made(call, play, pictures, tmp_path):
    first, second = (str(tmp_path / name) for name in ("my model.h5", "my model-2.h5"))
    play('call("ij.Prefs.set", "unet-fiji.model", "");', opening(pictures / "plain.tif"))
    with pytest.raises(AssertionError, match="has no annotations"):
        call(driver.use_dialog, "UNet Train", ["", first])
    assert call(driver.proposed_texts, "UNet Train")[1] == first
    assert call(driver.proposed_texts, "UNet Detect")[0] == "general"

    play(opening(pictures / "annotated/a.tif"), run("UNet Check Annotations"))
    assert "has no annotations" not in call(driver.log)
    assert str(jobs_folder()) not in call(driver.log)
    call(driver.use_dialog, "UNet Train", ["", first, "", "", "", "", "steps=1"])
    assert call(driver.proposed_texts, "UNet Segment")[0] == first
    assert call(driver.proposed_texts, "UNet Train")[1] == second


def test_the_users_roi_manager_annotates_and_is_never_filled(call, play, pictures, segment, tmp_path):
    draw = 'makeOval(9, 9, 20, 20); Roi.setName("spore"); roiManager("add"); run("Select None");'
    play(opening(pictures / "plain.tif"), draw, run("UNet Check Annotations"))
    assert call(titles) == ["plain.annotations.png", "plain.tif"]
    play(segment(), run("UNet Check Annotations"), run("UNet Check Annotations", "rois=manager"))
    play('selectImage("plain.tif");', run("UNet Train", f"output=[{tmp_path / 'm.h5'}] steps=1"))
    assert counts_in(call(driver.log)) == [1, 1, 1, 1]
    _, messages = call(macro, segment("roi_manager"))
    assert "not mixed" in messages[0]
    assert [name for name, *_ in call(driver.manager_rois)] == ["spore"]


@pytest.mark.parametrize("mode", ["", "setBatchMode(true);"])
def test_a_failure_shows_the_backends_message_and_stops_the_caller(call, pictures, segment, mode):
    value, messages = call(macro, mode + opening(pictures / "series.tif") + segment() + 'return "went on";')
    assert value == "[aborted]"
    assert messages[0].startswith("series.tif has 2 channels")
    assert len(messages) == 1
    assert "Exception" not in call(driver.window_titles)


def test_evaluate_fills_the_table(call, play, pictures, nuclei_model):
    data = pictures / "annotated"
    play(run("UNet Evaluate", f"model=[{nuclei_model}] data=[{data}] results"))
    expected = bridge.evaluate(data, model=nuclei_model).by_image
    assert call(column, "image") == ["a.tif", "b.tif"]
    assert list(map(float, call(column, "seg"))) == pytest.approx([s.seg for _, s in expected], abs=1e-3)


def test_a_mask_is_embedded_and_extracted(play, pictures, tmp_path):
    mask = np.zeros((96, 128), np.uint16)
    mask[10:30, 20:50], mask[50:60, 5:9] = 1, 7
    tifffile.imwrite(tmp_path / "my mask.tif", mask)
    play(
        opening(tmp_path / "my mask.tif", pictures / "plain.tif"),
        run("UNet Embed Mask", "mask=[my mask.tif]"),
        run("UNet Extract Mask"),
        f'selectImage("plain.labels.tif"); save({quoted(tmp_path / "back.tif")});',
    )
    assert np.array_equal(tifffile.imread(tmp_path / "back.tif"), mask)


def test_wound_area_gives_outlines_table_and_plot(call, play, tmp_path):
    frames = np.random.default_rng(0).normal(120, 25, (2, 200, 300)).clip(0, 255).astype(np.uint8)
    frames[0, :, 70:230] = frames[1, :, 100:200] = 120
    tifffile.imwrite(tmp_path / "assay.tif", frames, imagej=True, metadata={"axes": "TYX"})
    expected = bridge.wound(tmp_path / "assay.tif", tmp_path)
    play(opening(tmp_path / "assay.tif"), run("UNet Wound Area"))
    assert call(overlay) == call(overlay_in, tmp_path / "assay.overlay.tif")
    assert call(column, "wound_area_px") == [str(row["wound_area_px"]) for row in expected.table]
    assert len(call(titles)) == 2


@pytest.mark.parametrize("name", ["Detect", "Check Annotations", "Evaluate", "Embed Mask", "Wound Area"])
def test_the_other_dialogs_record_one_line(call, play, pictures, nuclei_model, name):
    play(
        'newImage("mask", "8-bit black", 128, 96, 1); setPixel(3, 3, 1);',
        opening(pictures / "annotated/a.tif"),
    )
    line = call(driver.use_dialog, f"UNet {name}", [nuclei_model] * (name in ("Detect", "Evaluate")))
    if name == "Embed Mask":
        line += call(driver.use_dialog, "UNet Extract Mask")
        assert "a.labels.tif" in call(titles)
    assert line.startswith(f'run("UNet {name}", ')
    assert "\n" not in line


def worker_has_stopped():
    # The macro may still delete an event before Esc reaches it.
    with suppress(FileNotFoundError):
        return any("stopped" in path.read_text() for path in jobs_folder().glob("*/[0-9]*.event"))
    return False


def test_escape_stops_a_training_that_can_be_resumed(call, play, pictures, imagej_folder, segment, tmp_path):
    options = f"data=[{pictures / 'annotated'}] output=[{tmp_path / 'm.h5'}]"
    call(begin, run("UNet Train", f"{options} steps=1000000") + 'print("went on");')
    until(lambda: call(is_training))
    # Meanwhile a second ImageJ is served.
    with driver.driven("batch", imagej_folder) as other:
        count, _ = other(macro, opening(pictures / "plain.tif") + segment() + 'return "" + Overlay.size;')
    assert int(count) > 0
    assert len(running_workers()) > 1

    call(driver.press_escape)
    until(worker_has_stopped)
    assert "went on" not in call(driver.log)
    play(run("UNet Train", f"{options} resume minutes=0.001"))
    assert "Resuming at step" in call(driver.log)
    assert (tmp_path / "m.h5").exists()
    for job in jobs_in(jobs_folder()):
        for path in (job.folder, job.folder / "beat"):
            with suppress(FileNotFoundError):
                os.utime(path, (0, 0))
    until(lambda: not jobs_in(jobs_folder()))


def kill_workers_while(code):
    answer = []
    thread = driver.start_macro(code, "", answer)
    until(is_training)
    for process_id in running_workers():
        os.kill(process_id, 9)
    return driver.dismiss_messages(thread.is_alive), answer


def test_a_dead_worker_is_reported_and_replaced(call, play, pictures, segment, tmp_path):
    train = run("UNet Train", f"data=[{pictures / 'annotated'}] output=[{tmp_path / 'm.h5'}] steps=1000000")
    messages, answer = call(kill_workers_while, train)
    assert "ended in the middle" in messages[0]
    assert answer == ["[aborted]"]
    play(opening(pictures / "plain.tif"), segment())
    assert call(overlay, "plain.tif")


def test_the_worker_stays_warm_but_reads_a_changed_model(call, play, pictures, nuclei_model, tmp_path):
    path, model = tmp_path / "m.h5", bridge.load_model(nuclei_model)
    workers, earlier = [], set(jobs_folder().glob("*.job"))
    for name in ("Zoë", "cell"):
        bridge.save_model(replace(model, class_names=(name,)), path)
        play(opening(pictures / "plain.tif"), run("UNet Segment", f"model=[{path}] results"))
        assert call(overlay)[0][0] == f"{name}#1"
        assert call(column, "class")[0] == name
        workers.append(set(running_workers()))
    assert workers[0] & workers[1]
    until(lambda: set(jobs_folder().glob("*.job")) <= earlier)


def test_the_folder_example_runs_without_windows_and_its_worker_exits_when_idle(
    imagej_folder, pictures, nuclei_model, tmp_path, monkeypatch
):
    stop_workers()
    monkeypatch.setenv("UNET_FIJI_IDLE_SECONDS", "2")
    images = shutil.copytree(pictures / "annotated", tmp_path / "in")
    shutil.copy(pictures / "plain.tif", images)
    example = (imagej_folder / "plugins/U-Net Bridge/examples/segment-a-folder.ijm").read_text()
    with driver.driven("batch", imagej_folder) as call:
        assert call(macro, example, f"{nuclei_model}|{images}|{tmp_path}") == ("None", [])
        for path in images.iterdir():
            expected = from_command_line(call, "segment", path, nuclei_model, tmp_path / "cli")
            assert call(overlay_in, tmp_path / f"{path.stem}.overlay.tif") == expected
            assert len((tmp_path / f"{path.stem}.csv").read_text().splitlines()) == len(expected) + 1
        correct = opening(result := tmp_path / "a.overlay.tif") + "Overlay.removeSelection(0);"
        call(macro, f"{correct} save({quoted(result)}); close();")
        corrected = result.read_bytes()
        assert call(macro, example, f"{nuclei_model}|{images}|{tmp_path}")[0] == "[aborted]"
        assert result.read_bytes() == corrected
        assert call(run_on_hidden_image, pictures / "plain.tif", nuclei_model) == call(
            overlay_in, tmp_path / "cli" / "plain.overlay.tif"
        )
    until(lambda: not running_workers())


def answer_the_example(code, folder, first, second):
    """As a user: through the real file choosers and prompts, drawing with the B key's command."""
    JClass("ij.Prefs").useJFileChooser = True
    thread = driver.start_macro(code)
    driver.choose_file(folder)
    driver.choose_file(first)
    # Without an outline, it asks again.
    driver.answer_prompt(lambda: None)
    driver.answer_prompt(partial(draw, (50, 40, 20, 20)))
    driver.answer_question("Yes")
    driver.choose_file(second)
    driver.answer_prompt(partial(draw, (70, 20, 9, 9)))
    driver.answer_question("No")
    return driver.dismiss_messages(thread.is_alive)


def draw(box):
    """And then look at another window."""
    driver.image().setRoi(JClass("ij.gui.OvalRoi")(*box))
    JClass("ij.IJ").run(driver.image(), "Add Selection...", "")
    JClass("ij.IJ").createImage("another", "8-bit black", 9, 9, 1).show()


def test_the_example_trains_corrects_and_trains_again(call, imagej_folder, pictures, tmp_path):
    example = (imagej_folder / "plugins/U-Net Bridge/examples/annotate-train-correct.ijm").read_text()
    earlier = shutil.copy(pictures / "annotated/a.tif", tmp_path / "annotated-1.tif")
    code, plain = example.replace("minutes=2", "steps=2"), pictures / "plain.tif"
    assert call(answer_the_example, code, tmp_path, plain, plain) == []
    assert earlier.read_bytes() == (pictures / "annotated/a.tif").read_bytes()
    assert len(call(overlay_in, tmp_path / "annotated-2.tif")) == 1
    *found, (_, _, drawn) = call(overlay_in, tmp_path / "annotated-3.tif")
    assert len(found) == len(bridge.segment(plain, model=tmp_path / "model-2.h5").rois)
    assert min(drawn)[0] == 70
    assert call(driver.log).endswith(f"The latest model is {tmp_path / 'model-3.h5'}\n")
    assert bridge.load_model(tmp_path / "model-3.h5").class_names == ("nucleus",)


def run_on_hidden_image(path, model):
    imp = JClass("ij.IJ").openImage(str(path))
    JClass("ij.IJ").run(imp, "UNet Segment", f"model=[{model}]")
    return driver.shapes(imp.getOverlay().toArray())
