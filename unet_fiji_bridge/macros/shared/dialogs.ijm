// The fields that several dialogs have, and how their values become options. The installer sets MORE_HELP.

var gOptions = "";

// Call this first. A calling macro's options go to the worker as they are: a dialog would drop a misspelt key.
function needsDialog() {
    given = "" + call("ij.Macro.getOptions");
    if (given == "null") return hasWindows();
    gOptions = given;
    return false;
}

function showDialog(help) {
    Dialog.addString("More options", "", 32);
    Dialog.addHelp("<html><body style='width:560px'>" + help + decode(MORE_HELP));
    Dialog.show();
}

function option(key, value) {
    gOptions = gOptions + " " + key + "=[" + value + "]";
}

function flag(key) {
    if (Dialog.getCheckbox()) gOptions = gOptions + " " + key;
}

// Only dialogs remember. A recorded line depends on its own options alone.
function remembered(key) {
    return "" + call("ij.Prefs.get", "unet-fiji." + key, "");
}

function remember(key, value) {
    call("ij.Prefs.set", "unet-fiji." + key, value);
}

function rememberedOption(key, memory) {
    value = Dialog.getString();
    remember(memory, value);
    option(key, value);
}

// For the commands that have no default model.
function addModelField() {
    model = "" + remembered("model");
    if (model == "") model = "general";
    Dialog.addFile("Model (a file, or general)", model);
}

// The last fields before More options, in the commands that can run on a server.
function addHostFields() {
    Dialog.setInsets(15, 0, 5);
    Dialog.addString("Host (empty: this computer)", remembered("host"), 32);
    Dialog.addString("Remote_program (empty: unet-fiji)", remembered("remote-program"), 32);
}

function hostOptions() {
    rememberedOption("host", "host");
    rememberedOption("remote_program", "remote-program");
}
