if (needsDialog()) {
    Dialog.create("UNet Wound Area");
    Dialog.addFile("Model (empty: the shipped one)", remembered("wound-model"));
    Dialog.addString("Frame_interval in s (empty: the image's)", "", 6);
    Dialog.addString("Pixel_size in microns (empty: the image's)", "", 6);
    Dialog.addCheckbox("ROI_Manager entries", false);
    addHostFields();
    showDialog("Outlines the wound in each frame of the current image. The Results table gets its area, " +
        "width and closure rate, and a series gets a plot.");
    rememberedOption("model", "wound-model");
    option("frame_interval", Dialog.getString());
    option("pixel_size", Dialog.getString());
    flag("roi_manager");
    hostOptions();
    option("more", Dialog.getString());
}
runJob("wound");
