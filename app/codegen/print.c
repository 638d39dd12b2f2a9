// Prints a thread's code as PTX or as OpenCL C, line for line.
#include "base/memory.h"
#include "codegen/generate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Printer {
    const ThreadCode *code;
    bool is_ptx;
    char *text;
    size_t length, capacity;
    Error *error;
    bool failed;
} Printer;

typedef struct KindNames {
    const char *ptx, *ptx_unsigned, *ptx_bits, *prefix;
    const char *opencl, *opencl_signed, *opencl_bits;
} KindNames;

static const KindNames kind_names[] = {
    [TYPE_F32] = {"f32", "f32", "b32", "%r", "float", "float", "uint"},
    [TYPE_F64] = {"f64", "f64", "b64", "%l", "double", "double", "ulong"},
    [TYPE_I32] = {"s32", "u32", "b32", "%r", "uint", "int", "uint"},
    [TYPE_I64] = {"s64", "u64", "b64", "%l", "ulong", "long", "ulong"},
    [KIND_BOOL] = {"pred", "pred", "pred", "%p", "bool", "bool", "bool"},
};

PRINTF_LIKE(2) static void put(Printer *printer, const char *format, ...) {
    enum { LONGEST_PIECE = 256 };
    printer->failed =
        printer->failed || !reserve(&printer->text, &printer->capacity,
                                    printer->length + LONGEST_PIECE, 1, printer->error);
    if (!printer->failed) {
        va_list values;
        va_start(values, format);
        printer->length +=
            (size_t)vsnprintf(printer->text + printer->length, LONGEST_PIECE, format, values);
        va_end(values);
    }
}

static void put_register(Printer *printer, Register value) {
    put(printer, "%s%d", printer->is_ptx ? kind_names[kind_of(printer->code, value)].prefix : "v",
        (int)value);
}

// Fills in a template of THREAD_OPERATIONS. $n is the line's own number.
static void put_template(Printer *printer, Register number, const char *template) {
    const Line *line = &printer->code->lines[number];
    const KindNames *result = &kind_names[line->kind];
    const KindNames *first = line->inputs[0] == NO_REGISTER
                                 ? result
                                 : &kind_names[kind_of(printer->code, line->inputs[0])];
    for (const char *at = template; *at; at++) {
        if (*at != '$') {
            put(printer, "%c", *at);
            continue;
        }
        switch (*++at) {
        case 'd': put_register(printer, number); break;
        case 'n': put(printer, "%d", (int)number); break;
        case 'i': put(printer, "%" PRId64, line->immediate); break;
        case 't': put(printer, "%s", first->ptx); break;
        case 'u': put(printer, "%s", first->ptx_unsigned); break;
        case 'b': put(printer, "%s", first->ptx_bits); break;
        case 'r': put(printer, "%s", result->ptx); break;
        case 'c': put(printer, "%s", result->ptx_bits); break;
        case 'S': put(printer, "%s", first->opencl_signed); break;
        case 'R': put(printer, "%s", result->opencl_signed); break;
        case 'T': put(printer, "%s", result->opencl); break;
        case 'B': put(printer, "%s", result->opencl_bits); break;
        default: put_register(printer, line->inputs[*at - '0']); break;
        }
    }
}

static bool is_written(const ThreadCode *code, int32_t buffer) {
    return code->written_buffers >> buffer & 1;
}

static char *finish(Printer *printer) {
    if (printer->failed) {
        free(printer->text);
        return NULL;
    }
    return printer->text;
}

// PTX

static void put_ptx_address(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    const int size = (int)type_size(line->kind);
    const bool is_local = line->buffer == LOCAL_MEMORY;
    if (is_local) {
        put(printer, "mov.u32 %%near, local_memory;\n");
    } else {
        put(printer, "mov.b64 %%far, %%buffer%d;\n", (int)line->buffer);
    }
    if (line->inputs[0] != NO_REGISTER) {
        put_template(printer, number,
                     is_local ? "add.s32 %near, %near, $0;\n" : "add.s64 %far, %far, $0;\n");
    }
    if (line->inputs[1] != NO_REGISTER) {
        put_template(printer, number,
                     is_local                                              ? "mad.lo.s32 %near, $1"
                     : kind_of(printer->code, line->inputs[1]) == TYPE_I32 ? "mad.wide.s32 %far, $1"
                                                                           : "mad.lo.s64 %far, $1");
        put(printer, ", %d, %s;\n", size, is_local ? "%near" : "%far");
    }
}

