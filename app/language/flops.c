// The definition of a workunit's count of operations. BOINC's credit comes from it, so it is
// frozen: the limits below are part of the definition, and do not follow the compiler or kernels.
//
// The count imagines a machine that works out each statement in passes. A pass gathers element-wise
// work, and when it ends, that work counts once for each element of the shape that the pass then
// has. So work on a broadcast operand counts at the larger shape, and work under a slice at the
// smaller one, unless its pass has ended before. Most of this file says where passes end.
#include "language/flops.h"

#include "base/numbers.h"
#include "language/contents.h"

#include <assert.h>
#include <stdlib.h>

enum {
    // What a pass can hold. Loop indices are among its inputs.
    PASS_STEPS = 24,
    PASS_WAITING = 2,
    PASS_INPUTS = 6,
    PASS_LOOP_INDICES = 3,
    PASS_CONSTANTS = 8,

    LARGE_PASS = 1 << 15, // elements; from here on, a broadcast operand gets a pass of its own
    GROUP_ALONG = 8192,   // terms that one pass of a reduction combines, along memory
    GROUP_ACROSS = 32,    // and across it

    MAX_ALIASES = 256, // in use at one time; any more count as copies
};

typedef enum Origin { VARIABLE, KNOWN, EARLIER_PASS, RAMP, LOOP_INDEX, CONSTANT } Origin;

// Something that a pass reads. Element (i, j) is at the place first + i * down + j * across of a
// matrix; for a RAMP it is that number itself. A stride along a dimension of 1 is 0.
typedef struct Read {
    Origin origin;
    uint64_t which; // among those of its origin; for a constant, its bits
    int64_t first, down, across;
} Read;

typedef struct CountedPass {
    Shape shape;
    int work;      // operations for each element
    int steps;     // 1 if it only reads
    int waiting;   // the most intermediate values that wait at one time
    bool casts;    // it casts as it reads
    bool compares; // its last step is a comparison
    int read_count;
    Read reads[PASS_INPUTS + PASS_CONSTANTS]; // all different
} CountedPass;

// After `B = A`, a pass that reads both names holds one input, not two.
typedef struct Alias {
    const Clause *assignment;
    Origin origin;
    uint64_t which;
} Alias;

typedef struct FlopCounter {
    const Workunit *workunit;
    double flops; // so far in one round of the innermost loop
    uint64_t passes;
    int alias_count;
    Alias aliases[MAX_ALIASES];
} FlopCounter;

static void count_expression(FlopCounter *counter, const Node *node, CountedPass *open);

static CountedPass reading(Shape shape, Read read) {
    read.down *= shape.rows > 1;
    read.across *= shape.cols > 1;
    return (CountedPass){.shape = shape, .steps = 1, .read_count = 1, .reads = {read}};
}

static CountedPass matrix(Shape shape, Origin origin, uint64_t which) {
    return reading(shape, (Read){origin, which, 0, shape.cols, 1});
}

static CountedPass constant(Shape shape, Number number) {
    return reading(shape, (Read){CONSTANT, number_bits(number_cast(number, shape.type)), 0, 0, 0});
}

static Read ramp(int64_t first, int64_t down, int64_t across) {
    return (Read){RAMP, 0, first, down, across};
}

static bool same_read(const Read *a, const Read *b) {
    return a->origin == b->origin && a->which == b->which && a->first == b->first &&
           a->down == b->down && a->across == b->across;
}

static bool only_reads(const CountedPass *pass, Origin origin) {
    return pass->steps == 1 && !pass->casts && pass->reads[0].origin == origin;
}

static Number constant_value(const CountedPass *pass) {
    return number_of_bits(pass->shape.type, pass->reads[0].which);
}

// Counts `work` for each element of a new matrix, and starts a pass that reads the matrix.
static CountedPass compute(FlopCounter *counter, Shape shape, double work) {
    counter->flops += (double)shape_elements(shape) * work;
    return matrix(shape, EARLIER_PASS, counter->passes++);
}

static CountedPass end_pass(FlopCounter *counter, CountedPass pass) {
    return compute(counter, pass.shape, pass.work);
}

// Element-wise work

