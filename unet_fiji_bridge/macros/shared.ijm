// The part that every command shares: it hands the options to the Python worker and does as the worker says.
// `unet-fiji install-fiji` joins it to each command, since the macro language has no includes, and sets
// PYTHON and MORE_HELP before it. All text in the job's files is URL-encoded, because ImageJ reads and
// writes in the platform's character set.

var gOptions = "";
var gJob = "";
var gImage = 0;
var gOverlaySize = 0;
var gOpenedWindow = false;

// ---- Dialogs

// Call this first. A calling macro's options go to the worker as they are: a dialog would drop a misspelt key.
function needsDialog() {
    given = "" + call("ij.Macro.getOptions");
    if (given == "null") return hasWindows();
    gOptions = given;
    return false;
}

function showDialog(help) {
    Dialog.addString("More options", "", 32);
    Dialog.addHelp("<html><body style='width:560px'>" + help + decode(MORE_HELP));
    Dialog.show();
}

function option(key, value) {
    gOptions = gOptions + " " + key + "=[" + value + "]";
}

function flag(key) {
    if (Dialog.getCheckbox()) gOptions = gOptions + " " + key;
}

// Only dialogs remember. A recorded line depends on its own options alone.
function remembered(key) {
    return "" + call("ij.Prefs.get", "unet-fiji." + key, "");
}

function remember(key, value) {
    call("ij.Prefs.set", "unet-fiji." + key, value);
}

function rememberedOption(key, memory) {
    value = Dialog.getString();
    remember(memory, value);
    option(key, value);
}

// For the commands that have no default model.
function addModelField() {
    model = "" + remembered("model");
    if (model == "") model = "general";
    Dialog.addFile("Model (a file, or general)", model);
}

// The last fields before More options, in the commands that can run on a server.
function addHostFields() {
    Dialog.setInsets(15, 0, 5);
    Dialog.addString("Host (empty: this computer)", remembered("host"), 32);
    Dialog.addString("Remote_program (empty: unet-fiji)", remembered("remote-program"), 32);
}

function hostOptions() {
    rememberedOption("host", "host");
    rememberedOption("remote_program", "remote-program");
}

// ---- The job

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

// ---- From Fiji to the worker

// Each answer is a line with the file and the title of an image.
function sendImages(which, title, number) {
    answer = "";
    if (which == "manager") {
        answer = "" + savedManager("" + number + "-manager.tif");
    } else if (which == "current") {
        if (gImage != 0 && isOpen(gImage)) {
            selectImage(gImage);
            gOverlaySize = Overlay.size;
            answer = "" + savedCopy("" + number + "-current.tif");
        }
    } else {
        ids = newArray(nImages);
        for (i = 0; i < ids.length; i++) {
            selectImage(i + 1);
            ids[i] = getImageID();
        }
        for (i = 0; i < ids.length; i++) {
            selectImage(ids[i]);
            wanted = Overlay.size > 0;
            // == would ignore case.
            if (which == "titled") wanted = startsWith(getTitle(), title) && startsWith(title, getTitle());
            if (wanted) answer = answer + savedCopy("" + number + "-" + i + ".tif");
        }
    }
    if (gImage != 0 && isOpen(gImage)) selectImage(gImage);
    put("" + number + ".answer", answer);
}

// Saving the image itself would clear its changed flag and point it at the job's file.
function savedCopy(name) {
    title = getTitle();
    duplicateWhole();
    save(gJob + name);
    close();
    beat();
    return name + " " + encode(title) + "\n";
}

// Duplicate crops to a selection, leaves out an overlay that is hidden, and turns a mask in it into colours.
function duplicateWhole() {
    original = getImageID();
    selected = selectionType() >= 0;
    overlaid = Overlay.size > 0;
    if (overlaid) Overlay.copy;
    if (selected) run("Select None");
    run("Duplicate...", "title=unet-fiji duplicate");
    copy = getImageID();
    if (overlaid) Overlay.paste;
    if (selected) {
        selectImage(original);
        run("Restore Selection");
        selectImage(copy);
        run("Restore Selection");
    }
}

function savedManager(name) {
    if (!managerIsOpen()) return "";
    if (RoiManager.size == 0) return "";
    newImage("unet-fiji", "8-bit black", 1, 1, 1);
    run("From ROI Manager");
    save(gJob + name);
    close();
    return name + " manager\n";
}

