"""Real ImageJ inside the test process, as the judge of what we read, fill and write."""

import faulthandler
import os
from pathlib import Path

import pytest

DEBIAN_JAR = "/usr/share/java/ij.jar"


@pytest.fixture(scope="session")
def ij():
    """The Java package `ij`, headless, from the jar named by IMAGEJ_JAR. Strings come back as `str`."""
    import jpype

    jar = Path(os.environ.get("IMAGEJ_JAR", DEBIAN_JAR))
    if not jar.is_file():
        pytest.skip(f"needs ImageJ, and there is no {jar}: set IMAGEJ_JAR to an ij.jar")
    try:
        jvm = jpype.getDefaultJVMPath()
    except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException) as error:
        pytest.skip(f"needs Java: {error}")
    # The JVM raises and handles segmentation faults in its normal work, which Python would report as crashes.
    faulthandler.disable()
    jpype.startJVM(
        "-Djava.awt.headless=true",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        jvmpath=jvm,
        classpath=[str(jar)],
        convertStrings=True,
        interrupt=False,
    )
    return jpype.JPackage("ij")
