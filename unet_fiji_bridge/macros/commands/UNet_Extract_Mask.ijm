if (needsDialog()) {
    Dialog.create("UNet Extract Mask");
    Dialog.addChoice("Mask_zero means", newArray("background", "ignore"));
    showDialog("Opens the mask that is embedded in the current image as a label image.");
    option("mask_zero", Dialog.getChoice());
    option("more", Dialog.getString());
}
runJob("extract");