// ---- From the worker to Fiji

// ROIs arrive as the overlay of a 1 x 1 TIFF. With a title, they go onto a copy of the image.
function showOverlay(name, title) {
    if (!isOpen(gImage)) return;
    selectImage(gImage);
    // The user may have gone on drawing while the job ran.
    if (title == " " && Overlay.size != gOverlaySize) title = "Result of " + getTitle();
    if (title != " ") {
        duplicateWhole();
        rename(unusedTitle(title));
        gImage = getImageID();
    }
    open(gJob + name);
    count = Overlay.size;
    if (count > 0) Overlay.copy;
    close();
    selectImage(gImage);
    if (count == 0) Overlay.remove;
    else {
        Overlay.paste;
        Overlay.show;
    }
}

// One that batch mode has made is hidden, and belongs to a single macro.
function managerIsOpen() {
    if (isHeadless()) return false;
    manager = "" + call("ij.plugin.frame.RoiManager.getRawInstance");
    if (manager == "null") return false;
    return true;
}

function fillManager(name) {
    if (!managerIsOpen()) {
        fail("In batch mode the ROI Manager has to be open already. Open it before setBatchMode(true), " +
            "or use the overlay, which has the same ROIs.");
    }
    open(gJob + name);
    // To ROI Manager wants an overlay, if only an empty one.
    if (Overlay.size == 0) {
        makeRectangle(0, 0, 1, 1);
        Overlay.addSelection;
        Overlay.removeSelection(0);
    }
    run("To ROI Manager");
    close();
    if (isOpen(gImage)) selectImage(gImage);
}

// A copy has no file, so File > Save asks for one and does not write into the job's folder.
function showImage(path, title) {
    open(gJob + path);
    opened = getImageID();
    duplicateWhole();
    copy = getImageID();
    rename(unusedTitle(title));
    selectImage(opened);
    close();
    selectImage(copy);
    gOpenedWindow = hasWindows();
}

// After the verb come a heading, a kind and the cells of each column. Table.open would need a window.
function showTable(words) {
    run("Clear Results");
    for (i = 1; i < words.length; i += 3) {
        cells = split(words[i + 2], "\n");
        for (row = 0; row < cells.length; row++) {
            if (words[i + 1] == "text") setResult(words[i], row, cells[row]);
            else setResult(words[i], row, parseFloat(cells[row]));
        }
    }
    updateResults();
}

function showTask(fraction, text) {
    showProgress(parseFloat(fraction));
    showStatus(text + " (Esc stops)");
}

// After the verb come a name, the minutes and the values of each curve.
function showCurves(words) {
    if (is("Batch Mode") || !hasWindows()) return;
    colours = newArray("gray", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "black");
    legend = "";
    Plot.create("U-Net training", "Minutes", "Loss and scores");
    Plot.setLineWidth(2);
    for (i = 1; i < words.length; i += 3) {
        Plot.setColor(colours[((i - 1) / 3) % colours.length]);
        minutes = numbers(words[i + 1]);
        values = numbers(words[i + 2]);
        if (values.length > 1) Plot.add("line", minutes, values);
        else Plot.add("circle", minutes, values);
        legend = legend + words[i] + "\n";
    }
    Plot.setLineWidth(1);
    Plot.setColor("black");
    Plot.setLegend(legend, "top-right");
    Plot.setLimitsToFit();
    Plot.update();
    gOpenedWindow = true;
}

// ---- Text

function unusedTitle(title) {
    dot = lastIndexOf(title, ".");
    if (dot < 0) dot = lengthOf(title);
    unused = title;
    for (n = 1; isOpen(unused); n++) unused = substring(title, 0, dot) + "-" + n + substring(title, dot);
    return unused;
}

// ImageJ's message box makes one line as wide as it has to.
function wrapped(text) {
    return replace(text, "(.{60,90}) ", "$1\n");
}

function numbers(text) {
    values = split(text, ",");
    for (i = 0; i < values.length; i++) values[i] = parseFloat(values[i]);
    return values;
}

// No word is empty, since split() would drop it.
function encode(text) {
    if (text == "") return "+";
    return "" + call("java.net.URLEncoder.encode", text, "UTF-8");
}

function decode(text) {
    return "" + call("java.net.URLDecoder.decode", text, "UTF-8");
}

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
