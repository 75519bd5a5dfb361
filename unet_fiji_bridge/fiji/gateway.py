"""Starting pyimagej on a local Fiji, and running the menu commands from Python."""

import os
from typing import Any

import imagej
import scyjava
from jpype import JClass, JException

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.image_plus import JavaObject
from unet_fiji_bridge.fiji.locations import bundled_java, choose_fiji
from unet_fiji_bridge.files import PathLike

_ERROR_PROPERTY = "unet-fiji.error"


def start(fiji: PathLike | None = None, *, headless: bool = True) -> JavaObject:
    """The gateway that `imagej.init` gives, for a Fiji on this computer and without downloading a Java.

    Call it once, before anything else has started Java.
    """
    folder = choose_fiji(fiji)
    jars = [jar for part in ("jars", "plugins") for jar in sorted((folder / part).rglob("*.jar"))]
    if not any(jar.name.startswith("imagej-legacy") for jar in jars):
        raise InputError(f"{folder} is not a Fiji or ImageJ2, which pyimagej needs. Get one from fiji.sc.")
    if scyjava.jvm_started():
        raise InputError("Java is running already, and can start only once. Use the gateway that you have.")
    if java := bundled_java(folder):
        os.environ.setdefault("JAVA_HOME", str(java))
    # Importing imagej asks Maven for this library, even when it is at hand.
    if any(jar.name.startswith("imglib2-imglyb") for jar in jars):
        scyjava.config.endpoints.clear()
    scyjava.config.set_java_constraints(fetch="never")
    scyjava.config.add_classpath(*map(str, jars))
    scyjava.config.add_options(
        [
            f"-Djava.awt.headless={str(headless).lower()}",
            f"-Dimagej.dir={folder}",
            f"-Dplugins.dir={folder / 'plugins'}",
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
        ]
    )
    # Otherwise Ctrl-C ends the process before a training can write its checkpoint.
    scyjava.config.add_kwargs(interrupt=False)
    # With fetch="never", imagej.init fails if it has to start Java itself.
    scyjava.start_jvm()
    return imagej.init(str(folder), mode="headless" if headless else "interactive")


def run_command(command: str, imp: JavaObject | None = None, /, **options: Any) -> None:
    """Run a menu command as a macro would, and raise its error. True names a flag, and a list repeats a key.

    >>> run_command("UNet Segment", imp, model="my model.h5", results=True)  # doctest: +SKIP
    """
    words = [
        f"{key.removesuffix('_')}=[{value}]"
        for key, given in options.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]
    ij, system = JClass("ij.IJ"), JClass("java.lang.System")
    if not JClass("ij.Menus").getCommands().containsKey(command):
        raise InputError(f"Fiji has no command {command!r}. Run `unet-fiji install-fiji` before it starts.")
    # Fiji runs the command in another thread, which sees only images that are shown, window or not.
    if imp is not None:
        if imp.getID() not in list(JClass("ij.WindowManager").getIDList() or ()):
            imp.show()
        ij.selectWindow(imp.getID())
    system.setProperty(_ERROR_PROPERTY, "")
    try:
        # With no options at all, ImageJ would open the dialog.
        ij.run(command, " ".join(words) or " ")
    except JException:
        if not str(system.getProperty(_ERROR_PROPERTY)):
            raise
    if message := str(system.getProperty(_ERROR_PROPERTY)):
        raise InputError(message)
