// Submits slices and watches their fences. A slice of many launches is recorded as a graph, which
// later costs the CPU one call in place of one for each launch.
#include "device/cuda/cuda.h"

#include <string.h>

enum {
    FEWEST_IN_GRAPH = 16,
    TABLE_BYTES = MAX_LOOP_DEPTH * sizeof(int64_t),
    TABLES_PER_FENCE = 1 + SLICE_REPEATS,
};

bool cuda_slices_open(Cuda *cuda, Error *error) {
    const CudaDriver *driver = &cuda->driver;
    for (Fence *fence = cuda->fences; fence < cuda->fences + MAX_FENCES; fence++) {
        if (!CUDA_CALL(driver, error, cuEventCreate, &fence->start, 0) ||
            !CUDA_CALL(driver, error, cuEventCreate, &fence->end, 0) ||
            !CUDA_CALL(driver, error, cuEventCreate, &fence->untimed_end, EVENT_WITHOUT_TIMING)) {
            return false;
        }
    }
    return CUDA_CALL(driver, error, cuMemAlloc, &cuda->zero_table, TABLE_BYTES) &&
           CUDA_CALL(driver, error, cuMemAlloc, &cuda->graph_table, TABLE_BYTES) &&
           CUDA_CALL(driver, error, cuMemsetD32Async, cuda->zero_table, 0, TABLE_BYTES / 4,
                     cuda->stream) &&
           CUDA_CALL(driver, error, cuMemAllocHost, (void **)&cuda->pinned_tables,
                     (size_t)TABLE_BYTES * MAX_FENCES * TABLES_PER_FENCE);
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
    const CudaAddress tables[] = {cuda->zero_table, cuda->graph_table};
    for (int i = 0; i < 2 && tables[i]; i++) {
        driver->cuMemFree(tables[i]);
    }
    if (cuda->pinned_tables) {
        driver->cuMemFreeHost(cuda->pinned_tables);
    }
}

// A graph cannot change its arguments. So its rounds are counted from those of its first launch,
// which the kernels find in a table.
static bool launch_all(const Cuda *cuda, const Slice *slice, bool in_graph, Error *error) {
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;
         launch++) {
        Call *call = gpu_call(slice, launch, in_graph ? slice->launches->rounds : NULL);
        if (call->kind == CALL_GENERATED) {
            call->arguments.generated.table = in_graph ? cuda->graph_table : cuda->zero_table;
        }
        void *parameters[MAX_KERNEL_BUFFERS + 1];
        for (int i = 0; i < call->buffer_count; i++) {
            parameters[i] = &slice->buffers[call->buffers[i]]->address;
        }
        parameters[call->buffer_count] = &call->arguments;
        const GpuKernel *kernel = call->kernel;
        if (!CUDA_CALL(&cuda->driver, error, cuLaunchKernel, kernel->function,
                       (unsigned)launch->count << kernel->in_pairs, 1, 1, (unsigned)kernel->threads,
                       1, 1, (unsigned)kernel->ring_bytes, cuda->stream, parameters, NULL)) {
            return false;
        }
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

static bool replay(const Cuda *cuda, CudaGraphExec graph, const Slice *slice, int fence,
                   Error *error) {
    int64_t *table = cuda->pinned_tables + (size_t)fence * TABLES_PER_FENCE * MAX_LOOP_DEPTH;
    bool launched = true;
    for (int repeat = 0; launched && repeat <= slice->repeats; repeat++) {
        memcpy(table, slice->launches->rounds, TABLE_BYTES);
        if (repeat > 0) {
            table[slice->repeat_depth] += repeat * slice->repeat_stride;
        }
        launched = CUDA_CALL(&cuda->driver, error, cuMemcpyHtoDAsync, cuda->graph_table, table,
                             TABLE_BYTES, cuda->stream) &&
                   CUDA_CALL(&cuda->driver, error, cuGraphLaunch, graph, cuda->stream);
        table += MAX_LOOP_DEPTH;
    }
    return launched;
}

static CudaEvent end_of(const Fence *fence) {
    return fence->is_timed ? fence->end : fence->untimed_end;
}

// On Windows the driver holds launches back in a batch until it is asked about their stream.
static bool flush(const Cuda *cuda, Error *error) {
    CudaResult result = cuda->driver.cuStreamQuery(cuda->stream);
    return result == RESULT_NOT_READY ||
           cuda_succeeded(&cuda->driver, result, "cuStreamQuery", error);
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
           CUDA_CALL(driver, error, cuEventRecord, end_of(events), cuda->stream) &&
           flush(cuda, error);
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
