// The one interface to CUDA, OpenCL and the CPU. One thread at a time may use a device.
#pragma once
#include "program/program.h"

enum {
    MAX_DEVICES = 32,
    MAX_VARIANTS = 16,
    MAX_FENCES = 8,
    ANY_VARIANT = -1,
};

typedef struct Backend Backend;
typedef struct Memory Memory; // a buffer on a device; on the CPU back end, its address

typedef enum Vendor { VENDOR_OTHER, VENDOR_NVIDIA, VENDOR_AMD, VENDOR_INTEL } Vendor;

typedef struct DeviceInfo {
    const Backend *backend;
    int index; // within the back end, as --device counts
    char name[128], driver[128];
    Vendor vendor;
    bool is_gpu;
    unsigned abilities;
    uint64_t memory_bytes, largest_buffer;
    char unusable[160]; // why no workunit can run here; empty if one can
    bool may_recover;   // that reason is a fault of the moment, and no lack of the device
} DeviceInfo;

typedef struct DeviceList {
    DeviceInfo devices[MAX_DEVICES];
    int count;
} DeviceList;

// The first member of each back end's own structure.
typedef struct Device {
    DeviceInfo info;
    int slice_launches; // the most launches that one slice should hold
    int slice_repeats;  // the most times that it can run them again; 0 for none
    int most_in_flight; // slices, if that is fewer than MAX_FENCES; else 0

    // Kernel variants for each type. All give the same bits.
    const char *variants[TYPE_COUNT][MAX_VARIANTS];
    int variant_count[TYPE_COUNT];
    int tuned[TYPE_COUNT]; // for large products, or ANY_VARIANT; set by device_open

    double context_seconds;   // spent opening it; set by device_open
    double build_seconds;     // spent so far compiling or loading kernels
    double self_test_seconds; // spent so far in self-tests, apart from building
    bool hung;                // a launch never returned, so nothing may wait for the driver again

    // Hashes of the generated kernels that have passed the engine's test; freed by device_close.
    uint64_t *verified;
    size_t verified_count, verified_capacity;
} Device;

// One kernel's share of an operation, in units that a launch may take any range of. On every back
// end, unit u of a kernel that has tiles is tile u % tiles of lane u / tiles.
typedef struct Step {
    int64_t units;
    int64_t grain;       // units that run side by side: launches take multiples where they can
    int64_t period;      // a launch never crosses a multiple of this; `units` if there is no need
    double unit_seconds; // for one round: a guess for a very slow device, until it is measured
    void *call;          // what the back end needs to launch it
} Step;

// How a device runs one operation for so many lanes.
typedef struct Plan {
    int64_t lanes;
    int variant;
    bool uses_spare; // the program's spare buffer
    int step_count;
    Step *steps;
} Plan;

// What a plan is asked for.
typedef struct PlanRequest {
    const Op *op;
    int64_t lanes;      // 1 outside `trials`
    int64_t most_lanes; // in any batch of this run. Generated code may depend on it, unlike `lanes`
    int variant;        // a wish, or ANY_VARIANT
    bool lacks_spare;   // the program's spare buffer cannot be had
} PlanRequest;

typedef struct Launch {
    const Op *op;
    const Plan *plan;
    int step;
    int64_t first, count;           // units
    int64_t rounds[MAX_LOOP_DEPTH]; // of the open loops; the first to run, in a kernel's own loop
    int64_t round_count;            // to run in the kernel's `launch_loop`; else 1
    bool any_order;                 // runs that it merges may be unsorted, as in a sample
} Launch;

// Launches that run one after another, after all earlier slices. It stays valid until its fence is
// seen done. Slices with equal signatures differ only in their repeats, and by one shift of the
// rounds of all their launches.
typedef struct Slice {
    Memory *const *buffers;
    int64_t first_trial;
    const Launch *launches;
    int count;

    int repeats;           // times that all its launches run again
    int repeat_depth;      // of the loop that goes on meanwhile
    int64_t repeat_stride; // added to its round at each repeat

    uint64_t signature;
    bool untimed; // the engine will not read its time, so the back end may save the cost
} Slice;

typedef struct FenceState {
    bool done;
    double seconds; // once done: how long the slice held the device
} FenceState;

