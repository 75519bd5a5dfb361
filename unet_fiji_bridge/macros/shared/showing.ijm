// From the worker to Fiji: ROIs, images, tables, progress and curves.

var gOpenedWindow = false;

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

// After the verb come a name, the minutes and the values of each curve, the latest first.
function showCurves(words) {
    if (is("Batch Mode") || !hasWindows()) return;
    colours = newArray("gray", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "black");
    legend = "";
    latest = 0.6;
    Plot.create("U-Net training", "Minutes", "Loss and scores");
    Plot.setLineWidth(2);
    for (i = 1; i < words.length; i += 3) {
        Plot.setColor(colours[((i - 1) / 3) % colours.length]);
        minutes = numbers(words[i + 1]);
        values = numbers(words[i + 2]);
        if (values.length > 1) Plot.add("line", minutes, values);
        else Plot.add("circle", minutes, values);
        legend = legend + words[i] + "\n";
        latest = maxOf(latest, values[0]);
    }
    Plot.setLineWidth(1);
    Plot.setColor("black");
    Plot.setLegend(legend, "top-right");
    // The loss of the first steps would flatten the scores for good.
    Plot.setLimits(NaN, NaN, 0, 2 * latest);
    Plot.update();
    gOpenedWindow = true;
}

function unusedTitle(title) {
    dot = lastIndexOf(title, ".");
    if (dot < 0) dot = lengthOf(title);
    unused = title;
    for (n = 1; isOpen(unused); n++) unused = substring(title, 0, dot) + "-" + n + substring(title, dot);
    return unused;
}

function numbers(text) {
    values = split(text, ",");
    for (i = 0; i < values.length; i++) values[i] = parseFloat(values[i]);
    return values;
}
