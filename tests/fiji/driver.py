"""A real ImageJ in a process of its own, since Java starts only once and these tests need it in several ways.

`driven` gives a function that runs any of the others in that process.
"""

import multiprocessing
import os
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jpype
from jpype import JClass

from tests.real_imagej import DEBIAN_JAR

JAR = Path(os.environ.get("IMAGEJ_JAR", DEBIAN_JAR))
PATIENCE_S = 180
gateway = None


@contextmanager
def driven(kind, fiji):
    """`kind` is "desktop" (ImageJ under Xvfb), "batch" (without its windows), "gateway" (pyimagej), or
    "script" for code that starts the gateway itself.
    """
    with ExitStack() as stack:
        display = "" if kind in ("gateway", "script") else stack.enter_context(_xvfb())
        pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        # ImageJ's windows would keep Java, and so the process, alive.
        stack.callback(os.kill, pool.submit(os.getpid).result(), 9)

        def call(function, *arguments):
            return pool.submit(function, *arguments).result(PATIENCE_S)

        call(_start, kind, fiji, display)
        yield call


@contextmanager
def _xvfb():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def _start(kind, fiji, display):
    global gateway
    os.environ["DISPLAY"] = display
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=Cp1252"]
    if kind in ("gateway", "script"):
        import scyjava

        from unet_fiji_bridge.fiji import start

        scyjava.config.add_options([*options, f"-Duser.home={fiji}"])
        gateway = start(fiji) if kind == "gateway" else None
        return
    options += [f"-Duser.home={fiji}", f"-Dplugins.dir={fiji}"]
    jpype.startJVM(*options, classpath=[str(JAR)])
    if kind == "desktop":
        JClass("ij.ImageJ")(JClass("ij.ImageJ").EMBEDDED)


def until(condition):
    deadline = time.monotonic() + PATIENCE_S / 2
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return answer


def macro(code, argument=""):
    """What the macro returns, and the text of each message box, which gets its OK."""
    answer = []
    thread = start_macro(code, argument, answer)
    messages = dismiss_messages(thread.is_alive)
    return answer[0], messages


def start_macro(code, argument="", answer=None):
    def run():
        # As ImageJ names the threads of its own macros. It stops them differently from others.
        JClass("java.lang.Thread").currentThread().setName("Test_Macro$")
        value = str(JClass("ij.IJ").runMacro(code, argument))
        if answer is not None:
            answer.append(value)

    thread = threading.Thread(target=run)
    thread.start()
    return thread


def dismiss_messages(is_running):
    messages = []

    def over():
        for box in waiting_dialogs("java.awt.Dialog"):
            if not box.getTitle().startsWith("UNet"):
                messages.append(" ".join(_lines_in(box)))
                box.dispose()
        return not is_running()

    until(over)
    return messages


def _lines_in(component):
    if isinstance(component, JClass("ij.gui.MultiLineLabel")):
        lines = component.getClass().getDeclaredField("lines")
        lines.setAccessible(True)
        yield from map(str, lines.get(component))
    elif isinstance(component, JClass("java.awt.Container")):
        for part in component.getComponents():
            yield from _lines_in(part)


def windows(class_name="java.awt.Window"):
    if JClass("java.awt.GraphicsEnvironment").isHeadless():
        return []
    shown = JClass("java.awt.Window").getWindows()
    return [each for each in shown if each.isShowing() and isinstance(each, JClass(class_name))]


def waiting_dialogs(class_name):
    """A dialog shows a moment before its thread waits for it. Closed in between, it is waited for forever."""
    shown = windows(class_name)
    return shown if shown and _is_in("WaitDispatchSupport") else []


def _is_in(*places):
    """Whether one of Java's threads has all of them on its stack."""
    stacks = (" ".join(map(str, stack)) for stack in JClass("java.lang.Thread").getAllStackTraces().values())
    return any(all(place in stack for place in places) for stack in stacks)


def window_titles():
    return sorted(str(each.getTitle()) for each in windows("java.awt.Frame"))


def open_dialog(command):
    """As from the menu: in a thread of ImageJ's, without options."""
    JClass("ij.IJ").doCommand(command)
    return until(lambda: waiting_dialogs("ij.gui.GenericDialog"))[0]