// A pass has one type, so it can cast only as it reads, and only once.
static CountedPass cast(FlopCounter *counter, CountedPass pass, Type type) {
    if (pass.shape.type == type) {
        return pass;
    }
    if (only_reads(&pass, CONSTANT)) {
        Number number = constant_value(&pass);
        pass.shape.type = type;
        return constant(pass.shape, number);
    }
    pass = pass.steps > 1 || pass.casts ? end_pass(counter, pass) : pass;
    pass.shape.type = type;
    pass.casts = true;
    return pass;
}

static CountedPass add_step(FlopCounter *counter, CountedPass pass, int work) {
    pass = pass.steps == PASS_STEPS ? end_pass(counter, pass) : pass;
    pass.steps++;
    pass.work += work;
    pass.compares = false;
    return pass;
}

// Gives false if the pass has no room for it.
static bool add_read(CountedPass *pass, const Read *read) {
    int alike = 0;
    int inputs = 0;
    for (const Read *held = pass->reads; held < pass->reads + pass->read_count; held++) {
        if (same_read(held, read)) {
            return true;
        }
        alike += held->origin == read->origin;
        inputs += held->origin != CONSTANT;
    }
    if ((read->origin == CONSTANT ? alike == PASS_CONSTANTS : inputs == PASS_INPUTS) ||
        (read->origin == LOOP_INDEX && alike == PASS_LOOP_INDICES)) {
        return false;
    }
    pass->reads[pass->read_count++] = *read;
    return true;
}

// Gives false if one pass cannot hold the parts and an operation on them.
static bool join(CountedPass *whole, Shape shape, const CountedPass *parts, int count) {
    // Where both operands are computed, one waits for the other, and fetching it takes a step.
    // The condition of `where` waits for both.
    bool both = parts[0].steps > 1 && parts[1].steps > 1;
    int waiting = (int)larger(larger(parts[0].waiting, parts[1].waiting),
                              smaller(parts[0].waiting, parts[1].waiting) + both);
    *whole =
        (CountedPass){.shape = shape, .work = 1, .steps = both, .waiting = waiting + (count == 3)};
    bool fits = true;
    for (const CountedPass *part = parts; part < parts + count; part++) {
        whole->work += part->work;
        whole->steps += part->steps;
        for (int i = 0; i < part->read_count; i++) {
            fits = fits && add_read(whole, &part->reads[i]);
        }
    }
    whole->waiting = (int)larger(whole->waiting, parts[count - 1].waiting);
    return fits && whole->steps <= PASS_STEPS && whole->waiting <= PASS_WAITING;
}

// One operation on two operands, and for `where` a condition after them. Until they fit one pass,
// the part with the most steps ends its own.
static CountedPass combine(FlopCounter *counter, Shape shape, CountedPass *parts, int count) {
    int64_t elements = shape_elements(shape);
    for (CountedPass *part = parts; part < parts + count && elements >= LARGE_PASS; part++) {
        if (part->steps > 1 && shape_elements(part->shape) <= elements / 4) {
            *part = end_pass(counter, *part);
        }
    }
    CountedPass whole;
    while (!join(&whole, shape, parts, count)) {
        CountedPass *longest = parts;
        for (CountedPass *part = parts; part < parts + count; part++) {
            longest = part->steps > longest->steps ? part : longest;
        }
        *longest = end_pass(counter, *longest);
    }
    return whole;
}

static CountedPass combine_with(FlopCounter *counter, CountedPass pass, int64_t number) {
    CountedPass parts[] = {pass, constant(scalar_shape(pass.shape.type), integer_number(number))};
    return combine(counter, pass.shape, parts, 2);
}

static CountedPass binary(FlopCounter *counter, const Node *node, const CountedPass *operands) {
    const Form form = node->form;
    const bool mirrored = form == FORM_GREATER || form == FORM_GREATER_EQUAL; // a > b is b < a
    CountedPass parts[2];
    parts[mirrored] = cast(counter, operands[0], node->shape.type);
    parts[!mirrored] = cast(counter, operands[1], node->shape.type);
    if ((form == FORM_MODULO || form == FORM_FLOOR_DIVIDE) && only_reads(&parts[1], CONSTANT)) {
        int64_t divisor = constant_value(&parts[1]).integer;
        if (divisor > 0 && (divisor & (divisor - 1)) == 0) { // the pass holds a mask or a shift
            parts[1].reads[0].which =
                form == FORM_MODULO ? divisor - 1 : __builtin_ctzll((uint64_t)divisor);
        }
    }
    CountedPass pass = combine(counter, node->shape, parts, 2);
    pass.compares = form_compares(form);
    return pass;
}

