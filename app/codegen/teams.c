#include "codegen/teams.h"

#include "base/numbers.h"

#include <assert.h>

enum {
    SMALLEST_GROUP = 32,
    SHARED_GROUP = 128, // threads in a group of small teams
    GROUP_LOCAL_BYTES =
        32 << 10, // every device has so much, and several such groups fit a large one
    VECTOR_BYTES = 16,
};

static int64_t power_of_two_above(int64_t value) {
    int64_t power = 1;
    while (power < value) {
        power *= 2;
    }
    return power;
}

static int64_t lowest_bit(int64_t value) {
    return value & -value;
}

static const Instruction *code_of(const Kernel *kernel, const Stage *stage) {
    return kernel->instructions + stage->first;
}

bool view_is_flat(const View *view, int64_t rows, int64_t cols) {
    return rows == 1 || cols == 1 || view->row_stride == cols * view->col_stride;
}

// Layouts

// What the stages of one shape ask of their layout.
typedef struct Wishes {
    int least_width;  // below which a draw wastes random words, or a reduction needs more memory
    int vector_width; // that fills a vector of the narrowest type in memory
    bool multiplies, shares_rows, per_lane;
    bool reduces_rows, needs_even_runs; // the latter for the sake of a draw or another reduction
} Wishes;

static void add_wishes(Wishes *wishes, const Kernel *kernel, const Stage *stage,
                       const Instruction *instruction) {
    const int per_vector = VECTOR_BYTES / (int)type_size(instruction->type);
    switch ((Action)instruction->action) {
    case ACTION_DRAW: {
        const bool is_integer = instruction->draw.distribution == DRAW_INTEGER;
        wishes->least_width = (int)larger(wishes->least_width, is_integer ? 2 : per_vector);
        wishes->needs_even_runs = true;
        break;
    }
    case ACTION_REDUCE:
        wishes->least_width = 4;
        wishes->shares_rows |= instruction->reduce.axis == AXIS_DOWN_COLUMNS;
        wishes->reduces_rows |= instruction->reduce.axis == AXIS_ALONG_ROWS;
        wishes->needs_even_runs |= instruction->reduce.axis != AXIS_ALONG_ROWS;
        break;
    case ACTION_PRODUCT: wishes->multiplies = wishes->shares_rows = true; break;
    case ACTION_GATHER:
    case ACTION_LOAD:
    case ACTION_STORE: {
        const KernelArray *array = &kernel->arrays[instruction->view.array];
        wishes->vector_width = (int)larger(wishes->vector_width, per_vector);
        wishes->per_lane |= array->per_lane && !array->local;
        wishes->shares_rows |= instruction->action == ACTION_GATHER ||
                               !view_is_flat(&instruction->view, stage->rows, stage->cols);
        break;
    }
    case ACTION_SPARSE:
    case ACTION_MERGE:
    case ACTION_SCATTER:
    case ACTION_CONSTANT:
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL:
    case ACTION_ARITHMETIC:
    case ACTION_CAST:
    case ACTION_SELECT: break;
    }
}

static Wishes wishes_of(const Kernel *kernel, int64_t rows, int64_t cols) {
    Wishes wishes = {.least_width = 1, .vector_width = 1};
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        for (int32_t i = 0; stage->rows == rows && stage->cols == cols && i < stage->count; i++) {
            add_wishes(&wishes, kernel, stage, &code_of(kernel, stage)[i]);
        }
    }
    return wishes;
}

// A layout with only its shape set.
static Layout part_of(const Tiling *tiling, int64_t rows, int64_t cols) {
    switch (tiling->kind) {
    case TILES_NONE: break;
    case TILES_FLAT: return (Layout){.rows = 1, .cols = smaller(tiling->cols, rows * cols)};
    case TILES_RECTANGLES:
        return (Layout){.rows = smaller(tiling->rows, power_of_two_above(rows)),
                        .cols = tiling->cols};
    }
    return (Layout){.rows = rows, .cols = cols};
}

