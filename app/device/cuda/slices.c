// Submits slices and watches their fences. A slice of many launches is recorded as a graph, which
// later costs the CPU one call in place of one for each launch.
#include "device/cuda/cuda.h"

enum {
    FEWEST_IN_GRAPH = 16,
    TABLE_LENGTH = SLICE_LAUNCHES * MAX_MOVING,
    FENCE_TABLES_LENGTH = (1 + SLICE_REPEATS) * TABLE_LENGTH,
};

// As in cuda/dialect.h.
typedef struct Addresses {
    CudaAddress buffers[BUFFER_COUNT];
    CudaAddress moving;
} Addresses;

bool cuda_slices_open(Cuda *cuda, Error *error) {
    const CudaDriver *driver = &cuda->driver;
    for (Fence *fence = cuda->fences; fence < cuda->fences + MAX_FENCES; fence++) {
        if (!CUDA_CALL(driver, error, cuEventCreate, &fence->start, 0) ||
            !CUDA_CALL(driver, error, cuEventCreate, &fence->end, 0) ||
            !CUDA_CALL(driver, error, cuEventCreate, &fence->untimed_end, EVENT_WITHOUT_TIMING)) {
            return false;
        }
    }
    return CUDA_CALL(driver, error, cuMemAlloc, &cuda->table, TABLE_LENGTH * sizeof(int64_t)) &&
           CUDA_CALL(driver, error, cuMemAllocHost, (void **)&cuda->pinned_tables,
                     sizeof(int64_t) * MAX_FENCES * FENCE_TABLES_LENGTH);
}

void cuda_slices_close(Cuda *cuda) {
    const CudaDriver *driver = &cuda->driver;
    for (int i = 0; i < KEPT_GRAPHS; i++) {
        if (cuda->graphs[i].graph) {
            driver->cuGraphExecDestroy(cuda->graphs[i].graph);
        }
    }
    for (const Fence *fence = cuda->fences; fence < cuda->fences + MAX_FENCES; fence++) {
        const CudaEvent events[] = {fence->start, fence->end, fence->untimed_end};
        for (int i = 0; i < 3 && events[i]; i++) {
            driver->cuEventDestroy(events[i]);
        }
    }
    if (cuda->table) {
        driver->cuMemFree(cuda->table);
    }
    if (cuda->pinned_tables) {
        driver->cuMemFreeHost(cuda->pinned_tables);
    }
}

static bool launch_all(const Cuda *cuda, const Slice *slice, bool replayed, Error *error) {
    Addresses addresses = {.moving = cuda->table};
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;
         launch++) {
        Call call;
        gpu_call(&cuda->gpu, launch, replayed, &call);
        for (int i = 0; i < BUFFER_COUNT; i++) {
            int32_t buffer = call.buffers[i];
            addresses.buffers[i] = buffer == NO_BUFFER ? 0 : slice->buffers[buffer]->address;
        }
        const Kernel *kernel = &call.kernel;
        void *parameters[] = {&addresses, &call.arguments};
        if (!CUDA_CALL(&cuda->driver, error, cuLaunchKernel,
                       cuda->gpu.kernels[kernel->type][kernel->role], (unsigned)launch->count, 1, 1,
                       (unsigned)kernel->threads, 1, 1, (unsigned)kernel->ring_bytes, cuda->stream,
                       parameters, NULL)) {
            return false;
        }
        addresses.moving += (size_t)launch->op->moving_count * sizeof(int64_t);
    }
    return true;
}

static bool record_graph(const Cuda *cuda, const Slice *slice, CudaGraphExec *graph, Error *error) {
    const CudaDriver *driver = &cuda->driver;
    if (!CUDA_CALL(driver, error, cuStreamBeginCapture, cuda->stream, CAPTURE_RELAXED)) {
        return false;
    }
    bool launched = launch_all(cuda, slice, true, error);
    CudaGraph recording = NULL;
    CudaResult ending = driver->cuStreamEndCapture(cuda->stream, &recording);
    bool recorded = launched && cuda_succeeded(driver, ending, "cuStreamEndCapture", error) &&
                    CUDA_CALL(driver, error, cuGraphInstantiateWithFlags, graph, recording, 0);
    if (recording) {
        driver->cuGraphDestroy(recording);
    }
    return recorded;
}