// A condition is cast to the result's type. Where that could turn it into 0, `!= 0` comes first.
static CountedPass where(FlopCounter *counter, const Node *node, const CountedPass *operands) {
    CountedPass condition = operands[0];
    const Type from = condition.shape.type;
    const Type to = node->shape.type;
    bool safe = from == to || from == TYPE_I32 || to == TYPE_F64 ||
                (from == TYPE_I64 && to == TYPE_F32) || condition.compares;
    if (only_reads(&condition, CONSTANT)) {
        bool truth = !number_is_zero(constant_value(&condition));
        condition = constant(condition.shape, integer_number(truth));
    } else if (!safe) {
        condition = combine_with(counter, condition, 0);
    }
    CountedPass parts[3];
    parts[2] = cast(counter, condition, to);
    parts[0] = cast(counter, operands[1], to);
    parts[1] = cast(counter, operands[2], to);
    return combine(counter, node->shape, parts, 3);
}

static CountedPass pattern(FlopCounter *counter, const Node *node) {
    const Form form = node->form;
    if (form == FORM_ZEROS || form == FORM_ONES) {
        return constant(node->shape, integer_number(form == FORM_ONES));
    }
    CountedPass pass = reading(node->shape, form == FORM_ROW_INDEX   ? ramp(0, 1, 0)
                                            : form == FORM_COL_INDEX ? ramp(0, 0, 1)
                                                                     : ramp(0, 1, -1));
    pass.casts = node->shape.type != TYPE_I64;
    if (form == FORM_IDENTITY) { // i - j == 0
        pass = combine_with(counter, pass, 0);
        pass.compares = true;
    }
    return pass;
}

// Rearranging, which leaves a pass open wherever strides can follow it

// Element (i, j) becomes the former element (row[i, j], col[i, j]), for two ramps.
static CountedPass pick(CountedPass pass, Shape shape, Read row, Read col) {
    for (Read *read = pass.reads; read < pass.reads + pass.read_count; read++) {
        const Read old = *read;
        read->first += row.first * old.down + col.first * old.across;
        read->down = shape.rows > 1 ? row.down * old.down + col.down * old.across : 0;
        read->across = shape.cols > 1 ? row.across * old.down + col.across * old.across : 0;
    }
    pass.shape = shape;
    return pass;
}

static CountedPass reshape(FlopCounter *counter, CountedPass pass, Shape shape) {
    const Shape old = pass.shape;
    CountedPass reshaped = pass;
    reshaped.shape = shape;
    for (int i = 0; i < pass.read_count && shape.rows != old.rows; i++) {
        Read *read = &reshaped.reads[i];
        int64_t stride = old.cols == 1 ? read->down : read->across;
        if (old.rows > 1 && read->down != stride * old.cols) {
            return compute(counter, shape, pass.work);
        }
        read->down = shape.rows > 1 ? stride * shape.cols : 0;
        read->across = shape.cols > 1 ? stride : 0;
    }
    return reshaped;
}

// Gives a ramp if the index is one that stays within `length`, and otherwise ends its pass.
static Read subscript(FlopCounter *counter, CountedPass pass, int64_t length) {
    if (only_reads(&pass, CONSTANT)) {
        return ramp((constant_value(&pass).integer % length + length) % length, 0, 0);
    }
    const Read read = pass.reads[0];
    int64_t down = (pass.shape.rows - 1) * read.down;
    int64_t across = (pass.shape.cols - 1) * read.across;
    bool within = read.first + smaller(down, 0) + smaller(across, 0) >= 0 &&
                  read.first + larger(down, 0) + larger(across, 0) < length;
    return only_reads(&pass, RAMP) && within ? read : end_pass(counter, pass).reads[0];
}

static CountedPass indexing(FlopCounter *counter, const Node *node, const CountedPass *operands) {
    const CountedPass pass = operands[0];
    Read row = subscript(counter, operands[1], pass.shape.rows);
    Read col = subscript(counter, operands[2], pass.shape.cols);
    if (row.origin == RAMP && col.origin == RAMP) {
        return pick(pass, node->shape, row, col);
    }
    end_pass(counter, pass);
    return compute(counter, node->shape, 0);
}