struct Backend {
    const char *name;

    // Fails with CAUSE_NO_DEVICE and the reason if there is no driver or no device.
    bool (*list)(DeviceList *list, Error *error);

    // `threads` bounds a CPU device; 0 means all.
    Device *(*open)(const DeviceInfo *info, int threads, Error *error);
    void (*close)(Device *device);

    Memory *(*allocate)(Device *device, int64_t bytes, Error *error);
    void (*release)(Device *device, Memory *memory);

    // These take bytes from `offset` on, and return when done. No slice is in flight.
    bool (*write)(Device *device, Memory *memory, int64_t offset, const void *from, int64_t bytes,
                  Error *error);
    bool (*read)(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                 Error *error);

    // Zeroes the first bytes of a buffer, a multiple of 4, in the same way.
    bool (*clear)(Device *device, Memory *memory, int64_t bytes, Error *error);

    // As few lanes as keep the device busy, from 1 to the program's `most_lanes`.
    int64_t (*choose_lanes)(const Device *device, const Program *program);

    // Chooses or generates the kernels for an operation, and makes them ready. The plan has no
    // steps yet, and is discarded even after a failure. It serves one set of buffers.
    bool (*plan)(Device *device, const PlanRequest *request, Plan *plan, Error *error);

    // Frees what the steps' calls hold. No slice with the plan is in flight.
    void (*discard)(Device *device, Plan *plan);

    // Returns at once. Fences are numbered from 0 to MAX_FENCES - 1, and reused once seen done.
    bool (*submit)(Device *device, const Slice *slice, int fence, Error *error);
    bool (*poll)(Device *device, int fence, FenceState *state, Error *error);

    // The driver's default wait, whatever that does.
    bool (*wait)(Device *device, int fence, Error *error);

    // Optional: sleeps until the fence is done, but no longer than `seconds`.
    void (*doze)(Device *device, int fence, double seconds);

    // Optional: where a buffer lies, if that is in host memory.
    void *(*host_address)(Memory *memory);
};

extern const Backend cuda_backend, opencl_backend, cpu_backend;

// In the order that `auto` tries them.
enum { BACKEND_COUNT = 3 };
extern const Backend *const backends[BACKEND_COUNT];
const Backend *backend_named(const char *name);

// Opens a listed device, with what `lockstep tune` remembered for it.
Device *device_open(const DeviceInfo *info, int threads, Error *error);
void device_close(Device *device);

// The back end's functions of these names, under the deadline of driver_watch.h.
Memory *device_allocate(Device *device, int64_t bytes, Error *error);
void device_release(Device *device, Memory *memory);
bool device_write(Device *device, Memory *memory, int64_t offset, const void *from, int64_t bytes,
                  Error *error);
bool device_read(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                 Error *error);
bool device_clear(Device *device, Memory *memory, int64_t bytes, Error *error);
bool device_submit(Device *device, const Slice *slice, int fence, Error *error);
bool device_poll(Device *device, int fence, FenceState *state, Error *error);
bool device_wait(Device *device, int fence, double expected_seconds, Error *error);

// The variant of that name for a type, or ANY_VARIANT.
int device_variant(const Device *device, Type type, const char *name);

// Adds to a message about a missing card that CUDA_VISIBLE_DEVICES is set, if it is.
void mention_hidden_cards(Error *error);

// What a device's `largest_buffer` must allow.
uint64_t largest_buffer_bytes(const Program *program);

// Refuses, by name, what the program needs and the device lacks: an ability, or memory. The cause
// is CAUSE_UNSUITED, except for the host's memory, whose limit can be raised.
bool device_suits(const DeviceInfo *info, const Program *program, Error *error);

// For an operation in a batch of so many lanes. `variant` is a name, or NULL.
PlanRequest plan_request(const Device *device, const Program *program, const Op *op, int64_t lanes,
                         const char *variant);

// A marker gets no steps. Every plan, even a failed one, ends in device_discard.
bool device_plan(Device *device, const PlanRequest *request, Plan *plan, Error *error);
void device_discard(Device *device, Plan *plan);

// For back ends: a further step, zeroed, or NULL. It moves the earlier ones.
Step *plan_add_step(Plan *plan, Error *error);
