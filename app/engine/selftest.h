// Known answers, to catch a driver that computes wrongly before its work is trusted.
#pragma once
#include "engine/execution.h"
#include "engine/sample_product.h"

typedef struct ProductAnswer {
    const char *name;
    ProductShape shape;
    uint32_t checksums[TYPE_COUNT];
} ProductAnswer;

enum { PRODUCT_ANSWER_COUNT = 12 };
extern const ProductAnswer product_answers[PRODUCT_ANSWER_COUNT];

// Tests the types and product kernels that `program` uses or, if it is NULL, all that the device
// has. A wrong answer gives CAUSE_DEVICE_FAULT. An idle execution may be open on the device.
bool self_test(Device *device, const Program *program, const Settings *settings, Error *error);

// The CRC-32 of all outputs of a finished execution.
bool checksum_outputs(Execution *execution, const Program *program, uint32_t *crc, Error *error);
