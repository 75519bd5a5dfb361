// Segments every TIFF in a folder, and saves the overlay, the label image and the table of each.
// It asks for the paths, unless it is given them as its argument: "model|input folder|output folder".

if (getArgument() == "") {
    Dialog.create("Segment a folder");
    Dialog.addFile("Model (a file, or general)", "general");
    Dialog.addDirectory("Images", "");
    Dialog.addDirectory("Results", "");
    Dialog.show();
    model = Dialog.getString();
    input = Dialog.getString();
    output = Dialog.getString();
} else {
    paths = split(getArgument(), "|");
    model = paths[0];
    input = paths[1];
    output = paths[2];
}
if (!File.isDirectory(input) || output == "") exit("Choose a folder of images, and one for the results.");

setBatchMode(true);
names = getFileList(input);
for (i = 0; i < names.length; i++) {
    isResult = matches(names[i], ".*\\.(overlay|labels|probabilities)\\.tif");
    if (matches(names[i], "(?i)[^.].*\\.tiff?") && !isResult) {
        open(input + "/" + names[i]);
        image = getImageID();
        // With ROIs of its own, the image would get its result on a copy. Its file keeps them.
        Overlay.remove;
        // Unlike saveAs, output never replaces a result that has been corrected.
        run("UNet Segment", "model=[" + model + "] output=[" + output + "]");
        selectImage(image);
        close();
    }
}
setBatchMode(false);
