// The small workunits of the self-test, with the checksums of their right outputs.
#pragma once
#include "workunit/program.h"

typedef struct KnownAnswer {
    const char *name;
    bool (*covers)(const Op *op); // whether a program with this operation needs the test
    const char *body;             // `$` stands for the type
    uint32_t crc[TYPE_COUNT];     // of all outputs in order; 0 for a type that it is not for
} KnownAnswer;

enum { KNOWN_ANSWER_COUNT = 14 };
extern const KnownAnswer known_answers[KNOWN_ANSWER_COUNT];
