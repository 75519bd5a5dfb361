if (needsDialog()) {
    others = getList("image.titles");
    if (callersImage() != 0) others = Array.deleteValue(others, getTitle());
    Dialog.create("UNet Embed Mask");
    if (others.length > 0) Dialog.addChoice("Mask", others);
    else Dialog.addFile("Mask", "");
    Dialog.addChoice("Mask_zero means", newArray("background", "ignore"));
    showDialog("Puts a label image into the overlay of the current image, so that the two are saved as one " +
        "TIFF for training. The mask is another open image or, if there is none, a file.");
    if (others.length > 0) option("mask", Dialog.getChoice());
    else option("mask", Dialog.getString());
    option("mask_zero", Dialog.getChoice());
    option("more", Dialog.getString());
}
runJob("embed");