static int choose_width(const Wishes *wishes, Teams teams, const Layout *part, int64_t elements) {
    const int64_t share = power_of_two_above(divide_up(part->rows * part->cols, teams.size));
    // A thread that holds whole rows reduces them with no exchange.
    if (wishes->reduces_rows && !wishes->needs_even_runs && part->cols <= NARROW_COLUMNS &&
        part->rows >= teams.size) {
        return (int)part->cols;
    }
    if (wishes->multiplies && teams.odd_sizes && part->rows > 1 && part->cols > 1) {
        return (int)smaller(smaller(4, share), lowest_bit(part->cols));
    }
    // Where lanes start at odd places, single elements are what neighbouring threads can coalesce.
    const int64_t vector = wishes->per_lane ? smaller(wishes->vector_width, lowest_bit(elements))
                                            : wishes->vector_width;
    return (int)larger(wishes->least_width, smaller(share, wishes->multiplies ? 4 : vector));
}

Layout layout_of(const Kernel *kernel, Teams teams, int64_t rows, int64_t cols) {
    Layout layout = part_of(&kernel->tiling, rows, cols);
    const int64_t elements = layout.rows * layout.cols;
    layout.solo = teams.size == 1 || (elements == 1 && kernel->tiling.kind == TILES_NONE);
    if (layout.solo) {
        layout.width = 1;
        layout.runs = (int)elements;
        return layout;
    }
    const Wishes wishes = wishes_of(kernel, rows, cols);
    layout.width = choose_width(&wishes, teams, &layout, rows * cols);
    layout.runs = (int)divide_up(elements, (int64_t)layout.width * teams.size);

    const int64_t across = layout.cols / layout.width;
    // Whole rows share their terms wherever they lie, and coalesce best when dealt out in turn.
    const bool deals_rows = across == 1 && wishes.multiplies && wishes.reduces_rows;
    if (wishes.shares_rows && !deals_rows && layout.cols % layout.width == 0 &&
        across <= teams.size) {
        const int64_t runs = divide_up(layout.rows, teams.size / across);
        layout.stacked = runs == layout.runs || wishes.multiplies;
        layout.runs = layout.stacked ? (int)runs : layout.runs;
    }
    assert(layout_slots(&layout) <= MOST_SLOTS);
    return layout;
}

// Homes

// Whether an instruction is integer arithmetic on nothing but the row, the column and constants.
static bool is_pattern(const Instruction *code, int place, int *budget) {
    const Instruction *instruction = &code[place];
    const Action action = instruction->action;
    bool holds = --*budget > 0 && !type_is_float(instruction->type) &&
                 (action == ACTION_CONSTANT || action == ACTION_ROW || action == ACTION_COL ||
                  action == ACTION_ARITHMETIC || action == ACTION_CAST);
    for (int i = 0; holds && i < 3 && instruction->operands[i] != NO_OPERAND; i++) {
        holds = is_pattern(code, instruction->operands[i], budget);
    }
    return holds;
}

static bool is_indexed_at_run_time(const Kernel *kernel, int32_t array) {
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        const Instruction *code = code_of(kernel, stage);
        for (const Instruction *at = code; at < code + stage->count; at++) {
            int budget = 256; // a walk through shared operands could take very long
            if (at->action != ACTION_PRODUCT && instruction_reads_whole(at, array)) {
                return true;
            }
            if (at->action == ACTION_GATHER && at->view.array == array &&
                !(is_pattern(code, at->operands[0], &budget) &&
                  is_pattern(code, at->operands[1], &budget))) {
                return true;
            }
        }
    }
    return false;
}

Home home_of(const Kernel *kernel, Teams teams, int32_t array) {
    const KernelArray *shape = &kernel->arrays[array];
    if (!shape->local) {
        return HOME_BUFFER;
    }
    const bool is_shared = shape->exchanged && array_length(shape) > 1 &&
                           (teams.size > 1 || is_indexed_at_run_time(kernel, array));
    return is_shared ? HOME_LOCAL_MEMORY : HOME_VARIABLES;
}

// Local memory

int64_t terms_in_thread(const Layout *layout, Axis axis) {
    switch (axis) {
    case AXIS_ALL: return layout->solo ? layout->rows * layout->cols : layout->width;
    case AXIS_ALONG_ROWS:
        return layout->solo || layout->width == layout->cols
                   ? layout->cols
                   : smaller(layout->width, lowest_bit(layout->cols));
    case AXIS_DOWN_COLUMNS: break;
    }
    return layout->solo ? layout->rows : layout->stacked ? lowest_bit(layout->runs) : 1;
}

Level first_level(const Layout *layout, Axis axis) {
    const int64_t lines = axis == AXIS_ALL          ? 1
                          : axis == AXIS_ALONG_ROWS ? layout->rows
                                                    : layout->cols;
    return (Level){lines,
                   divide_up(layout->rows * layout->cols / lines, terms_in_thread(layout, axis))};
}

