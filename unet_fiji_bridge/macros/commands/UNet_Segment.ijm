if (needsDialog()) {
    Dialog.create("UNet Segment");
    Dialog.addFile("Model", remembered("model"));
    Dialog.addString("Channel (empty: all)", "", 4);
    Dialog.addMessage("The objects come back as an overlay. Also show:");
    Dialog.addCheckbox("Labels image", false);
    Dialog.addCheckbox("Probabilities", false);
    Dialog.addCheckbox("Results table", false);
    Dialog.addCheckbox("ROI_Manager entries", false);
    showDialog("Outlines the objects in the current image, with a model that UNet Train has made. " +
        "If the image has ROIs of your own, the result goes onto a copy.");
    rememberedOption("model", "model");
    option("channel", Dialog.getString());
    flag("labels");
    flag("probabilities");
    flag("results");
    flag("roi_manager");
    option("more", Dialog.getString());
}
runJob("segment");
