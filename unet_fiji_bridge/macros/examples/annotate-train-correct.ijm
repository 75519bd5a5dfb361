// Annotate one image, train, correct the result on the next image, and train again.
// Correcting is much quicker than drawing, so each round costs less than the one before.

folder = getDirectory("Choose an empty folder for the annotated images and the models");

open(File.openDialog("Choose the first image"));
waitForUser("Annotate", "Outline each object and press B. Then press OK.");
run("UNet Check Annotations", " ");
saveAs("Tiff", folder + "annotated-1.tif");
model = folder + "model-1.h5";
run("UNet Train", "data=[" + folder + "] output=[" + model + "] minutes=2");

for (n = 2; getBoolean("Correct another image, and train again?"); n++) {
    open(File.openDialog("Choose the next image"));
    run("UNet Segment", "model=[" + model + "]");
    waitForUser("Correct", "Alt-click a wrong outline and press Delete. Draw a missing one and press B.\n" +
        "Then press OK.");
    saveAs("Tiff", folder + "annotated-" + n + ".tif");
    better = folder + "model-" + n + ".h5";
    run("UNet Train", "data=[" + folder + "] from=[" + model + "] output=[" + better + "] minutes=2");
    model = better;
}
print("The latest model is " + model);