// Reductions

// Whether the pass reads two-dimensional matrices, and all of them lie column by column.
static bool lies_by_columns(const CountedPass *pass) {
    int matrices = 0;
    int by_columns = 0;
    for (const Read *read = pass->reads; read < pass->reads + pass->read_count; read++) {
        if (read->origin != RAMP && read->down != 0 && read->across != 0) {
            matrices++;
            by_columns += llabs(read->across) > llabs(read->down);
        }
    }
    return matrices > 0 && by_columns == matrices;
}

// Each term counts one. A pass leaves a partial result for each group of terms, and those are the
// terms of the next pass. A single term needs no pass.
static CountedPass reduce(FlopCounter *counter, CountedPass pass, Shape shape) {
    int64_t terms = shape_elements(pass.shape) / shape_elements(shape);
    if (terms == 1) {
        return cast(counter, pass, shape.type);
    }
    bool along = shape_elements(shape) == 1 || (shape.rows == 1) == lies_by_columns(&pass);
    for (int work = pass.work + 1; terms > 1; work = 1) {
        pass = compute(counter, shape, (double)terms * work);
        terms = divide_up(terms, along ? GROUP_ALONG : GROUP_ACROSS);
    }
    return pass;
}

static CountedPass reduction(FlopCounter *counter, const Node *node, CountedPass pass) {
    const Shape shape = node->shape;
    if (node->form == FORM_NORM) { // the root of a sum of squares
        return add_step(counter, reduce(counter, add_step(counter, pass, 1), shape), 1);
    }
    if (node->form == FORM_MEAN) {
        int64_t terms = shape_elements(pass.shape) / shape_elements(shape);
        return combine_with(counter, reduce(counter, pass, shape), terms);
    }
    if (node->form == FORM_TRACE) {
        Shape diagonal = {.rows = 1, .cols = pass.shape.cols, .type = pass.shape.type};
        pass = pick(pass, diagonal, ramp(0, 0, 1), ramp(0, 0, 1));
    }
    return reduce(counter, pass, shape);
}

// Variables

static CountedPass variable(const FlopCounter *counter, const Node *node) {
    for (const Alias *alias = counter->aliases; alias < counter->aliases + counter->alias_count;
         alias++) {
        if (alias->assignment == &counter->workunit->syntax.clauses[node->assignment]) {
            return matrix(node->shape, alias->origin, alias->which);
        }
    }
    return matrix(node->shape, VARIABLE, node->assignment);
}

// Whether the pass only reads all of a matrix, in order, and no loop carries that matrix round.
static bool reads_whole_matrix(const Workunit *workunit, const CountedPass *pass) {
    const Read *read = pass->reads;
    int64_t elements = 0;
    if (only_reads(pass, KNOWN)) {
        const Matrix *known = &workunit->knowns[read->which].matrix;
        elements = known->rows * known->cols;
    } else if (only_reads(pass, VARIABLE) && !workunit->syntax.clauses[read->which].carried) {
        elements = shape_elements(workunit->syntax.clauses[read->which].value->shape);
    }
    const CountedPass in_order = matrix(pass->shape, read->origin, read->which);
    return elements == shape_elements(pass->shape) && same_read(read, in_order.reads);
}

static void assign(FlopCounter *counter, const Clause *clause) {
    CountedPass pass;
    count_expression(counter, clause->value, &pass);
    end_pass(counter, pass);
    if (clause->carried || !reads_whole_matrix(counter->workunit, &pass)) {
        return;
    }
    const int64_t now = clause - counter->workunit->syntax.clauses;
    int place = 0; // the first whose alias is out of use
    while (place < counter->alias_count && counter->aliases[place].assignment->last_use > now) {
        place++;
    }
    if (place < MAX_ALIASES) {
        counter->aliases[place] = (Alias){clause, pass.reads[0].origin, pass.reads[0].which};
        counter->alias_count += place == counter->alias_count;
    }
}

// Expressions and statements

static CountedPass rearrangement(FlopCounter *counter, const Node *node, CountedPass pass) {
    const Shape shape = node->shape;
    return node->form == FORM_TRANSPOSE ? pick(pass, shape, ramp(0, 0, 1), ramp(0, 1, 0))
           : node->form == FORM_FLIPUD
               ? pick(pass, shape, ramp(shape.rows - 1, -1, 0), ramp(0, 0, 1))
           : node->form == FORM_FLIPLR
               ? pick(pass, shape, ramp(0, 1, 0), ramp(shape.cols - 1, 0, -1))
               : reshape(counter, pass, shape);
}

