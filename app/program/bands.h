// A fixed product, or one of i64, is quickest from planes: its factors as integers modulo several
// small numbers. Planes take more memory than the matrices, so the product is cut into bands that
// use one scratch in turn. An entry depends on its row and column alone, so the cut changes no bit.
#pragma once
#include "program/product.h"

// The CPU gains nothing from more planes than this.
enum { MOST_CPU_PLANE_BYTES = 512 << 20 };

typedef struct PlaneFormat {
    int64_t line_multiple, depth_multiple; // that a band is padded to
    int64_t term_bytes, line_bytes;        // of a factor
    int64_t entry_bytes;                   // of the result
} PlaneFormat;

PlaneFormat cpu_plane_format(Type type);
PlaneFormat tensor_plane_format(Type type);

// The sizes of the largest band, and the offsets of its planes. The left factor's come first.
typedef struct Banding {
    int64_t members, rows, cols;
    int64_t right_planes, result_planes, end;
} Banding;

// The fewest bands that fit so many bytes. Where none does, the smallest, which ends past them.
Banding choose_banding(const Product *product, PlaneFormat format, int64_t bytes);

// One run of a rectangle, in some neighbouring products of a batch.
typedef struct Band {
    int64_t member, members, row, rows, col, cols, term, terms;
    bool has_new_left, has_new_right; // the band before has not left that factor's planes
} Band;

// They are worked out in the order of their numbers.
int64_t band_count(const Product *product, const Banding *banding);
Band band_at(const Product *product, const Banding *banding, int64_t number);

// What a product for all its lanes is promised as SCRATCH_FIXED, and as its `spare` beside so
// many bytes of other scratch.
int64_t fixed_scratch_bytes(const Product *product);
int64_t spare_bytes(const Product *product, int64_t other_bytes);
