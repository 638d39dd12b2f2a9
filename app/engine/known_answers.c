#include "engine/known_answers.h"

#include "workunit/scratch.h"

static bool has_code(const Op *op) {
    return op->kind == OP_MAP || op->kind == OP_REDUCE;
}

static bool is_random(const Op *op) {
    return op->kind == OP_RANDOM;
}

static bool is_gather(const Op *op) {
    return op->kind == OP_GATHER;
}

static bool reduces_along(const Op *op) {
    return op->kind == OP_REDUCE && op->direction != ACROSS_ROWS;
}

static bool reduces_few_along(const Op *op) {
    return reduces_along(op) && op->input_count <= FEW_INPUTS;
}

static bool reduces_many_along(const Op *op) {
    return reduces_along(op) && op->input_count > FEW_INPUTS;
}

static bool reduces_down(const Op *op) {
    return op->kind == OP_REDUCE && op->direction == ACROSS_ROWS;
}

static bool is_thin_product(const Op *op) {
    return op->kind == OP_PRODUCT && product_is_thin(op);
}

static bool is_tiled_product(const Op *op) {
    return op->kind == OP_PRODUCT && !product_is_thin(op);
}

static bool is_long_product(const Op *op) {
    return is_tiled_product(op) && op->product.depth > PRODUCT_RUN;
}

// Whole numbers of 31 bits serve every type: in floats they round, and in integers they wrap.
#define DRAW(name, shape) name " = randint(" shape ", -2000000000, 2000000000, $)\n"

// Shapes are ragged, so that edges are tested too. The checksums hold on every device, and the
// tests hold every device to an evaluator of their own.
const KnownAnswer known_answers[KNOWN_ANSWER_COUNT] = {
    {"element-wise arithmetic",
     has_code,
     DRAW("A", "21, 36") DRAW(
         "B",
         "36, 21") "output a = where(A < B.T, A * A - fliplr(A), -abs(A) + A[:, 3]) + "
                   "$(row_index(21, 36))\n"
                   "output b = maximum(B, A.T) ** 3 * (B != B[0, :]) - minimum(B, 7) * (B >= 0)\n"
                   "output c = A.T\n",
     {0xfe5914a3, 0x0543c376, 0x7bc01c68, 0x63e7c1c2}},
    {"integer division",
     has_code,
     DRAW("A", "9, 13") "B = randint(9, 13, -9, 9, $)\n"
                        "output a = A // B + A % B + A // 8 + A % 16\n",
     {0, 0, 0xdc4204d1, 0x54c4e24e}},
    {"exp, log, sinpi, cospi and subnormals",
     has_code,
     "A = uniform(9, 13, $)\n"
     "output a = exp(9 * A) + log(A) + sinpi(7 * A) * cospi(5 * A)\n"
     "output b = (A * 1e-20) * 1e-20\n"
     "output c = ((1 + A * 0.001) * 1.3e-5) ** 64 * 0.5\n",
     {0x006c9064, 0x3b19349b, 0, 0}},
    {"division and square root",
     has_code,
     "A = uniform(9, 13, $)\n"
     "output a = A / flipud(A)\n"
     "output b = sqrt(A)\n",
     {0xbf96a82f, 0x33997361, 0, 0}},
    {"random integers",
     is_random,
     "seed 5\noutput a = randint(7, 11, -3, 99999, $)\n",
     {0x78020e39, 0x6d2725f9, 0xb2d0e8fe, 0x62d162bc}},
    {"uniform draws",
     is_random,
     "trials 2 from 3\noutput a = uniform(7, 11, $)\nend\n",
     {0x2a9fc2e9, 0x489ec776, 0, 0}},
    {"normal draws", is_random, "output a = normal(7, 11, $)\n", {0xb0ac45d9, 0x6f74ee16, 0, 0}},
    {"indexing",
     is_gather,
     DRAW("A", "9, 13") "output a = A[randint(11, 1, -20, 20), randint(1, 7, -20, 20)]\n",
     {0x46aa7129, 0x8be77e06, 0x6c4193ef, 0xf7968959}},
    {"reductions",
     reduces_few_along,
     DRAW("A", "67, 131") "output a = sum(A)\n"
                          "output b = min(A, axis=1)\n"
                          "output c = max(A)\n"
                          "output d = sum(where(A < 5, A, 1))\n"
                          "output e = sum(A - flipud(A) * 3)\n",
     {0xdf0a4d16, 0xada7fb37, 0xbbedb5dd, 0x0fd3e73f}},
    {"reductions of many operands",
     reduces_many_along,
     DRAW("A", "7, 131") "output a = sum(A * flipud(A) - fliplr(A) + A[:, 3], axis=1)\n",
     {0x69846775, 0x4ed1c2a0, 0x882ec54b, 0xf8ee2b0e}},
    {"reductions down columns",
     reduces_down,
     DRAW("A", "37, 13") "output a = sum(A, axis=0)\n"
                         "output b = max(A, axis=0)\n",
     {0x0f49b4de, 0x8153535c, 0x2655f843, 0x2054f63a}},
    {"thin products",
     is_thin_product,
     DRAW("A", "35, 141") DRAW("B", "141, 3") "output a = A @ B\n"
                                              "output b = B.T @ A.T\n",
     {0xe2826bbf, 0xee2ae0fe, 0x97d21142, 0x266c5486}},
    {"products",
     is_tiled_product,
     DRAW("A", "44, 76") DRAW("B", "76, 68") "output a = A @ B\n"
                                             "output b = B.T @ A[1:, :].T\n",
     {0x57a47660, 0x8d839ff6, 0xeaeeb4c7, 0xf3d8a233}},
    {"long products",
     is_long_product,
     DRAW("A", "9, 8201") "output a = A @ flipud(A).T\n",
     {0x0e8fb1c4, 0xfcd73136, 0x494a210e, 0x027b2a20}},
};
