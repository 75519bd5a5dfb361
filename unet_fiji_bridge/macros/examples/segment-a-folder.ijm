// Segments every TIFF in a folder, and saves each with its overlay and its table.
// It asks for the paths, unless it is given them as its argument: "model|input folder|output folder".

if (getArgument() == "") {
    model = File.openDialog("Choose the model");
    input = getDirectory("Choose the folder of images");
    output = getDirectory("Choose a folder for the results");
} else {
    paths = split(getArgument(), "|");
    model = paths[0];
    input = paths[1];
    output = paths[2];
}

setBatchMode(true);
names = getFileList(input);
for (i = 0; i < names.length; i++) {
    if (matches(names[i], "(?i)[^.].*\\.tiff?") && !endsWith(names[i], ".overlay.tif")) {
        stem = File.getNameWithoutExtension(names[i]);
        open(input + "/" + names[i]);
        original = getImageID();
        run("UNet Segment", "model=[" + model + "] results");
        // If the image has ROIs of its own, the result is on a copy.
        copied = isOpen(stem + ".overlay.tif");
        if (copied) selectImage(stem + ".overlay.tif");
        saveAs("Tiff", output + "/" + stem + ".overlay.tif");
        if (nResults > 0) saveAs("Results", output + "/" + stem + ".csv");
        if (copied) close();
        selectImage(original);
        close();
    }
}
setBatchMode(false);
