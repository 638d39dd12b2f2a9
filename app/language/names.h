// The symbol table. Each distinct name or string is held once, so equal ones have equal pointers.
#pragma once
#include "base/arena.h"

#include <stdint.h>

typedef struct Name {
    int32_t length;
    int32_t assignments; // in the text outside functions, or in its own call
    int32_t defined_by;  // the clause that gives it its meaning at the checker's place, or NONE
    int32_t output;      // the clause that outputs under this name, or NONE
    int32_t input;       // the input file of this name, or NONE
    int32_t def;         // the written clause of the workunit's function of this name, or NONE
    int32_t call;        // for a function's own variable, its call, from 1; else 0
    struct Name *local;  // what it stands for in the def that is being copied, or NULL
    uint8_t function;    // a Form, or FORM_NONE
    uint8_t statement; // the ClauseKind that this word starts; any other word starts an assignment
    bool reserved;
    char text[];
} Name;

// A hash table with open addressing. Starts as {0}.
typedef struct NameTable {
    Name **slots; // NULL where free
    size_t count, slot_count;
    Arena arena;
} NameTable;

// A name that no table holds, with no meaning yet.
Name *name_create(Arena *arena, const char *text, size_t length, Error *error);

// Finds the name, or enters it with no meaning yet.
Name *name_intern(NameTable *table, const char *text, size_t length, Error *error);
void name_table_free(NameTable *table);