// A barrier costs about as much as eight more terms.
int64_t level_fan(Level level) {
    return level.length <= 16 ? level.length : 8;
}

Level next_level(Level level) {
    return (Level){level.lines, divide_up(level.length, level_fan(level))};
}

int64_t level_bytes(Level level, Type type) {
    return round_up(level.lines * level.length * type_size(type), VECTOR_BYTES);
}

static int64_t tree_bytes(const Layout *layout, const Instruction *reduce) {
    Level level = first_level(layout, reduce->reduce.axis);
    int64_t bytes = 0;
    do {
        bytes += level_bytes(level, reduce->type);
        level = next_level(level);
    } while (level.length > 1);
    return layout->solo ? 0 : bytes;
}

int64_t tally_bytes(const Kernel *kernel, const Instruction *instruction) {
    if (instruction->action != ACTION_SCATTER || !instruction->scatter.adds ||
        kernel->tiling.kind == TILES_NONE) {
        return 0;
    }
    const int64_t length = array_length(&kernel->arrays[instruction->scatter.array]);
    return 2 * length <= kernel->tiling.rows * kernel->tiling.cols
               ? round_up(length * type_size(instruction->type), VECTOR_BYTES)
               : 0;
}

static int64_t stage_tree_bytes(const Kernel *kernel, Teams teams, const Stage *stage) {
    const Instruction *code = code_of(kernel, stage);
    int64_t bytes = 0;
    for (const Instruction *at = code; at < code + stage->count; at++) {
        bytes += tally_bytes(kernel, at);
        if (at->action == ACTION_REDUCE) {
            const Layout layout = layout_of(kernel, teams, stage->rows, stage->cols);
            bytes += tree_bytes(&layout, at);
        }
    }
    return bytes;
}

int64_t local_array_bytes(const Kernel *kernel, Teams teams, int32_t array) {
    const KernelArray *shape = &kernel->arrays[array];
    return home_of(kernel, teams, array) == HOME_LOCAL_MEMORY
               ? round_up(array_length(shape) * type_size(shape->type), VECTOR_BYTES)
               : 0;
}

int64_t team_local_bytes(const Kernel *kernel, Teams teams) {
    int64_t bytes = 0;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        bytes = larger(bytes, stage_tree_bytes(kernel, teams, &kernel->stages[i]));
    }
    for (int32_t i = kernel->buffer_count; i < kernel->array_count; i++) {
        bytes += local_array_bytes(kernel, teams, i);
    }
    // An odd number of vectors puts the teams of a warp on different banks.
    return bytes > 0 && teams.size < SMALLEST_GROUP ? bytes | VECTOR_BYTES : bytes;
}

// The size of a team

// What each thread of a team would take on.
typedef struct Load {
    int64_t elements;  // of the largest stage
    int64_t code;      // machine instructions, roughly
    int64_t loop_code; // those of them in loops
    int64_t words;     // of its variables
    bool loops, multiplies, reduces_in_loop;
} Load;

// A driver hoists the work on a modulus out of a loop, and holds what comes of it in registers.
static bool keeps_reciprocal(const Instruction *instruction) {
    return instruction->action == ACTION_ARITHMETIC && instruction->opcode == OPCODE_MULMOD;
}

static Load load_on_thread(const Kernel *kernel, int size) {
    enum { RECIPROCAL_WORDS = 16 };
    Load load = {0};
    int open_loops = 0;
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        const Layout part = part_of(&kernel->tiling, stage->rows, stage->cols);
        const int64_t elements = divide_up(part.rows * part.cols, size);
        load.elements = larger(load.elements, elements);
        load.loops |= stage->kind == STAGE_LOOP;
        open_loops += (stage->kind == STAGE_LOOP) - (stage->kind == STAGE_END);
        for (int32_t i = 0; i < stage->count; i++) {
            const Instruction *instruction = &code_of(kernel, stage)[i];
            const bool multiplies = instruction->action == ACTION_PRODUCT;
            const int64_t code =
                elements * (multiplies && size == 1 ? instruction_cost(instruction)
                                                    : instruction_code(instruction));
            load.code += code;
            load.loop_code += open_loops > 0 ? code : 0;
            load.multiplies |= multiplies;
            load.reduces_in_loop |= open_loops > 0 && instruction->action == ACTION_REDUCE;
            load.words += keeps_reciprocal(instruction) ? elements * RECIPROCAL_WORDS : 0;
        }
    }
    for (int32_t i = kernel->buffer_count; i < kernel->array_count; i++) {
        const KernelArray *array = &kernel->arrays[i];
        if (size == 1 || !array->exchanged) {
            load.words += divide_up(array_length(array), size) * type_size(array->type) / 4;
        }
    }
    return load;
}

