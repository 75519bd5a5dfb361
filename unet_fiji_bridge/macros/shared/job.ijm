// Hands the options to the Python worker and does as it says. fiji/jobs.py is the other side.
// The installer sets PYTHON.

var gJob = "";
var gImage = 0;

function runJob(command) {
    setProperty("unet-fiji.error", "");
    gImage = callersImage();
    makeCallerStoppable();
    here = whereabouts();
    gJob = "" + decode(here[0]) + "/" + call("java.util.UUID.randomUUID") + ".job/";
    File.makeDirectory(gJob);
    beat();
    working = "" + call("java.lang.System.getProperty", "user.dir");
    put("request", command + " " + encode(gOptions) + " " + encode(working) + " " + isHeadless() + " " + here[1]);
    showStatus("U-Net: starting");

    number = 1;
    heard = getTime();
    beaten = heard;
    while (true) {
        path = gJob + number + ".event";
        if (File.exists(path)) {
            words = split(File.openAsString(path), " \n");
            ok = File.delete(path);
            for (i = 0; i < words.length; i++) words[i] = "" + decode(words[i]);
            if (words[0] == "done") return finish();
            obey(words, number);
            number++;
            heard = getTime();
        } else {
            wait(4);
            silence = getTime() - heard;
            if (silence > 3000 || (silence > 200 && File.exists(gJob + "request"))) {
                ok = launch(gJob);
                heard = getTime();
            }
        }
        if (abs(getTime() - beaten) > 250) beaten = beat();
    }
}

// Fiji runs a command in a pooled thread. That does not know which image is current in the caller's batch
// mode, and may still hold the current image of an earlier command.
function callersImage() {
    if (nImages == 0) return 0;
    version = "" + call("ij.IJ.getVersion");
    if (indexOf(version, "/") < 0) return getImageID();
    latest = "" + call("ij.macro.Interpreter.getLastBatchModeImage");
    leftOver = "" + call("ij.WindowManager.getTempCurrentImage");
    if (latest != "null") {
        id = parseInt(replace(latest, "(?s).*\\((-[0-9]+)\\), .*", "$1"));
        if (isOpen(id)) selectImage(id);
    } else if (leftOver != "null") {
        title = "" + call("ij.WindowManager.getCurrentWindow");
        if (!isOpen(title)) return 0;
        selectImage(title);
    }
    return getImageID();
}

// Until a command has run from here, ImageJ lets the calling macro go on after Esc, and reports our
// errors as faults in its code.
function makeCallerStoppable() {
    ownBatch = hideNewImages();
    newImage("unet-fiji", "8-bit black", 1, 1, 1);
    run("Select None");
    close();
    if (gImage != 0) selectImage(gImage);
    if (ownBatch) setBatchMode(false);
}

function obey(words, number) {
    verb = words[0];
    if (verb == "say") print(words[1]);
    else if (verb == "progress") showTask(words[1], words[2]);
    else if (verb == "plot") showCurves(words);
    else if (verb == "table") showTable(words);
    else if (verb == "failed") fail(words[1]);
    else {
        if (verb == "manager" && !is("Batch Mode") && !managerIsOpen()) run("ROI Manager...");
        ownBatch = hideNewImages();
        if (verb == "send") sendImages(words[1], words[2], number);
        else if (verb == "overlay") showOverlay(words[1], words[2]);
        else if (verb == "manager") fillManager(words[1]);
        else if (verb == "image") showImage(words[1], words[2]);
        if (ownBatch) setBatchMode(false);
    }
}

// Whether we began the batch mode. Ending one that the caller began would discard its hidden images.
function hideNewImages() {
    if (!is("Batch Mode")) {
        setBatchMode(true);
        return true;
    }
    // An image that a script passed to IJ.run is in no list, and would be lost once another is current.
    if (!hasWindows() && nImages > 0) setBatchMode("show");
    return false;
}

// Esc ends a macro without any clean-up, so the worker stops when this file stops changing.
function beat() {
    now = getTime();
    File.saveString(d2s(now, 0), gJob + "beat");
    return now;
}

function put(name, text) {
    File.saveString(text, gJob + "partial");
    ok = File.rename(gJob + "partial", gJob + name);
}

// The jobs folder, encoded, and the id of this process.
function whereabouts() {
    key = "unet-fiji.jobs." + PYTHON;
    words = split("" + call("java.lang.System.getProperty", key, ""), " ");
    if (words.length == 2) {
        if (File.isDirectory(decode(words[0]))) return words;
    }
    words = launch("--folder");
    setProperty(key, "" + words[0] + " " + words[1]);
    return words;
}

// ImageJ would print the earlier value in the Log, if nothing took it.
function setProperty(key, value) {
    earlier = call("java.lang.System.setProperty", key, value);
}

function launch(argument) {
    python = "" + decode(PYTHON);
    answer = exec(python, "-P", "-m", "unet_fiji_bridge.fiji.launch", argument);
    at = indexOf(answer, "unet-fiji:");
    if (at < 0) {
        fail("U-Net Bridge cannot be started with " + python + ". " + answer +
            "\nIf Python has been moved or removed, run `unet-fiji install-fiji` again.");
    }
    words = split(substring(answer, at), " \r\n");
    if (words[1] == "failed") fail(decode(words[2]));
    return Array.slice(words, 2);
}

function finish() {
    if (gJob != "") File.saveString("", gJob + "closed");
    if (gOpenedWindow && gImage != 0) reselect();
    else if (gImage != 0 && isOpen(gImage)) {
        if (getImageID() != gImage) selectImage(gImage);
    }
    showProgress(1);
    showStatus("");
    return 0;
}

// A new window becomes the current image a moment after it opens, and must not overtake the user's.
function reselect() {
    wait(200);
    if (isOpen(gImage)) selectImage(gImage);
}

// Unlike exit(message), IJ.error also stops the macro that called us. A run() after it would undo that.
function fail(message) {
    finish();
    setProperty("unet-fiji.error", message);
    hadTrace = isOpen("Exception");
    if (hasWindows()) message = "" + wrapped(message);
    call("ij.IJ.error", message);
    // The error stops some threads by an exception, for which call() opens a window.
    if (!hadTrace && isOpen("Exception")) close("Exception");
    exit;
}

// ImageJ's message box makes one line as wide as it has to.
function wrapped(text) {
    return replace(text, "(.{60,90}) ", "$1\n");
}
