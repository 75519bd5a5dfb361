if (needsDialog()) {
    Dialog.create("UNet Segment");
    Dialog.addFile("Model (empty: general)", remembered("model"));
    Dialog.addString("Channel (empty: all)", "", 4);
    Dialog.addString("Diameter in pixels (empty: automatic)", "", 4);
    Dialog.addMessage("The objects come back as an overlay. Also show:");
    Dialog.addCheckbox("Labels image", false);
    Dialog.addCheckbox("Probabilities", false);
    Dialog.addCheckbox("Results table", false);
    Dialog.addCheckbox("ROI_Manager entries", false);
    addHostFields();
    showDialog("Outlines the objects in the current image, with the general model that ships or with one " +
        "that UNet Train has made. The diameter is that of a typical object. " +
        "If the image has ROIs of your own, the result goes onto a copy.");
    rememberedOption("model", "model");
    option("channel", Dialog.getString());
    option("diameter", Dialog.getString());
    flag("labels");
    flag("probabilities");
    flag("results");
    flag("roi_manager");
    hostOptions();
    option("more", Dialog.getString());
}
runJob("segment");