// A thread that holds a whole trial exchanges nothing, which is worth many registers. But its
// accesses to buffers do not coalesce, so it must have much to do between them.
static bool fits_one_thread(const Kernel *kernel, const Target *target, int64_t lanes) {
    enum {
        FEW_ELEMENTS = 4,
        SOME_ELEMENTS = 16,
        MOST_ELEMENTS = 64,
        MOST_WORDS = 400,
        MOST_CODE = 10000
    };
    const Load load = load_on_thread(kernel, 1);
    const bool is_busy = load.loops || load.multiplies || load.code > 40 * load.elements;
    const bool fills_device = lanes >= (int64_t)target->processors * SHARED_GROUP;
    const int64_t most = !is_busy ? FEW_ELEMENTS : fills_device ? MOST_ELEMENTS : SOME_ELEMENTS;
    return load.elements <= FEW_ELEMENTS ||
           (load.elements <= most && load.words <= MOST_WORDS && load.code <= MOST_CODE);
}

// A thread with more elements uses each factor of a product more often; a tile's factors are in
// buffers, and so cost the most. It also spreads the fixed cost of a reduction's exchange further,
// which is worth its registers only in a short loop.
static int64_t most_elements(const Kernel *kernel, const Load *load) {
    enum { SHORT_LOOP = 3000 };
    if (load->multiplies) {
        return kernel->tiling.kind == TILES_NONE ? 32 : 48;
    }
    if (load->reduces_in_loop && load->loop_code <= SHORT_LOOP) {
        return 32;
    }
    return load->loops || kernel->stage_count > 1 ? 16 : 8;
}

static bool is_too_small(const Kernel *kernel, const Target *target, int64_t lanes, int size) {
    enum { MOST_WORDS = 96, MOST_CODE = 6000, THREADS_PER_PROCESSOR = 512 };
    const Load load = load_on_thread(kernel, size);
    const bool fills_device =
        lanes * kernel_tiles(kernel) * size >= (int64_t)target->processors * THREADS_PER_PROCESSOR;
    return load.elements > (fills_device ? most_elements(kernel, &load) : 4) ||
           (load.elements > 1 && (load.words > MOST_WORDS || load.code > MOST_CODE));
}

static int choose_size(const Kernel *kernel, const Target *target, int64_t lanes) {
    const bool has_tiles = kernel->tiling.kind != TILES_NONE;
    const bool shares_terms =
        kernel->tiling.kind == TILES_RECTANGLES && kernel_has_action(kernel, ACTION_PRODUCT);
    if (has_tiles && !shares_terms) {
        const bool is_heavy =
            kernel->tiling.kind == TILES_FLAT && kernel->tiling.cols == SMALLEST_TILE;
        const int64_t runs =
            power_of_two_above(divide_up(load_on_thread(kernel, 1).elements, is_heavy ? 1 : 4));
        return (int)smaller(target->group_size, larger(SMALLEST_GROUP, runs));
    }
    if (!has_tiles && fits_one_thread(kernel, target, lanes)) {
        return 1;
    }
    int size = has_tiles ? SMALLEST_GROUP : 2;
    while (size < target->group_size && is_too_small(kernel, target, lanes, size)) {
        size *= 2;
    }
    return size;
}

Teams choose_teams(const Kernel *kernel, const Target *target, int64_t most_lanes) {
    Teams teams = {choose_size(kernel, target, most_lanes), 1, true};
    teams.odd_sizes = team_local_bytes(kernel, teams) <= GROUP_LOCAL_BYTES;
    if (kernel->tiling.kind != TILES_NONE || teams.size > SMALLEST_GROUP) {
        return teams;
    }
    const int64_t bytes = team_local_bytes(kernel, teams);
    teams.per_group = (int)smaller(SHARED_GROUP, target->group_size) / teams.size;
    while (teams.per_group > 1 &&
           (teams.per_group * bytes > GROUP_LOCAL_BYTES ||
            (teams.per_group * teams.size > SMALLEST_GROUP &&
             most_lanes < 4 * (int64_t)teams.per_group * target->processors))) {
        teams.per_group /= 2;
    }
    return teams;
}
