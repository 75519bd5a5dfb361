// What this ImageJ can show.

function isHeadless() {
    headless = "" + call("java.awt.GraphicsEnvironment.isHeadless");
    if (headless == "true") return true;
    return false;
}

// ImageJ's -batch has a display, but opens no windows on it.
function hasWindows() {
    toolbar = "" + call("ij.IJ.getInstance");
    if (toolbar == "null") return false;
    return !isHeadless();
}
