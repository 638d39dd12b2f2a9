// Turns operations into steps and calls.
#include "base/clock.h"
#include "base/numbers.h"
#include "device/gpu/calls.h"
#include "device/gpu/variants.h"
#include "workunit/scratch.h"

static const struct {
    const char *name;
    size_t argument_bytes;
    int buffer_count;
} roles[] = {
    [ROLE_MAP] = {"map", sizeof(BlockArguments), BUFFER_COUNT},
    [ROLE_REDUCE_ALONG] = {"reduce_along", sizeof(AlongArguments), BUFFER_COUNT},
    [ROLE_REDUCE_FEW_ALONG] = {"reduce_along", sizeof(AlongArguments), FEW_BUFFERS},
    [ROLE_REDUCE_DOWN] = {"reduce_down", sizeof(BlockArguments), BUFFER_COUNT},
    [ROLE_DRAW] = {"draw", sizeof(DrawArguments), FEW_BUFFERS},
    [ROLE_GATHER] = {"gather", sizeof(GatherArguments), BUFFER_COUNT},
    [ROLE_FOLD] = {"fold", sizeof(FoldArguments), FEW_BUFFERS},
    [ROLE_THIN] = {"thin", sizeof(ProductArguments), FEW_BUFFERS},
    [ROLE_PACK_LIMBS] = {"pack_limbs", sizeof(LimbArguments), FEW_BUFFERS},
    [ROLE_TILES] = {"tiled", sizeof(ProductArguments), FEW_BUFFERS},
};

void call_start(Call *call, const Order *order, Role role, int64_t units, double unit_seconds) {
    const Op *op = order->op;
    const Traits *traits = &order->gpu->traits;
    call->kernel = (Kernel){.type = op->type,
                            .role = role,
                            .name = roles[role].name,
                            .threads = traits->group_size,
                            .buffer_count = roles[role].buffer_count};
    call->step = (Step){units, (int64_t)traits->processors * 4, units, unit_seconds};
    call->is_last_step = true;
    call->argument_bytes = roles[role].argument_bytes;
    call->buffers[0] = op->out.buffer;
    for (int i = 0; i < MAX_INPUTS; i++) {
        call->buffers[1 + i] = i < op->input_count ? op->inputs[i].buffer : NO_BUFFER;
    }
}

Access access_of(const Order *order, View view) {
    Access access = {view.offset, view.row_stride, view.col_stride, FIXED,
                     view.buffer == NO_BUFFER ? TYPE_POSITION : view.type};
    if (view.moving != NOT_MOVING && order->moving) {
        access.offset = (int64_t)((uint64_t)view.offset + (uint64_t)order->moving[view.moving]);
    } else if (view.moving != NOT_MOVING) {
        access.moving = view.moving;
    }
    return access;
}

static void call_draw(Call *call, const Order *order) {
    enum { OPERATIONS_PER_BYTE = 50 };
    const Op *op = order->op;
    int64_t per_group = (int64_t)order->gpu->traits.group_size * DRAW_QUADS * QUAD;
    double operations = (double)(per_group * type_size(op->type) * OPERATIONS_PER_BYTE);
    call_start(call, order, ROLE_DRAW, divide_up(op->rows * op->cols, per_group),
               operations / SLOW_OPERATIONS_PER_SECOND);
    call->arguments.draw = (DrawArguments){.seed = op->random.seed,
                                           .range = op->random.range,
                                           .count = (u64)(op->rows * op->cols),
                                           .low = op->random.low,
                                           .draw = order->moving ? order->moving[0] : 0,
                                           .stream = order->moving ? order->moving[1] : 0,
                                           .draw_moving = order->moving ? FIXED : 0,
                                           .stream_moving = order->moving ? FIXED : 1,
                                           .first_group = (u32)order->first,
                                           .distribution = op->random.distribution};
}

static void call_gather(Call *call, const Order *order) {
    enum { BYTES_PER_ELEMENT = 64 }; // a scattered read costs a whole line of the cache
    const Op *op = order->op;
    int64_t per_group = (int64_t)order->gpu->traits.group_size * GATHER_ELEMENTS;
    call_start(call, order, ROLE_GATHER, divide_up(op->rows * op->cols, per_group),
               (double)(per_group * BYTES_PER_ELEMENT) / SLOW_BYTES_PER_SECOND);
    call->arguments.gather = (GatherArguments){.source = access_of(order, op->inputs[0]),
                                               .row_indices = access_of(order, op->inputs[1]),
                                               .col_indices = access_of(order, op->inputs[2]),
                                               .count = (u64)(op->rows * op->cols),
                                               .cols = (u32)op->cols,
                                               .source_rows = (u32)op->gather.source_rows,
                                               .source_cols = (u32)op->gather.source_cols,
                                               .first_group = (u32)order->first};
}

void gpu_call(const Gpu *gpu, const Launch *launch, bool replayed, Call *call) {
    Order order = {gpu, launch->op, launch->first, replayed ? NULL : launch->moving};
    switch (launch->op->kind) {
    case OP_MAP: call_map(call, &order); break;
    case OP_REDUCE: call_reduce(call, &order); break;
    case OP_RANDOM: call_draw(call, &order); break;
    case OP_GATHER: call_gather(call, &order); break;
    default: call_product(call, &order, launch->variant, launch->step); break;
    }
}

static bool load_once(Gpu *gpu, const Kernel *kernel, Error *error) {
    void **handle = &gpu->kernels[kernel->type][kernel->role];
    if (!*handle) {
        double start = clock_seconds();
        *handle = gpu->load(gpu, kernel, error);
        gpu->device.build_seconds += clock_seconds() - start;
    }
    return *handle != NULL;
}

// Falls back to a smaller kernel where a driver says, once it is built, that one does not fit.
static bool choose_loadable(Gpu *gpu, const Op *product, int *variant, Error *error) {
    for (;;) {
        *variant = variant_choose(gpu, product);
        Kernel kernel = variant_kernel(gpu, product->type, *variant);
        Error failure = {0};
        if (load_once(gpu, &kernel, &failure)) {
            return true;
        }
        bool *too_large = &gpu->too_large[product->type][*variant];
        if (failure.cause != CAUSE_NO_DEVICE || *too_large) {
            *error = failure;
            return false;
        }
        *too_large = true;
    }
}

bool gpu_plan(Device *device, const Op *op, int variant, Plan *plan, Error *error) {
    Gpu *gpu = (Gpu *)device;
    *plan = (Plan){.variant = ANY_VARIANT};
    if (op->kind == OP_PRODUCT && !product_is_thin(op)) {
        plan->variant = variant;
        if (variant == ANY_VARIANT && !choose_loadable(gpu, op, &plan->variant, error)) {
            return false;
        }
    }
    Call call;
    do {
        gpu_call(gpu, &(Launch){.op = op, .variant = plan->variant, .step = plan->step_count},
                 false, &call);
        if (!load_once(gpu, &call.kernel, error)) {
            return false;
        }
        plan->steps[plan->step_count++] = call.step;
    } while (!call.is_last_step);
    return true;
}
