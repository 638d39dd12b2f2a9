// The code of one GPU thread: scalar instructions in SSA form, with variables, loops and barriers.
// All the logic of a generated kernel is in here, so that printing it as PTX or OpenCL C takes
// none.
#pragma once
#include "base/matrix.h"

// The kinds of value are the four types, and truth. Integers have no sign: operations do.
enum { KIND_BOOL = TYPE_COUNT, NO_REGISTER = -1, MOST_INPUTS = 7 };

// A NaN wins, and -0 is below +0. PTX's min and max order the zeros; OpenCL's need not.
#define PTX_EXTREME(name)                                                                          \
    name ".$t $d, $0, $1;\nsetp.nan.$t %unordered, $0, $1;\n@%unordered add.rn.$t $d, $0, $1"
#define OPENCL_MINIMUM(a, b)                                                                       \
    "as_$T(as_$B(" a " < " b " ? " a " : " b ") | as_$B(" b " < " a " ? " b " : " a "))"

// X(NAME, PTX, OpenCL C) for instructions that give a value from their inputs $0, $1 and $2.
// $d is the result. $t, $u and $b are PTX's type of the first input: as it is, unsigned, and as
// bits; $r and $c the result's, as it is and as bits. $S is OpenCL's signed type of the first
// input, and $R, $T and $B its types of the result: signed, as it is, and as bits.
// clang-format off
#define THREAD_OPERATIONS(X) \
    X(THREAD,         "mov.u32 $d, %tid.x",          "(uint)get_local_id(0)") \
    X(GROUP,          "mov.u32 $d, %ctaid.x",        "(uint)get_group_id(0)") \
    X(FLOAT_ADD,      "add.rn.$t $d, $0, $1",        "$0 + $1") \
    X(FLOAT_SUBTRACT, "sub.rn.$t $d, $0, $1",        "$0 - $1") \
    X(FLOAT_MULTIPLY, "mul.rn.$t $d, $0, $1",        "$0 * $1") \
    X(FLOAT_DIVIDE,   "div.rn.$t $d, $0, $1",        "$0 / $1") \
    X(FMA,            "fma.rn.$t $d, $0, $1, $2",    "fma($0, $1, $2)") \
    X(SQRT,           "sqrt.rn.$t $d, $0",           "sqrt($0)") \
    X(FLOAT_NEGATE,   "neg.$t $d, $0",               "-$0") \
    X(FLOAT_ABS,      "abs.$t $d, $0",               "fabs($0)") \
    X(FLOAT_MINIMUM,  PTX_EXTREME("min"),            OPENCL_MINIMUM("$0", "$1")) \
    X(FLOAT_MAXIMUM,  PTX_EXTREME("max"),            "-" OPENCL_MINIMUM("-$0", "-$1")) \
    X(FLOAT_LESS,     "setp.lt.$t $d, $0, $1",       "$0 < $1") \
    X(FLOAT_AT_MOST,  "setp.le.$t $d, $0, $1",       "$0 <= $1") \
    X(FLOAT_UNEQUAL,  "setp.neu.$t $d, $0, $1",      "$0 != $1") \
    X(ADD,            "add.$t $d, $0, $1",           "$0 + $1") \
    X(SUBTRACT,       "sub.$t $d, $0, $1",           "$0 - $1") \
    X(MULTIPLY,       "mul.lo.$t $d, $0, $1",        "$0 * $1") \
    X(HIGH_PRODUCT,   "mul.hi.$u $d, $0, $1",        "mul_hi($0, $1)") \
    X(DIVIDE,         "div.$u $d, $0, $1",           "$0 / $1") \
    X(SIGNED_DIVIDE,  "div.$t $d, $0, $1",           "($T)(($S)$0 / ($S)$1)") \
    X(AND,            "and.$b $d, $0, $1",           "$0 & $1") \
    X(OR,             "or.$b $d, $0, $1",            "$0 | $1") \
    X(XOR,            "xor.$b $d, $0, $1",           "$0 ^ $1") \
    X(SHIFT_LEFT,     "shl.$b $d, $0, $1",           "$0 << $1") \
    X(SHIFT_RIGHT,    "shr.$u $d, $0, $1",           "$0 >> $1") \
    X(SIGNED_SHIFT,   "shr.$t $d, $0, $1",           "($T)(($S)$0 >> $1)") \
    X(LESS,           "setp.lt.$t $d, $0, $1",       "($S)$0 < ($S)$1") \
    X(AT_MOST,        "setp.le.$t $d, $0, $1",       "($S)$0 <= ($S)$1") \
    X(BELOW,          "setp.lt.$u $d, $0, $1",       "$0 < $1") \
    X(EQUAL,          "setp.eq.$t $d, $0, $1",       "$0 == $1") \
    X(UNEQUAL,        "setp.ne.$t $d, $0, $1",       "$0 != $1") \
    X(ONE_BITS,       "popc.$b $d, $0",              "(uint)popcount($0)") \
    X(LEADING_ZEROS,  "clz.$b $d, $0",               "(uint)clz($0)") \
    X(SELECT,         "selp.$c $d, $1, $2, $0",      "$0 ? $1 : $2") \
    X(TO_FLOAT,       "cvt.rn.$r.$t $d, $0",         "($T)($S)$0") \
    X(TO_INTEGER,     "cvt.rzi.$r.$t $d, $0",        "($T)convert_$R($0)") \
    X(WIDEN_FLOAT,    "cvt.f64.f32 $d, $0",          "(double)$0") \
    X(NARROW_FLOAT,   "cvt.rn.f32.f64 $d, $0",       "(float)$0") \
    X(WIDEN,          "cvt.u64.u32 $d, $0",          "(ulong)$0") \
    X(SIGNED_WIDEN,   "cvt.s64.s32 $d, $0",          "(ulong)(long)(int)$0") \
    X(NARROW,         "cvt.u32.u64 $d, $0",          "(uint)$0") \
    X(REINTERPRET,    "mov.$b $d, $0",               "as_$T($0)")
