#include "language/names.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "program/program.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOTS = 256 };

static Name **find_slot(Name **names, size_t slots, const char *text, size_t length) {
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) {
        hash = hash_word(hash, (unsigned char)text[i]);
    }
    for (;; hash++) {
        Name **slot = &names[hash & (slots - 1)];
        if (!*slot ||
            ((size_t)(*slot)->length == length && memcmp((*slot)->text, text, length) == 0)) {
            return slot;
        }
    }
}

static bool grow_table(NameTable *table, Error *error) {
    size_t slots = table->slot_count ? 2 * table->slot_count : FIRST_SLOTS;
    Name **names = allocate(slots, sizeof(Name *), error);
    if (!names) {
        return false;
    }
    for (size_t i = 0; i < table->slot_count; i++) {
        Name *name = table->slots[i];
        if (name) {
            *find_slot(names, slots, name->text, (size_t)name->length) = name;
        }
    }
    free(table->slots);
    table->slots = names;
    table->slot_count = slots;
    return true;
}

Name *name_create(Arena *arena, const char *text, size_t length, Error *error) {
    Name *name = arena_allocate(arena, sizeof *name + length + 1, error);
    if (name) {
        *name = (Name){.length = (int32_t)length,
                       .defined_by = NONE,
                       .output = NONE,
                       .input = NONE,
                       .def = NONE};
        memcpy(name->text, text, length);
        name->text[length] = '\0';
    }
    return name;
}

Name *name_intern(NameTable *table, const char *text, size_t length, Error *error) {
    if (2 * table->count >= table->slot_count && !grow_table(table, error)) {
        return NULL;
    }
    Name **slot = find_slot(table->slots, table->slot_count, text, length);
    if (*slot) {
        return *slot;
    }
    *slot = name_create(&table->arena, text, length, error);
    table->count += *slot != NULL;
    return *slot;
}

void name_table_free(NameTable *table) {
    arena_free(&table->arena);
    free(table->slots);
}
