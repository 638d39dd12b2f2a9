// What the CUDA and OpenCL back ends share: the choice of kernels, and their arguments. A back end
// only loads the kernels that it is asked for, and launches the calls that it is given.
#pragma once
#include "codegen/generate.h"
#include "cpu/dialect.h"
#include "device/device.h"
#include "gpu/arguments.h"

enum { SMALLEST_KERNEL_GROUP = 32 };

typedef struct Variant Variant;

typedef struct Traits {
    Target target;
    int cuda_generation;  // such as 86 for sm_86; 0 under OpenCL
    bool compiles_images; // CUDA's driver is new enough for the PTX in the embedded images
    bool fast_f64;        // at least a quarter of the f32 rate
} Traits;

// A kernel as a driver runs it: one of the tuned kernels, or a generated one.
typedef struct GpuKernel GpuKernel;
struct GpuKernel {
    const char *name;
    const char *source;          // the OpenCL program of a tuned kernel
    Type type;                   // of a tuned kernel
    const Variant *variant;      // for tiles and for packing limbs, else NULL
    uint8_t id[KERNEL_ID_BYTES]; // of the kernel that it was generated from
    Teams teams;                 // with which it was
    int threads;
    int ring_bytes; // shared memory that the launch must ask for
    bool in_pairs;  // a unit is two groups, which form a cluster

    void *module, *function; // the driver's handles
    GpuKernel *next;         // of those that the device has loaded
};

typedef enum CallKind {
    CALL_GENERATED,
    CALL_TILES,
    CALL_REPACK,
    CALL_SPLIT_K,
    CALL_SCALES,
    CALL_BAND,
    CALL_SORT,
    CALL_ROWS
} CallKind;

// What a step launches. A unit of the step is a group.
typedef struct Call {
    CallKind kind;
    const GpuKernel *kernel;
    int buffer_count;
    int32_t buffers[MAX_KERNEL_BUFFERS];
    size_t argument_bytes;
    union {
        GeneratedArguments generated;
        ProductArguments product;
        RepackArguments repack;
        SplitArguments split;
        ScaleArguments scales;
        BandArguments band;
        SortArguments sort;
        RowArguments rows;
    } arguments;
    void *binding; // OpenCL's kernel object for this call, once it has been launched
} Call;

// The first member of both back ends' devices.
typedef struct Gpu Gpu;
struct Gpu {
    Device device;
    Traits traits;
    const Variant *variants[TYPE_COUNT][MAX_VARIANTS];

    // Found out by loading kernels.
    bool refused[TYPE_COUNT][MAX_VARIANTS];
    int plain_halvings; // of the group size, for the tuned kernels that are no variants

    // Sets a kernel's handles. `code` is NULL for a tuned kernel. CAUSE_UNSUITED means that the
    // kernel is too large for the device.
    bool (*load)(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error);
    void (*unload)(Gpu *gpu, GpuKernel *kernel);
    GpuKernel *kernels;
};

// The `choose_lanes`, `plan` and `discard` of both back ends.
int64_t gpu_choose_lanes(const Device *device, const Program *program);
bool gpu_plan(Device *device, const PlanRequest *request, Plan *plan, Error *error);
void gpu_discard(Device *device, Plan *plan);

void gpu_unload_all(Gpu *gpu);

// The launch's call, with its arguments filled in. Its rounds are counted from `origin`, or from 0
// if that is NULL.
Call *gpu_call(const Slice *slice, const Launch *launch, const int64_t *origin);

// For the planners of tuned work

// Rates of a very slow GPU, for the lengths of the first launches.
#define SLOW_BYTES_PER_SECOND 10e9
#define SLOW_OPERATIONS_PER_SECOND 50e9

// Finds a tuned kernel among those that are loaded, or loads it.
const GpuKernel *gpu_load_tuned(Gpu *gpu, GpuKernel wanted, Error *error);

// The same for one that suits groups of any size, with the largest that the driver allows it.
const GpuKernel *gpu_load_plain(Gpu *gpu, const char *source, const char *name, Type type,
                                Error *error);
Step gpu_plain_step(const Gpu *gpu, int64_t units, double unit_seconds);

// Adds a step that takes a copy of the call.
bool gpu_add_step(Plan *plan, Step step, const Call *call, Error *error);

bool gpu_plan_product(Gpu *gpu, const PlanRequest *request, Plan *plan, Error *error);
bool gpu_plan_rows(Gpu *gpu, const PlanRequest *request, Plan *plan, Error *error);