static CountedPass product(FlopCounter *counter, const Node *node, const CountedPass *operands) {
    end_pass(counter, operands[0]);
    end_pass(counter, operands[1]);
    return compute(counter, node->shape, 2.0 * operands[0].shape.cols);
}

// Forms that are never part of a pass

static CountedPass sparse_product(FlopCounter *counter, const Node *node) {
    const Node *sparse = sparse_operand(node);
    const double entries = (double)counter->workunit->knowns[sparse->matrix].sparse->count;
    counter->flops +=
        2 * entries * (sparse == node->operands ? node->shape.cols : node->shape.rows);
    return compute(counter, node->shape, 0);
}

// For each element of the result.
static double work_alone(const Node *node) {
    assert(node->operands);
    const Shape first = node->operands->shape;
    if (node->form == FORM_SORT || node->form == FORM_ARGSORT) { // the levels of a merge sort
        const int64_t length = sequence_axis(node) == 0 ? first.rows : first.cols;
        return length == 1 ? 0 : 64 - __builtin_clzll((uint64_t)length - 1);
    }
    if (node->form == FORM_TRANSFORM) { // two products and two sums at each stage
        return 4 * __builtin_ctz((unsigned)first.cols);
    }
    if (form_rules[node->form].family == FAMILY_EXTREME) {
        return (double)shape_elements(first) / (double)shape_elements(node->shape);
    }
    return node->form == FORM_CUMSUM || form_rules[node->form].family == FAMILY_ELEMENTWISE;
}

static bool stands_alone(const Node *node) {
    const Family family = form_rules[node->form].family;
    return family == FAMILY_EXTREME || family == FAMILY_SEQUENCE || family == FAMILY_JOIN ||
           family == FAMILY_ASSIGNMENT || (family == FAMILY_PRODUCT && sparse_operand(node)) ||
           (family == FAMILY_ELEMENTWISE && form_rules[node->form].operands == 3);
}

// Each operand ends its pass.
static CountedPass count_alone(FlopCounter *counter, const Node *node) {
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (operand->form != FORM_AXIS && operand->meaning != MEANING_SPARSE) {
            CountedPass pass;
            count_expression(counter, operand, &pass);
            end_pass(counter, pass);
        }
    }
    if (node->form == FORM_ADD_AT) {
        const Shape rows = node_operand(node, 1)->shape;
        const Shape cols = node_operand(node, 2)->shape;
        counter->flops += (double)(larger(rows.rows, cols.rows) * larger(rows.cols, cols.cols));
    }
    return node->form == FORM_PRODUCT ? sparse_product(counter, node)
                                      : compute(counter, node->shape, work_alone(node));
}

static CountedPass computed(FlopCounter *counter, const Node *node, const CountedPass *operands) {
    switch (form_rules[node->form].family) {
    case FAMILY_ELEMENTWISE:
        return node->operands->next ? binary(counter, node, operands)
                                    : add_step(counter, operands[0], 1);
    case FAMILY_POWER:
        return add_step(counter, operands[0],
                        (int)larger(node_integer(node->operands->next) - 1, 0));
    case FAMILY_WHERE: return where(counter, node, operands);
    case FAMILY_CAST: return cast(counter, operands[0], node->shape.type);
    case FAMILY_PATTERN: return pattern(counter, node);
    case FAMILY_RANDOM: return compute(counter, node->shape, 1);
    case FAMILY_REARRANGEMENT: return rearrangement(counter, node, operands[0]);
    case FAMILY_INDEX: return indexing(counter, node, operands);
    case FAMILY_REDUCTION: return reduction(counter, node, operands[0]);
    case FAMILY_PRODUCT: return product(counter, node, operands);
    case FAMILY_EXTREME: // these four stand alone
    case FAMILY_SEQUENCE:
    case FAMILY_JOIN:
    case FAMILY_ASSIGNMENT:
    case FAMILY_LIBRARY:
    case FAMILY_OTHER: break; // the checker has given all these their meanings, except a slice
    }
    assert(node->form == FORM_SLICE);
    return reading(node->shape, ramp(node->first, 1, 1));
}

