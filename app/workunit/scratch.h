// Scratch memory of products. It is the same on every device, so `check` can foretell it.
#pragma once
#include "workunit/program.h"

enum {
    THIN_LIMIT = 8,  // a product with so few rows or columns reads its operands where they lie
    LIMB_TILE = 256, // i32 operands are repacked into bytes, padded to these multiples
    LIMB_DEPTH = 64,
};

// The bytes for one of a product's scratch buffers, or 0 if no device needs it.
int64_t product_scratch_bytes(const Op *product, Scratch which);

bool product_is_thin(const Op *product);

// Whether every row of a view starts on 16 bytes and runs on without gaps.
bool view_has_aligned_rows(const View *view);

View view_transposed(View view);
