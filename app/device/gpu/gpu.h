// What the CUDA and OpenCL back ends share: the choice of kernels, and their arguments. A back end
// only loads the kernels that it is asked for, and launches the calls that it is given.
#pragma once
#include "cpu/dialect.h"
#include "device/device.h"
#include "gpu/arguments.h"

typedef struct Variant Variant;

typedef enum Role {
    ROLE_MAP,
    ROLE_REDUCE_ALONG,
    ROLE_REDUCE_FEW_ALONG, // the same of at most FEW_INPUTS
    ROLE_REDUCE_DOWN,
    ROLE_DRAW,
    ROLE_GATHER,
    ROLE_FOLD,
    ROLE_THIN,
    ROLE_PACK_LIMBS,
    ROLE_TILES, // plus the number of the variant
    ROLE_COUNT = ROLE_TILES + MAX_VARIANTS,
} Role;

typedef struct Kernel {
    Type type;
    int role;
    const char *name;
    const Variant *variant; // for tiles and for packing limbs, else NULL
    int threads;
    int ring_bytes;   // shared memory that the launch must ask for
    int buffer_count; // FEW_BUFFERS or BUFFER_COUNT; it reads no others
} Kernel;

typedef struct Traits {
    int processors; // multiprocessors, compute units or cores
    int group_size; // the most threads in a group, up to 256; a power of two
    int64_t local_bytes;
    int cuda_generation; // such as 86 for sm_86; 0 under OpenCL
    bool fast_f64;       // at least a quarter of the f32 rate
} Traits;

// The first member of both back ends' devices.
typedef struct Gpu Gpu;
struct Gpu {
    Device device;
    Traits traits;
    const Variant *variants[TYPE_COUNT][MAX_VARIANTS];

    bool too_large[TYPE_COUNT][MAX_VARIANTS]; // found out by loading them

    // Gives the driver's handle of a kernel, which `kernels` then keeps. CAUSE_NO_DEVICE means
    // that the kernel is too large for the device.
    void *(*load)(Gpu *gpu, const Kernel *kernel, Error *error);
    void *kernels[TYPE_COUNT][ROLE_COUNT];
};

// One launch of a kernel. A unit of its step is a group.
typedef struct Call {
    Kernel kernel;
    Step step;
    bool is_last_step;
    int32_t buffers[BUFFER_COUNT]; // or NO_BUFFER
    size_t argument_bytes;
    union {
        BlockArguments block;
        AlongArguments along;
        DrawArguments draw;
        GatherArguments gather;
        ProductArguments product;
        FoldArguments fold;
        LimbArguments limbs;
    } arguments;
} Call;

// The `plan` of both back ends.
bool gpu_plan(Device *device, const Op *op, int variant, Plan *plan, Error *error);

// A call that will be replayed leaves its moving numbers to a table; others have them added in.
void gpu_call(const Gpu *gpu, const Launch *launch, bool replayed, Call *call);
