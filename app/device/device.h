// The one interface to CUDA, OpenCL and the CPU. One thread at a time may use a device.
#pragma once
#include "workunit/program.h"

enum {
    MAX_DEVICES = 32,
    MAX_VARIANTS = 16,
    MAX_STEPS = 4,
    MAX_FENCES = 8,
    ANY_VARIANT = -1,
};

typedef struct Backend Backend;
typedef struct Memory Memory; // a buffer on a device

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
} Device;

// One kernel's share of an operation, in units that a launch may take any range of.
typedef struct Step {
    int64_t units;
    int64_t grain;       // units that run side by side: launches take multiples where they can
    int64_t period;      // a launch never crosses a multiple of this; `units` if there is no need
    double unit_seconds; // a guess for a very slow device, until the engine has measured
} Step;

typedef struct Plan {
    int variant;
    int step_count;
    Step steps[MAX_STEPS];
} Plan;

typedef struct Launch {
    const Op *op;
    int variant, step;
    int64_t first, count; // units
    int64_t moving[MAX_MOVING];
    int64_t moving_step[MAX_MOVING]; // added at each repeat of its slice
} Launch;

// Launches that run one after another, after all earlier slices. It stays valid until its fence is
// seen done. Slices with equal signatures differ in moving numbers and repeats only.
typedef struct Slice {
    Memory *const *buffers;
    const Launch *launches;
    int count;
    int repeats; // times that all its launches run again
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

    // Both start at the front of the buffer and return when done. No slice is in flight.
    bool (*write)(Device *device, Memory *memory, const void *from, int64_t bytes, Error *error);
    bool (*read)(Device *device, Memory *memory, void *to, int64_t bytes, Error *error);

    // Chooses kernels for an operation and makes them ready. `variant` is a wish or ANY_VARIANT.
    bool (*plan)(Device *device, const Op *op, int variant, Plan *plan, Error *error);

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

// The variant of that name for a type, or ANY_VARIANT.
int device_variant(const Device *device, Type type, const char *name);

// Refuses, by name, what the program needs and the device lacks: an ability, or memory.
bool device_suits(const DeviceInfo *info, const Program *program, Error *error);

// Plans an operation with the variant of that name, if the type has one. A marker gets no steps.
bool device_plan(Device *device, const Op *op, const char *variant, Plan *plan, Error *error);
