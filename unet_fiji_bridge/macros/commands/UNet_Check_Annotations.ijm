if (needsDialog()) {
    Dialog.create("UNet Check Annotations");
    Dialog.addDirectory("Data folder (empty: the current image)", "");
    showDialog("Shows the classes, objects and ignored area that training would see, in the Log window " +
        "and as a picture.");
    option("data", Dialog.getString());
    option("more", Dialog.getString());
}
runJob("inspect");
