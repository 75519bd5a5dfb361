if (needsDialog()) {
    Dialog.create("UNet Evaluate");
    addModelField();
    Dialog.addDirectory("Data folder (empty: the current image)", "");
    Dialog.addCheckbox("Results table, with a row for each image", false);
    addHostFields();
    showDialog("Scores a model against your annotations, in the Log window. Use images that it was not " +
        "trained on.");
    rememberedOption("model", "model");
    option("data", Dialog.getString());
    flag("results");
    hostOptions();
    option("more", Dialog.getString());
}
runJob("evaluate");
