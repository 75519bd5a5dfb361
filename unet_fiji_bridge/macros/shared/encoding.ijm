// All text in a job's files is URL-encoded, because ImageJ reads and writes in the platform's character set.

// No word is empty, since split() would drop it.
function encode(text) {
    if (text == "") return "+";
    return "" + call("java.net.URLEncoder.encode", text, "UTF-8");
}

function decode(text) {
    return "" + call("java.net.URLDecoder.decode", text, "UTF-8");
}
