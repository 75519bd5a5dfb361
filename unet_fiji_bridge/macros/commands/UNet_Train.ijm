if (needsDialog()) {
    output = "" + remembered("output");
    if (output == "") output = getDirectory("home") + "unet-model.h5";
    Dialog.create("UNet Train");
    Dialog.addDirectory("Data folder (empty: the open images)", "");
    Dialog.addFile("Output model (.h5)", output);
    Dialog.addFile("From model (empty: a new one)", "");
    Dialog.addString("Minutes (empty: automatic)", "", 4);
    Dialog.addChoice("Method", newArray("auto", "fast", "classic", "multicellseg"));
    Dialog.addCheckbox("Resume the stopped training", false);
    showDialog("Trains a model on outlines or points. Draw round each object and press B to add it to the " +
        "overlay. Name a ROI <i>ignore</i> to leave out a region that you have not annotated. " +
        "Esc stops the training, and Resume goes on with it.");
    option("data", Dialog.getString());
    output = Dialog.getString();
    option("output", output);
    option("from", Dialog.getString());
    option("minutes", Dialog.getString());
    option("method", Dialog.getChoice());
    flag("resume");
    option("more", Dialog.getString());
    if (File.exists(output)) showMessageWithCancel("UNet Train", output + " exists. Replace it?");
    call("ij.Prefs.set", "unet-fiji.output", output);
    call("ij.Prefs.set", "unet-fiji.model", output);
}
runJob("train");
