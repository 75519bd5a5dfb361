// Annotate one image, train, correct the result on the next image, and train again.
// Correcting is much quicker than drawing, so each round costs less than the one before.
// Images of earlier rounds that are in the folder stay, and are trained on too.

folder = getDirectory("Choose a folder for the annotated images and the models");

open(File.openDialog("Choose the first image"));
image = getImageID();
do {
    waitForUser("Annotate", "Outline each object and press B. Then press OK.");
    selectImage(image);
} while (Overlay.size == 0);
model = "" + saveAndTrain(image, "");

while (getBoolean("Correct another image, and train again?")) {
    open(File.openDialog("Choose the next image"));
    run("UNet Segment", "model=[" + model + "]");
    image = getImageID();
    waitForUser("Correct", "Double-click a wrong outline and press Delete. Draw a missing one and press B.\n" +
        "Then press OK.");
    model = "" + saveAndTrain(image, model);
}
print("The latest model is " + model);

// Returns the new model's file. The image is saved first, so that no error can cost its annotations.
function saveAndTrain(image, from) {
    n = 1;
    while (File.exists(folder + "annotated-" + n + ".tif") || File.exists(folder + "model-" + n + ".h5")) n++;
    selectImage(image);
    saveAs("Tiff", folder + "annotated-" + n + ".tif");
    run("UNet Check Annotations", " ");
    output = folder + "model-" + n + ".h5";
    run("UNet Train", "data=[" + folder + "] from=[" + from + "] output=[" + output + "] minutes=2");
    return output;
}
