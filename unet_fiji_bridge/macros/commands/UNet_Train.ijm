asked = needsDialog();
if (asked) {
    output = "" + remembered("output");
    if (output == "") output = getDirectory("home") + "unet-model.h5";
    Dialog.create("UNet Train");
    Dialog.addDirectory("Data folder (empty: the open images)", "");
    Dialog.addFile("Output model (.h5)", output);
    Dialog.addFile("From model (a file, general, or empty)", "");
    Dialog.addString("Minutes (empty: automatic)", "", 4);
    Dialog.addChoice("Method", newArray("auto", "fast", "classic", "multicellseg"));
    Dialog.addCheckbox("Resume a stopped training, or one on the host", false);
    addHostFields();
    showDialog("Trains a model on outlines or points. Draw round each object and press B to add it to the " +
        "overlay. Name a ROI <i>ignore</i> to leave out a region that you have not annotated. " +
        "From <i>general</i>, it starts with what the shipped model knows. Esc stops the training, and " +
        "Resume goes on with it. On a host it goes on when you quit Fiji, and Resume picks it up.");
    option("data", Dialog.getString());
    output = Dialog.getString();
    option("output", output);
    option("from", Dialog.getString());
    option("minutes", Dialog.getString());
    option("method", Dialog.getChoice());
    flag("resume");
    hostOptions();
    option("more", Dialog.getString());
    // A training that is stopped has to be resumed under the same name.
    remember("output", output);
}
runJob("train");
if (asked) {
    remember("model", output);
    remember("output", nextModel(output));
}

// model.h5 is followed by model-2.h5, so that the next training can start from this one.
function nextModel(path) {
    stem = replace(path, "(-[0-9]{1,2})?(\\.h5)?\"? *$", "");
    n = 2;
    while (File.exists(stem + "-" + n + ".h5")) n++;
    return stem + "-" + n + ".h5";
}