static void put_ptx_values(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    for (int i = 0; i < line->width; i++) {
        put(printer, "%s", i > 0 ? ", " : line->width > 1 ? "{" : "");
        put_register(printer, line->form == LINE_LOAD ? number + 1 + line->skipped + i
                                                      : line->inputs[3 + i]);
    }
    put(printer, "%s", line->width > 1 ? "}" : "");
}

static void put_ptx_access(Printer *printer, Register number) {
    static const char *const widths[] = {[1] = "", [2] = ".v2", [4] = ".v4"};
    const Line *line = &printer->code->lines[number];
    const bool loads = line->form == LINE_LOAD;
    const bool is_local = line->buffer == LOCAL_MEMORY;
    const char *address = is_local ? "[%near+$i]" : "[%far+$i]";
    put_ptx_address(printer, number);
    if (line->inputs[2] != NO_REGISTER) {
        for (int i = 0; loads && i < line->width; i++) {
            put_template(printer, number + 1 + line->skipped + i, "mov.$c $d, 0;\n");
        }
        put_template(printer, number, "@$2 ");
    }
    put(printer, "%s.%s%s.%s ", loads ? "ld" : "st",
        is_local                                            ? "shared"
        : loads && !is_written(printer->code, line->buffer) ? "global.nc"
                                                            : "global",
        widths[line->width], kind_names[line->kind].ptx_bits);
    if (!loads) {
        put_template(printer, number, address);
        put(printer, ", ");
    }
    put_ptx_values(printer, number);
    if (loads) {
        put(printer, ", ");
        put_template(printer, number, address);
    }
}

static void put_ptx_atomic_add(Printer *printer, Register number) {
    put_ptx_address(printer, number);
    put_template(printer, number, "mov.b32 $d, 0;\n");
    put_template(printer, number,
                 printer->code->lines[number].buffer == LOCAL_MEMORY
                     ? "@$2 atom.shared.add.u32 $d, [%near+$i], $3"
                     : "@$2 atom.global.add.u32 $d, [%far+$i], $3");
}

// A replayed graph cannot change its arguments, so its rounds are relative to those in a table.
static void put_ptx_round(Printer *printer, Register number) {
    const int offset = (int)(printer->code->lines[number].immediate * sizeof(int64_t));
    put(printer, "ld.param.b64 %%far, [arguments+%d];\n", (int)offsetof(GeneratedArguments, table));
    put(printer, "ld.global.nc.b64 %%far, [%%far+%d];\n", offset);
    put(printer, "ld.param.b64 %%l%d, [arguments+%d];\n", (int)number,
        (int)offsetof(GeneratedArguments, rounds) + offset);
    put_template(printer, number, "add.s64 $d, $d, %far");
}

static void put_ptx_line(Printer *printer, Register number) {
#define PTX_TEMPLATE(name, ptx, opencl) ptx,
    // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): some templates are joined from pieces
    static const char *const operations[] = {THREAD_OPERATIONS(PTX_TEMPLATE)};
    const Line *line = &printer->code->lines[number];
    const char *template = "";
    switch ((LineForm)line->form) {
    case LINE_OPERATION: template = operations[line->operation]; break;
    case LINE_CONSTANT: template = "mov.$c $d, $i"; break;
    case LINE_ARGUMENT: template = "ld.param.b64 $d, [arguments+$i]"; break;
    case LINE_ROUND: put_ptx_round(printer, number); break;
    case LINE_LOAD:
    case LINE_STORE: put_ptx_access(printer, number); break;
    case LINE_ATOMIC_ADD: put_ptx_atomic_add(printer, number); break;
    case LINE_LOADED:
    case LINE_VARIABLE: return;
    case LINE_GET: template = "mov.$c $d, $0"; break;
    case LINE_SET: template = "mov.$c $0, $1"; break;
    case LINE_IF: template = "@!$0 bra L$n"; break;
    case LINE_END_IF: put_template(printer, number, "L$i:\n"); return;
    case LINE_DO: put_template(printer, number, "L$n:\n"); return;
    case LINE_WHILE: template = "@$0 bra.uni L$i"; break;
    case LINE_WHILE_EACH: template = "@$0 bra L$i"; break;
    case LINE_BARRIER:
        template = line->immediate == BARRIER_WARP ? "bar.warp.sync 0xffffffff" : "bar.sync 0";
        break;
    }
    put_template(printer, number, template);
    put(printer, ";\n");
}