def use_dialog(command, texts=(), ticks=()):
    """Fill in the first text fields, tick boxes by index, press OK, and return what the recorder wrote."""
    recorder = JClass("ij.plugin.frame.Recorder")()
    dialog = open_dialog(command)
    for field, text in zip(dialog.getStringFields(), texts, strict=False):
        field.setText(str(text))
    for index in ticks:
        dialog.getCheckboxes().get(index).setState(True)
    _press(dialog, 0)
    messages = dismiss_messages(lambda: is_running(command))
    recorded = str(recorder.getText())
    recorder.close()
    assert not messages, messages
    return recorded.strip()


def proposed_texts(command):
    """What the dialog's text fields hold when it opens."""
    dialog = open_dialog(command)
    texts = [str(field.getText()) for field in dialog.getStringFields()]
    _press(dialog, 1)
    until(lambda: not is_running(command))
    return texts


def _press(dialog, number):
    # In AWT's thread, as a real click. From any other, the macro would read the dialog while it is closing.
    click = JClass("java.awt.event.ActionEvent")(dialog.getButtons()[number], 0, "")
    JClass("java.awt.EventQueue").invokeAndWait(lambda: dialog.actionPerformed(click))


def choose_file(path):
    """In the Swing file chooser that is about to show."""
    chooser = until(lambda: waiting_dialogs("javax.swing.JDialog"))[0].getContentPane().getComponent(0)

    def choose():
        chooser.setSelectedFile(JClass("java.io.File")(str(path)))
        chooser.approveSelection()

    JClass("java.awt.EventQueue").invokeAndWait(choose)


def answer_prompt(action):
    """Do as a macro's `waitForUser` says, and press OK."""
    prompt = until(lambda: windows("ij.gui.WaitForUserDialog"))[0]
    # It too shows a moment before it is waited for.
    until(lambda: _is_in("Object.wait", "WaitForUserDialog"))
    action()
    prompt.close()


def answer_question(answer):
    question = until(lambda: waiting_dialogs("ij.gui.YesNoCancelDialog"))[0]
    parts = (part for panel in question.getComponents() for part in getattr(panel, "getComponents", list)())
    button = next(part for part in parts if answer in str(part).partition("label=")[2])
    click = JClass("java.awt.event.ActionEvent")(button, 0, answer)
    JClass("java.awt.EventQueue").invokeAndWait(lambda: question.actionPerformed(click))


def is_running(command):
    return any(
        command in str(each.getName()) for each in JClass("java.lang.Thread").getAllStackTraces().keySet()
    )


def press_escape():
    event = JClass("java.awt.event.KeyEvent")
    window = JClass("ij.IJ").getInstance()
    window.keyPressed(event(window, event.KEY_PRESSED, 0, 0, event.VK_ESCAPE, event.CHAR_UNDEFINED))


def log():
    return str(JClass("ij.IJ").getLog())


def reset():
    manager = JClass("ij.WindowManager")
    for number in manager.getIDList() or ():
        image = manager.getImage(number)
        image.changes = False
        image.close()
    manager.setTempCurrentImage(None)
    JClass("ij.measure.ResultsTable").getResultsTable().reset()
    if windows():
        JClass("ij.IJ").log("\\Clear")
        if rois := JClass("ij.plugin.frame.RoiManager").getInstance2():
            rois.reset()
            rois.close()


def image(title=None):
    manager = JClass("ij.WindowManager")
    return manager.getImage(title) if title else manager.getCurrentImage()


def begin(code):
    start_macro(code)


def is_training():
    return image("U-Net training") is not None


def titles():
    return sorted(map(str, JClass("ij.WindowManager").getImageTitles()))


def shapes(rois):
    """ImageJ's own view of each ROI: name, position and covered pixels."""
    return [
        (
            str(roi.getName()),
            (int(roi.getPosition()), int(roi.getZPosition()), int(roi.getTPosition())),
            sorted((int(point.x), int(point.y)) for point in roi.getContainedPoints()),
        )
        for roi in rois
    ]


def overlay(title=None):
    rois = image(title).getOverlay()
    return [] if rois is None else shapes(rois.toArray())


def overlay_in(path):
    return shapes(JClass("ij.IJ").openImage(str(path)).getOverlay().toArray())


def manager_rois():
    return shapes(JClass("ij.plugin.frame.RoiManager").getInstance2().getRoisAsArray())


def column(name):
    table = JClass("ij.measure.ResultsTable").getResultsTable()
    return [str(table.getStringValue(name, row)) for row in range(table.size())]


def quoted(text):
    """As a string in the macro language."""
    return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def run(command, options=" "):
    return f"run({quoted(command)}, {quoted(options)});"


def opening(*paths):
    return "".join(f"open({quoted(path)});" for path in paths)
