#include "formats/excerpt.h"

#include <string.h>

Excerpt excerpt(const char *text, size_t length) {
    Excerpt shown = {{0}};
    size_t room = sizeof shown.text - sizeof "...";
    for (size_t i = 0; i < length && i < room; i++) {
        shown.text[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    }
    if (length > room) {
        memcpy(shown.text + room, "...", sizeof "...");
    }
    return shown;
}
