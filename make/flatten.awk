# Prints the files named, with each header of kernels/ in place of its first #include.
# An OpenCL driver gets one text, and has no folder to look in.
function flatten(path,    line, parts) {
    if (seen[path]++) return
    while ((getline line < path) > 0) {
        if (line ~ /^#include "/) {
            split(line, parts, "\"")
            flatten("kernels/" parts[2])
        } else {
            print line
        }
    }
    close(path)
}

BEGIN { for (i = 1; i < ARGC; i++) flatten(ARGV[i]) }