// The oldest version that has all that is printed, so that old drivers take it.
char *print_ptx(const ThreadCode *code, Error *error) {
    Printer printer = {.code = code, .is_ptx = true, .error = error};
    put(&printer, ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry %s(\n",
        GENERATED_NAME);
    for (int i = 0; i < code->buffer_count; i++) {
        put(&printer, ".param .u64 buffer%d,\n", i);
    }
    put(&printer, ".param .align 8 .b8 arguments[%zu])\n.reqntid %d, 1, 1\n{\n",
        sizeof(GeneratedArguments), code->threads);
    put(&printer, ".reg .b32 %%r<%d>, %%near;\n.reg .b64 %%l<%d>, %%buffer<%d>, %%far;\n",
        (int)code->count, (int)code->count, code->buffer_count + 1);
    put(&printer, ".reg .pred %%p<%d>, %%unordered;\n", (int)code->count);
    if (code->local_bytes > 0) {
        put(&printer, ".shared .align 16 .b8 local_memory[%" PRId64 "];\n", code->local_bytes);
    }
    for (int i = 0; i < code->buffer_count; i++) {
        put(&printer, "ld.param.u64 %%far, [buffer%d];\ncvta.to.global.u64 %%buffer%d, %%far;\n", i,
            i);
    }
    for (Register number = 0; number < code->count; number++) {
        if (code->lines[number].needed) {
            put_ptx_line(&printer, number);
        }
    }
    put(&printer, "ret;\n}\n");
    return finish(&printer);
}

// OpenCL C

static void put_opencl_type(Printer *printer, const Line *line) {
    put(printer, "%s%s", kind_names[line->kind].opencl,
        line->width == 4   ? "4"
        : line->width == 2 ? "2"
                           : "");
}

static void put_opencl_place(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    const bool is_local = line->buffer == LOCAL_MEMORY;
    put(printer, "*(%s ", is_local ? "__local" : "__global");
    put_opencl_type(printer, line);
    if (is_local) {
        put(printer, " *)(local_memory");
    } else {
        put(printer, " *)(buffer%d", (int)line->buffer);
    }
    if (line->inputs[0] != NO_REGISTER) {
        put_template(printer, number, " + ($S)$0");
    }
    if (line->inputs[1] != NO_REGISTER) {
        put(printer, " + %d%s * (%s)v%d", (int)type_size(line->kind), is_local ? "" : "L",
            kind_names[kind_of(printer->code, line->inputs[1])].opencl_signed,
            (int)line->inputs[1]);
    }
    put_template(printer, number, " + $i)");
}

static void put_opencl_load(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    put_opencl_type(printer, line);
    put_template(printer, number, line->inputs[2] == NO_REGISTER ? " $d = " : " $d = $2 ? ");
    put_opencl_place(printer, number);
    if (line->inputs[2] != NO_REGISTER) {
        put(printer, " : (");
        put_opencl_type(printer, line);
        put(printer, ")0");
    }
}

static void put_opencl_loaded(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    const Line *load = &printer->code->lines[line->inputs[0]];
    put_template(printer, number, "$T $d = $0");
    if (load->width > 1) {
        put(printer, ".s%d", (int)line->immediate - load->skipped);
    }
}

static void put_opencl_store(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    put_template(printer, number, line->inputs[2] == NO_REGISTER ? "" : "if ($2) ");
    put_opencl_place(printer, number);
    put(printer, " = (");
    put_opencl_type(printer, line);
    put_template(printer, number,
                 line->width == 4   ? ")($3, $4, $5, $6)"
                 : line->width == 2 ? ")($3, $4)"
                                    : ")$3");
}

static void put_opencl_atomic_add(Printer *printer, Register number) {
    put_template(printer, number, "uint $d = $2 ? atomic_add(&");
    put_opencl_place(printer, number);
    put_template(printer, number, ", $3) : 0");
}

static void put_opencl_constant(Printer *printer, Register number) {
    const Line *line = &printer->code->lines[number];
    put_template(printer, number, line->kind == KIND_BOOL ? "$T $d = (" : "$T $d = as_$T(");
    if (line->kind == TYPE_F64 || line->kind == TYPE_I64) {
        put(printer, "0x%" PRIx64 "UL)", (uint64_t)line->immediate);
    } else {
        put(printer, "0x%" PRIx32 "U)", (uint32_t)line->immediate);
    }
}

static void put_opencl_line(Printer *printer, Register number) {
#define OPENCL_TEMPLATE(name, ptx, opencl) "$T $d = " opencl,
    static const char *const operations[] = {THREAD_OPERATIONS(OPENCL_TEMPLATE)};
    const Line *line = &printer->code->lines[number];
    const char *template = "";
    switch ((LineForm)line->form) {
    case LINE_OPERATION: template = operations[line->operation]; break;
    case LINE_CONSTANT: put_opencl_constant(printer, number); break;
    case LINE_ARGUMENT: template = "$T $d = arguments.words[$i / 8]"; break;
    case LINE_ROUND:
        put(printer, "ulong v%d = arguments.words[%zu + %d]", (int)number,
            offsetof(GeneratedArguments, rounds) / 8, (int)line->immediate);
        break;
    case LINE_LOAD: put_opencl_load(printer, number); break;
    case LINE_LOADED: put_opencl_loaded(printer, number); break;
    case LINE_STORE: put_opencl_store(printer, number); break;
    case LINE_ATOMIC_ADD: put_opencl_atomic_add(printer, number); break;
    case LINE_VARIABLE: return;
    case LINE_GET: template = "$T $d = $0"; break;
    case LINE_SET: template = "$0 = $1"; break;
    case LINE_IF: put_template(printer, number, "if ($0) {\n"); return;
    case LINE_END_IF: put(printer, "}\n"); return;
    case LINE_DO: put(printer, "for (;;) {\n"); return;
    case LINE_WHILE:
    case LINE_WHILE_EACH: put_template(printer, number, "if (!$0) break;\n}\n"); return;
    case LINE_BARRIER:
        template = line->immediate == BARRIER_GROUP_AND_BUFFERS
                       ? "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"
                       : "barrier(CLK_LOCAL_MEM_FENCE)";
        break;
    }
    put_template(printer, number, template);
    put(printer, ";\n");
}

char *print_opencl(const ThreadCode *code, Error *error) {
    Printer printer = {.code = code, .error = error};
    put(&printer, "#pragma OPENCL FP_CONTRACT OFF\n#ifdef cl_khr_fp64\n"
                  "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n");
    put(&printer, "typedef struct { ulong words[%zu]; } Arguments;\n",
        sizeof(GeneratedArguments) / 8);
    put(&printer, "__kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void %s(\n",
        code->threads, GENERATED_NAME);
    for (int i = 0; i < code->buffer_count; i++) {
        put(&printer, "__global %schar *restrict buffer%d,\n", is_written(code, i) ? "" : "const ",
            i);
    }
    put(&printer, "const Arguments arguments) {\n");
    if (code->local_bytes > 0) {
        put(&printer, "__local __attribute__((aligned(16))) char local_memory[%" PRId64 "];\n",
            code->local_bytes);
    }
    for (Register number = 0; number < code->count; number++) {
        if (code->lines[number].needed && code->lines[number].form == LINE_VARIABLE) {
            put_template(&printer, number, "$T $d;\n");
        }
    }
    for (Register number = 0; number < code->count; number++) {
        if (code->lines[number].needed) {
            put_opencl_line(&printer, number);
        }
    }
    put(&printer, "}\n");
    return finish(&printer);
}
