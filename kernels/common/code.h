// Terms of the language's arithmetic that host code and kernels share.
#ifndef COMMON_CODE_H
#define COMMON_CODE_H

typedef enum Reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } Reduction;

// A product's terms are chained in runs of this length.
enum { PRODUCT_RUN = 8192 };

// How products by residues lay out their planes. The tensor cores take moduli of a byte: as many as
// hold 2^53, 2^116, or any run of i64. The CPU takes wider ones, and for f64 alone.
#define BYTE_MODULI(type) ((type) == TYPE_F32 ? 7 : (type) == TYPE_F64 ? 15 : 18)
enum { PLANE_LINES = 256, PLANE_DEPTH = 128, WIDE_MODULI = 9, PANEL_LINES = 32 };

// The tuned kernels cut long rows into tiles. A sort goes by digits, and counts them for segments
// of so many tiles.
enum { ROW_TILE = 4096, SORT_DIGITS = 256, SORT_SEGMENT = 64 };

typedef enum Distribution { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGER } Distribution;

// Philox4x32-10.
#define PHILOX_TURNS 10
#define PHILOX_MULTIPLIER_0 0xD2511F53U
#define PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define PHILOX_KEY_STEP_0 0x9E3779B9U
#define PHILOX_KEY_STEP_1 0xBB67AE85U

#endif