// clang-format on

typedef enum Operation {
#define OPERATION_NAME(name, ptx, opencl) DO_##name,
    THREAD_OPERATIONS(OPERATION_NAME)
#undef OPERATION_NAME
} Operation;

typedef enum LineForm {
    LINE_OPERATION,
    LINE_CONSTANT, // `immediate` holds its bits
    LINE_ARGUMENT, // the i64 of GeneratedArguments at the byte `immediate`
    LINE_ROUND,    // the launch's round at the depth `immediate`

    // Inputs: a start in bytes, an index in elements, a condition, and for a store the values. The
    // first three may be absent. `immediate` adds bytes. A load that its condition holds back
    // gives 0. Its values are the lines that follow it.
    LINE_LOAD,
    LINE_LOADED,
    LINE_STORE,
    LINE_ATOMIC_ADD, // as a store of one i32; it gives the old value, or 0

    LINE_VARIABLE, // declared for the whole kernel
    LINE_GET,
    LINE_SET,
    LINE_IF,
    LINE_END_IF, // `immediate` is the line of its LINE_IF
    LINE_DO,
    LINE_WHILE,      // `immediate` is the line of its LINE_DO; all threads have the same condition
    LINE_WHILE_EACH, // the same, where each has its own
    LINE_BARRIER,    // `immediate` is a Barrier
} LineForm;

typedef enum Barrier {
    BARRIER_WARP, // CUDA only: enough for a team that lies within a warp
    BARRIER_GROUP,
    BARRIER_GROUP_AND_BUFFERS, // it also orders the group's accesses to buffers
} Barrier;

enum { LOCAL_MEMORY = -1 };

// A register is the number of the line that gives its value.
typedef int32_t Register;

// Lines that are equal up to `scope` are one line. So every byte is set, unused ones to 0.
typedef struct Line {
    uint8_t form, operation, kind, width;
    int32_t buffer; // of a load or store, or LOCAL_MEMORY
    Register inputs[MOST_INPUTS];
    int32_t epoch; // of a load or get: what it reads may have changed since an earlier epoch
    int64_t immediate;

    int32_t scope; // the line that opens the innermost block round it, plus 1
    bool closed;   // it opens a block that has ended
    bool needed;
    uint8_t skipped; // values at the front of a load that has been narrowed
} Line;

typedef struct ThreadCode {
    Line *lines;
    int32_t count;
    size_t capacity;

    int threads; // in a group
    int64_t local_bytes;
    int buffer_count;
    uint64_t written_buffers; // a bit for each

    bool soft_division; // the device's own f32 division and square root are not exact

    // While it is being written. After a failure it stays as it is, and every register is 0.
    int32_t *table;
    size_t table_slots;
    int32_t scope, epoch;
    Error *error;
    bool failed;
} ThreadCode;

void code_start(ThreadCode *code, Error *error);

// Marks the lines that are needed, and narrows loads to their needed values. False after a failure.
bool code_finish(ThreadCode *code);
void code_free(ThreadCode *code);

// A line with no inputs, and every other byte 0.
Line line_of(LineForm form, int kind);

// Adds a line, unless it has no effect and an equal one is in scope.
Register code_add(ThreadCode *code, Line line);

// Adds a load, and gives one of its values.
Register add_load(ThreadCode *code, Line load, int wanted);

static inline int kind_of(const ThreadCode *code, Register value) {
    return code->failed ? TYPE_I32 : code->lines[value].kind;
}

bool is_constant(const ThreadCode *code, Register value, int64_t *bits);

// The result has the kind of `a`, or is a truth for a comparison.
Register unary(ThreadCode *code, Operation operation, Register a);
Register binary(ThreadCode *code, Operation operation, Register a, Register b);
Register binary_with(ThreadCode *code, Operation operation, Register a, int64_t integer);
Register fused_multiply_add(ThreadCode *code, Register a, Register b, Register c);
Register choose(ThreadCode *code, Register condition, Register a, Register b);
Register convert(ThreadCode *code, Operation operation, Register a, Type type);
Register special(ThreadCode *code, Operation operation);

Register bits_constant(ThreadCode *code, int kind, uint64_t bits);
Register real_constant(ThreadCode *code, Type type, double value);

// Of two truths.
Register both(ThreadCode *code, Register a, Register b);

Register new_variable(ThreadCode *code, Type type);
Register get_variable(ThreadCode *code, Register variable);
void set_variable(ThreadCode *code, Register variable, Register value);

// Each opens or closes a block.
void begin_if(ThreadCode *code, Register condition);
void end_if(ThreadCode *code);
void begin_do(ThreadCode *code);
void end_do_while(ThreadCode *code, Register condition, bool diverges);
void add_barrier(ThreadCode *code, Barrier barrier);

// The text of a module or program with the one kernel GENERATED_NAME, in new memory. Its parameters
// are the buffers, and then GeneratedArguments.
#define GENERATED_NAME "generated"
char *print_ptx(const ThreadCode *code, Error *error);
char *print_opencl(const ThreadCode *code, Error *error);
