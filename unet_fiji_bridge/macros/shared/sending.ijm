// From Fiji to the worker: copies of images, and the ROI Manager.

var gOverlaySize = 0;

// Each answer is a line with the file and the title of an image.
function sendImages(which, title, number) {
    answer = "";
    if (which == "manager") {
        answer = "" + savedManager("" + number + "-manager.tif");
    } else if (which == "current") {
        if (gImage != 0 && isOpen(gImage)) {
            selectImage(gImage);
            gOverlaySize = Overlay.size;
            answer = "" + savedCopy("" + number + "-current.tif");
        }
    } else {
        ids = newArray(nImages);
        for (i = 0; i < ids.length; i++) {
            selectImage(i + 1);
            ids[i] = getImageID();
        }
        for (i = 0; i < ids.length; i++) {
            selectImage(ids[i]);
            wanted = Overlay.size > 0;
            // == would ignore case.
            if (which == "titled") wanted = startsWith(getTitle(), title) && startsWith(title, getTitle());
            if (wanted) answer = answer + savedCopy("" + number + "-" + i + ".tif");
        }
    }
    if (gImage != 0 && isOpen(gImage)) selectImage(gImage);
    put("" + number + ".answer", answer);
}

// Saving the image itself would clear its changed flag and point it at the job's file.
function savedCopy(name) {
    title = getTitle();
    duplicateWhole();
    save(gJob + name);
    close();
    beat();
    return name + " " + encode(title) + "\n";
}

// Duplicate crops to a selection, leaves out an overlay that is hidden, and turns a mask in it into colours.
function duplicateWhole() {
    original = getImageID();
    selected = selectionType() >= 0;
    overlaid = Overlay.size > 0;
    if (overlaid) Overlay.copy;
    if (selected) run("Select None");
    run("Duplicate...", "title=unet-fiji duplicate");
    copy = getImageID();
    if (overlaid) Overlay.paste;
    if (selected) {
        selectImage(original);
        run("Restore Selection");
        selectImage(copy);
        run("Restore Selection");
    }
}

function savedManager(name) {
    if (!managerIsOpen()) return "";
    if (RoiManager.size == 0) return "";
    newImage("unet-fiji", "8-bit black", 1, 1, 1);
    run("From ROI Manager");
    save(gJob + name);
    close();
    return name + " manager\n";
}
