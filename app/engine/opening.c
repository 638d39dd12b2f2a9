#include "engine/opening.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Opening {
    DeviceRequest request;
    Thread thread;
    int next;       // into `backends`
    Device *device; // open, and not yet judged
    double seconds; // spent listing and opening
    Error passed_over[BACKEND_COUNT];
    int passed_count;
};

static bool is_wanted(const DeviceRequest *request, const Backend *backend) {
    if (request->backend) {
        return backend == request->backend;
    }
    if (request->gpu_assigned) {
        return backend == &opencl_backend ||
               (backend == &cuda_backend && request->vendor == VENDOR_NVIDIA);
    }
    return true;
}

static const DeviceInfo *find_assigned(const DeviceRequest *request, const DeviceList *list,
                                       int index, Error *error) {
    int left = index;
    for (const DeviceInfo *info = list->devices; info < list->devices + list->count; info++) {
        if (info->is_gpu && info->vendor == request->vendor && left-- == 0) {
            return info;
        }
    }
    error_set(error, CAUSE_NO_DEVICE, "the assigned GPU, number %d of its vendor, is not there",
              index);
    return NULL;
}

static const DeviceInfo *find_cpu(const DeviceList *list, int index, Error *error) {
    int left = index;
    for (const DeviceInfo *info = list->devices; info < list->devices + list->count; info++) {
        if (!info->is_gpu && left-- == 0) {
            return info;
        }
    }
    error_set(error, CAUSE_NO_DEVICE, "the task was given no GPU, and there is no CPU device %d",
              index);
    return NULL;
}

static const DeviceInfo *find_device(const DeviceRequest *request, const Backend *backend,
                                     const DeviceList *list, Error *error) {
    if (request->gpu_forbidden) {
        return find_cpu(list, request->index, error);
    }
    if (request->gpu_assigned && backend != &cpu_backend) {
        int index = backend == &opencl_backend ? request->opencl_index : request->index;
        return find_assigned(request, list, index, error);
    }
    if (request->index < 0 || request->index >= list->count) {
        error_set(error, CAUSE_NO_DEVICE, "no device %d; `lockstep devices` lists the %d here",
                  request->index, list->count);
        return NULL;
    }
    const DeviceInfo *info = &list->devices[request->index];
    if (!request->backend && backend == &opencl_backend && !info->is_gpu) {
        error_set(error, CAUSE_NO_DEVICE, "device %d is not a GPU", info->index);
        return NULL;
    }
    return info;
}

static Device *open_backend(const DeviceRequest *request, const Backend *backend, Error *error) {
    DeviceList list = {0};
    const DeviceInfo *info =
        backend->list(&list, error) ? find_device(request, backend, &list, error) : NULL;
    if (info && info->unusable[0]) {
        error_set(error, CAUSE_NO_DEVICE, "%s: %s", info->name, info->unusable);
        return NULL;
    }
    return info ? device_open(info, request->threads, error) : NULL;
}

static void pass_over(Opening *opening, const Backend *backend, Error *reason) {
    error_prefix(reason, "%s: ", backend->name);
    opening->passed_over[opening->passed_count++] = *reason;
}

static void *open_next(void *argument) {
    Opening *opening = argument;
    double start = clock_seconds();
    while (!opening->device && opening->next < BACKEND_COUNT) {
        const Backend *backend = backends[opening->next++];
        Error reason = {0};
        if (is_wanted(&opening->request, backend) &&
            !(opening->device = open_backend(&opening->request, backend, &reason))) {
            pass_over(opening, backend, &reason);
        }
    }
    opening->seconds += clock_seconds() - start;
    return NULL;
}

// Drivers are always opened on a thread of ours, so that the threads they start take no signals.
static bool start_opening(Opening *opening, Error *error) {
    return thread_start(&opening->thread, open_next, opening, error);
}

Opening *opening_start(const DeviceRequest *request, Error *error) {
    Opening *opening = allocate(1, sizeof *opening, error);
    if (!opening) {
        return NULL;
    }
    opening->request = *request;
    if (!start_opening(opening, error)) {
        free(opening);
        return NULL;
    }
    return opening;
}

static bool has_variant(const Device *device, const char *name, Error *error) {
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (device_variant(device, type, name) != ANY_VARIANT) {
            return true;
        }
    }
    return fail(error, CAUSE_NO_DEVICE,
                "%s has no kernel variant '%.40s'; `lockstep devices --json` lists them",
                device->info.name, name);
}

static bool accept(Opening *opening, const Program *program, const Settings *settings) {
    Device *device = opening->device;
    Error reason = {0};
    if ((!settings->variant || has_variant(device, settings->variant, &reason)) &&
        device_suits(&device->info, program, &reason) &&
        self_test(device, program, settings, &reason)) {
        return true;
    }
    pass_over(opening, device->info.backend, &reason);
    device_close(device);
    opening->device = NULL;
    return false;
}

static void explain_failure(const Opening *opening, Error *error) {
    error_set(error, CAUSE_NO_DEVICE, "no usable device:");
    for (int i = 0; i < opening->passed_count; i++) {
        const Error *reason = &opening->passed_over[i];
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "%s%s",
                 opening->passed_count > 1 ? "\n  " : " ", reason->message);
        if (reason->cause == CAUSE_NO_MEMORY) {
            error->cause = CAUSE_NO_MEMORY;
        }
    }
}

static void announce(const Opening *opening) {
    const DeviceInfo *info = &opening->device->info;
    for (int i = 0; i < opening->passed_count; i++) {
        log_note("not using %s", opening->passed_over[i].message);
    }
    log_note("using %s device %d: %s (%s)", info->backend->name, info->index, info->name,
             info->driver);
}

Device *opening_finish(Opening *opening, const Program *program, const Settings *settings,
                       Error *error) {
    bool searching = true;
    while (searching) {
        thread_join(opening->thread);
        if (!opening->device) {
            explain_failure(opening, error);
            break;
        }
        searching = !accept(opening, program, settings) && start_opening(opening, error);
    }
    Device *device = opening->device;
    if (device) {
        device->context_seconds = opening->seconds;
        announce(opening);
    }
    free(opening);
    return device;
}

void opening_cancel(Opening *opening) {
    if (opening) {
        thread_join(opening->thread);
        device_close(opening->device);
        free(opening);
    }
}
