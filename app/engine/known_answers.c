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
     {1, 1, 1, 1}},
    {"integer division",
     has_code,
     DRAW("A", "9, 13") "B = randint(9, 13, -9, 9, $)\n"
                        "output a = A // B + A % B + A // 8 + A % 16\n",
     {0, 0, 1, 1}},
    {"exp, log, sinpi, cospi and subnormals",
     has_code,
     "A = uniform(9, 13, $)\n"
     "output a = exp(9 * A) + log(A) + sinpi(7 * A) * cospi(5 * A)\n"
     "output b = (A * 1e-20) * 1e-20\n"
     "output c = ((1 + A * 0.001) * 1.3e-5) ** 64 * 0.5\n",
     {1, 1, 0, 0}},
    {"division and square root",
     has_code,
     "A = uniform(9, 13, $)\n"
     "output a = A / flipud(A)\n"
     "output b = sqrt(A)\n",
     {1, 1, 0, 0}},
    {"random integers",
     is_random,
     "seed 5\noutput a = randint(7, 11, -3, 99999, $)\n",
     {1, 1, 1, 1}},
    {"uniform draws",
     is_random,
     "trials 2 from 3\noutput a = uniform(7, 11, $)\nend\n",
     {1, 1, 0, 0}},
    {"normal draws", is_random, "output a = normal(7, 11, $)\n", {1, 1, 0, 0}},
    {"indexing",
     is_gather,
     DRAW("A", "9, 13") "output a = A[randint(11, 1, -20, 20), randint(1, 7, -20, 20)]\n",
     {1, 1, 1, 1}},
    {"reductions",
     reduces_along,
     DRAW("A", "67, 131") "output a = sum(A)\n"
                          "output b = min(A, axis=1)\n"
                          "output c = max(A)\n",
     {1, 1, 1, 1}},
    {"reductions down columns",
     reduces_down,
     DRAW("A", "37, 13") "output a = sum(A, axis=0)\n"
                         "output b = max(A, axis=0)\n",
     {1, 1, 1, 1}},
    {"thin products",
     is_thin_product,
     DRAW("A", "35, 141") DRAW("B", "141, 3") "output a = A @ B\n"
                                              "output b = B.T @ A.T\n",
     {1, 1, 1, 1}},
    {"products",
     is_tiled_product,
     DRAW("A", "44, 76") DRAW("B", "76, 68") "output a = A @ B\n"
                                             "output b = B.T @ A[1:, :].T\n",
     {1, 1, 1, 1}},
    {"long products",
     is_long_product,
     DRAW("A", "9, 8201") "output a = A @ flipud(A).T\n",
     {1, 1, 1, 1}},
};
