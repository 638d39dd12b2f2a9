// Terms of the language's arithmetic that host code and kernels share.
#ifndef COMMON_CODE_H
#define COMMON_CODE_H

typedef enum Reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } Reduction;

// A product's terms are chained in runs of this length.
enum { PRODUCT_RUN = 8192 };

typedef enum Distribution { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGER } Distribution;

#endif
