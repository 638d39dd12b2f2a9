// How the CPU cuts a fixed product into steps and units. Each band takes three steps: the panels of
// its left factor, those of its right one, and its tiles.
#include "base/numbers.h"
#include "device/cpu/chores.h"

enum { STEP_LEFT, STEP_RIGHT, STEP_TILES, BAND_STEPS };
enum { TILE_LINES = TILE_PANELS * PANEL_LINES };

_Static_assert((int)FIXED_SCRATCH <= (int)SMALLEST_WORKSPACE,
               "a tile's totals fit every workspace");

// Rough times on one fast core, for each byte of the planes.
static const double PACKING_SECONDS = 0.2e-9, TERM_SECONDS = 0.007e-9;

// A band's share of one factor.
typedef struct Side {
    View lines; // whose rows are the lines
    int64_t member_stride, first, count, planes;
} Side;

static Side side_of(const Chore *chore, int step) {
    const Product *product = &chore->fixed.product;
    const Band *band = &chore->fixed.band;
    return step == STEP_LEFT ? (Side){product->left, product->left_stride, band->row, band->rows, 0}
                             : (Side){view_transposed(product->right), product->right_stride,
                                      band->col, band->cols, chore->fixed.right_planes};
}

static int64_t panel_bytes(const Chore *chore) {
    const PlaneFormat format = cpu_plane_format(chore->fixed.product.type);
    const int64_t depth = round_up(chore->fixed.band.terms, format.depth_multiple);
    return PANEL_LINES * (depth * format.term_bytes + format.line_bytes);
}

// Panels go by member and line, both counted within the band.
static void *panel_at(const Chore *chore, Memory *const *buffers, Side side, int64_t member,
                      int64_t line) {
    const int64_t panel = member * divide_up(side.count, PANEL_LINES) + line / PANEL_LINES;
    return (char *)buffers[chore->fixed.product.scratch[SCRATCH_FIXED].buffer] + side.planes +
           panel * panel_bytes(chore);
}

static void pack_panel(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    const Band *band = &chore->fixed.band;
    const Side side = side_of(chore, chore->fixed.step);
    const int64_t member = unit / divide_up(side.count, PANEL_LINES);
    const int64_t line = unit % divide_up(side.count, PANEL_LINES) * PANEL_LINES;
    const int64_t first = side.lines.offset + (band->member + member) * side.member_stride +
                          (side.first + line) * side.lines.row_stride +
                          band->term * side.lines.col_stride;
    char *factor = (char *)buffers[side.lines.array];
    chore->routines->pack_panel(
        &(Panel){.to = panel_at(chore, buffers, side, member, line),
                 .terms = {factor + first * type_size(chore->fixed.product.type),
                           side.lines.col_stride, side.lines.row_stride},
                 .lines = smaller(PANEL_LINES, side.count - line),
                 .depth = band->terms,
                 .scratch = workspace});
}

static void multiply_tile(const Chore *chore, Memory *const *buffers, int64_t unit,
                          void *workspace) {
    const Product *product = &chore->fixed.product;
    const Band *band = &chore->fixed.band;
    const int64_t down = divide_up(band->rows, TILE_LINES);
    const int64_t across = divide_up(band->cols, TILE_LINES);
    const int64_t member = unit / down / across;
    const int64_t row = unit % down * TILE_LINES;
    const int64_t col = unit / down % across * TILE_LINES;
    const MatrixRef results = {buffers[product->out], product->cols, 1};
    chore->routines->multiply_panels(&(PanelProduct){
        .to = ref_moved(results, product->type,
                        (band->member + member) * product->rows + band->row + row, band->col + col),
        .left = panel_at(chore, buffers, side_of(chore, STEP_LEFT), member, row),
        .right = panel_at(chore, buffers, side_of(chore, STEP_RIGHT), member, col),
        .panel_bytes = panel_bytes(chore),
        .rows = smaller(TILE_LINES, band->rows - row),
        .cols = smaller(TILE_LINES, band->cols - col),
        .depth = band->terms,
        .adds = band->term > 0,
        .scratch = workspace});
}

double fixed_seconds(const Product *product) {
    const double rows = (double)round_up(product->rows, PANEL_LINES);
    const double cols = (double)round_up(product->cols, PANEL_LINES);
    return (double)(product->count * product->depth * cpu_plane_format(product->type).term_bytes) *
           (rows * cols * TERM_SECONDS + (rows + cols) * PACKING_SECONDS);
}

static void size_packing(Chore *chore, bool is_needed) {
    const int64_t panels = divide_up(side_of(chore, chore->fixed.step).count, PANEL_LINES);
    chore->run = pack_panel;
    chore->units = is_needed ? chore->fixed.band.members * panels : 0;
    chore->seconds = (double)(chore->units * panel_bytes(chore)) * PACKING_SECONDS;
}

static void size_tiles(Chore *chore) {
    const Band *band = &chore->fixed.band;
    chore->run = multiply_tile;
    chore->units =
        band->members * divide_up(band->rows, TILE_LINES) * divide_up(band->cols, TILE_LINES);
    chore->seconds = (double)(band->members * divide_up(band->rows, PANEL_LINES)) *
                     (double)(panel_bytes(chore) * round_up(band->cols, PANEL_LINES)) *
                     TERM_SECONDS;
}

bool fixed_chore(const Product *product, int64_t step, Chore *chore) {
    const Banding banding = choose_banding(product, cpu_plane_format(product->type),
                                           product->scratch[SCRATCH_FIXED].bytes);
    if (step == BAND_STEPS * band_count(product, &banding)) {
        return false;
    }
    chore->fixed.product = *product;
    chore->fixed.band = band_at(product, &banding, step / BAND_STEPS);
    chore->fixed.right_planes = banding.right_planes;
    chore->fixed.step = (int)(step % BAND_STEPS);
    if (chore->fixed.step == STEP_TILES) {
        size_tiles(chore);
    } else {
        size_packing(chore, chore->fixed.step == STEP_LEFT ? chore->fixed.band.has_new_left
                                                           : chore->fixed.band.has_new_right);
    }
    return true;
}