// Not inlined, as its 6 KiB of passes would then be on the stack for each level of an expression.
__attribute__((noinline)) static void count_node(FlopCounter *counter, const Node *node,
                                                 const CountedPass *operands, CountedPass *open) {
    switch ((Meaning)node->meaning) {
    case MEANING_CONSTANT: *open = constant(node->shape, node_number(node)); break;
    case MEANING_ENTRY:
    case MEANING_MATRIX: *open = matrix(node->shape, KNOWN, node->matrix); break;
    case MEANING_VARIABLE: *open = variable(counter, node); break;
    case MEANING_LOOP_INDEX: *open = matrix(node->shape, LOOP_INDEX, node->loop_depth); break;
    case MEANING_TYPE:
    case MEANING_SPARSE:
    case MEANING_TEXT: assert(false); break; // never a value
    case MEANING_COMPUTED: *open = computed(counter, node, operands); break;
    }
}

// How many of the first operands are values. The rest are sizes, bounds, exponents, axes or types.
static int value_operand_count(const Node *node) {
    switch (form_rules[node->form].family) {
    case FAMILY_ELEMENTWISE: return node->operands->next ? 2 : 1;
    case FAMILY_WHERE:
    case FAMILY_INDEX: return 3;
    case FAMILY_PRODUCT: return 2;
    case FAMILY_POWER:
    case FAMILY_CAST:
    case FAMILY_REARRANGEMENT:
    case FAMILY_REDUCTION: return 1;
    case FAMILY_PATTERN:
    case FAMILY_RANDOM:
    case FAMILY_EXTREME:
    case FAMILY_SEQUENCE:
    case FAMILY_JOIN:
    case FAMILY_ASSIGNMENT:
    case FAMILY_LIBRARY:
    case FAMILY_OTHER: break;
    }
    return 0;
}

// Counts the passes that end within an expression, and gives the one that is still open.
static void count_expression(FlopCounter *counter, const Node *node, CountedPass *open) {
    if (node->meaning == MEANING_COMPUTED && stands_alone(node)) {
        *open = count_alone(counter, node);
        return;
    }
    CountedPass operands[3];
    int count = node->meaning == MEANING_COMPUTED ? value_operand_count(node) : 0;
    for (int i = 0; i < count; i++) {
        count_expression(counter, node_operand(node, i), &operands[i]);
    }
    count_node(counter, node, operands, open);
}

// A summary takes one operation for each element, or for `top` one for the score.
static void count_output(FlopCounter *counter, const Clause *clause) {
    CountedPass pass;
    count_expression(counter, clause->value, &pass);
    end_pass(counter, pass);
    const Node *score = clause_score(clause);
    if (score) {
        count_expression(counter, score, &pass);
        end_pass(counter, pass);
    }
    if (clause->summary != SUMMARY_NONE) {
        counter->flops += clause->portion ? 1 : (double)shape_elements(clause->value->shape);
    }
}

Flops workunit_flops(const Workunit *workunit, int64_t trial_count) {
    const Clause *clauses = workunit->syntax.clauses;
    FlopCounter counter = {.workunit = workunit};
    double before[MAX_LOOP_DEPTH] = {0}; // the counter where each open loop began
    int depth = 0;
    double round = 0; // of the loop that ended last, which is `trials` if there is one
    for (const Clause *clause = clauses; clause < clauses + workunit->syntax.clause_count;
         clause++) {
        if (clause->kind == CLAUSE_ASSIGNMENT && !clause_is_static(clause)) {
            assign(&counter, clause);
        } else if (clause->kind == CLAUSE_OUTPUT) {
            count_output(&counter, clause);
        } else if (clause->kind == CLAUSE_REPEAT || clause->kind == CLAUSE_TRIALS) {
            before[depth++] = counter.flops;
            counter.flops = 0;
        } else if (clause->kind == CLAUSE_END) {
            const Clause *loop = &clauses[clause->loop];
            int64_t rounds = loop->kind == CLAUSE_TRIALS ? trial_count : node_integer(loop->value);
            round = counter.flops;
            counter.flops = before[--depth] + round * (double)rounds;
        }
    }
    return (Flops){counter.flops, workunit->trials == NONE ? counter.flops : round};
}