// More graphs are kept than can be in flight, so the one used longest ago is idle.
static CudaGraphExec graph_of(Cuda *cuda, const Slice *slice, Error *error) {
    KeptGraph *oldest = cuda->graphs;
    for (KeptGraph *kept = cuda->graphs; kept < cuda->graphs + KEPT_GRAPHS; kept++) {
        if (kept->signature == slice->signature && kept->launches == slice->count) {
            kept->last_use = ++cuda->graph_uses;
            return kept->graph;
        }
        oldest = kept->last_use < oldest->last_use ? kept : oldest;
    }
    CudaGraphExec graph = NULL;
    if (!record_graph(cuda, slice, &graph, error)) {
        return NULL;
    }
    if (oldest->graph) {
        cuda->driver.cuGraphExecDestroy(oldest->graph);
    }
    *oldest = (KeptGraph){graph, slice->signature, ++cuda->graph_uses, slice->count};
    return graph;
}

static size_t fill_table(int64_t *table, const Slice *slice, uint64_t repeat) {
    size_t length = 0;
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;
         launch++) {
        for (int i = 0; i < launch->op->moving_count; i++) {
            table[length++] =
                (int64_t)((uint64_t)launch->moving[i] + repeat * (uint64_t)launch->moving_step[i]);
        }
    }
    return length;
}

static bool replay(const Cuda *cuda, CudaGraphExec graph, const Slice *slice, int fence,
                   Error *error) {
    int64_t *table = cuda->pinned_tables + (size_t)fence * FENCE_TABLES_LENGTH;
    bool launched = true;
    for (int repeat = 0; launched && repeat <= slice->repeats; repeat++) {
        size_t length = fill_table(table, slice, (uint64_t)repeat);
        launched = (length == 0 || CUDA_CALL(&cuda->driver, error, cuMemcpyHtoDAsync, cuda->table,
                                             table, length * sizeof *table, cuda->stream)) &&
                   CUDA_CALL(&cuda->driver, error, cuGraphLaunch, graph, cuda->stream);
        table += length;
    }
    return launched;
}

static CudaEvent end_of(const Fence *fence) {
    return fence->is_timed ? fence->end : fence->untimed_end;
}

bool cuda_submit(Device *device, const Slice *slice, int fence, Error *error) {
    Cuda *cuda = (Cuda *)device;
    const CudaDriver *driver = &cuda->driver;
    if (!cuda_enter(cuda, error)) {
        return false;
    }
    CudaGraphExec graph = NULL;
    if (slice->count >= FEWEST_IN_GRAPH || slice->repeats > 0) {
        graph = graph_of(cuda, slice, error);
        if (!graph) {
            return false;
        }
    }
    Fence *events = &cuda->fences[fence];
    events->is_timed = !slice->untimed;
    return (slice->untimed ||
            CUDA_CALL(driver, error, cuEventRecord, events->start, cuda->stream)) &&
           (graph ? replay(cuda, graph, slice, fence, error)
                  : launch_all(cuda, slice, false, error)) &&
           CUDA_CALL(driver, error, cuEventRecord, end_of(events), cuda->stream);
}

bool cuda_poll(Device *device, int fence, FenceState *state, Error *error) {
    const Cuda *cuda = (Cuda *)device;
    const Fence *events = &cuda->fences[fence];
    *state = (FenceState){0};
    if (!cuda_enter(cuda, error)) {
        return false;
    }
    CudaResult result = cuda->driver.cuEventQuery(end_of(events));
    if (result == RESULT_NOT_READY) {
        return true;
    }
    float milliseconds = 0;
    state->done = cuda_succeeded(&cuda->driver, result, "cuEventQuery", error) &&
                  (!events->is_timed || CUDA_CALL(&cuda->driver, error, cuEventElapsedTime,
                                                  &milliseconds, events->start, events->end));
    state->seconds = milliseconds * 1e-3;
    return state->done;
}

bool cuda_wait(Device *device, int fence, Error *error) {
    const Cuda *cuda = (Cuda *)device;
    return cuda_enter(cuda, error) &&
           CUDA_CALL(&cuda->driver, error, cuEventSynchronize, end_of(&cuda->fences[fence]));
}
