if (needsDialog()) {
    Dialog.create("UNet Detect");
    addModelField();
    Dialog.addString("Channel (empty: all)", "", 4);
    Dialog.addMessage("The points come back as an overlay. Also show:");
    Dialog.addCheckbox("Results table", false);
    Dialog.addCheckbox("ROI_Manager entries", false);
    addHostFields();
    showDialog("Marks each object in the current image with a point. A model that was trained on outlines " +
        "gives their centres. If the image has ROIs of your own, the result goes onto a copy.");
    rememberedOption("model", "model");
    option("channel", Dialog.getString());
    flag("results");
    flag("roi_manager");
    hostOptions();
    option("more", Dialog.getString());
}
runJob("detect");
