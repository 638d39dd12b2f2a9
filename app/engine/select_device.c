#include "engine/select_device.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct DeviceSelection {
    DeviceRequest request;
    Thread thread;
    int next_backend; // into `backends`
    DeviceList list;  // of the back end before that
    int next, end;    // its devices that are still to be tried
    Device *device;   // open, and not yet judged
    double seconds;   // spent listing and opening
    Error passed_over[BACKEND_COUNT * MAX_DEVICES];
    int passed_count;
};

static bool was_cause(const DeviceSelection *selection, Cause cause) {
    bool found = false;
    for (int i = 0; i < selection->passed_count; i++) {
        found |= selection->passed_over[i].cause == cause;
    }
    return found;
}

static bool is_wanted(const DeviceSelection *selection, const Backend *backend) {
    const DeviceRequest *request = &selection->request;
    if (request->backend) {
        // A client describes all of a vendor's cards as its best, so an old one gets CUDA tasks.
        return backend == request->backend ||
               (backend == &opencl_backend && request->gpu_assigned &&
                was_cause(selection, CAUSE_UNSUITED));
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
    return &list->devices[request->index];
}

static void pass_over(DeviceSelection *selection, const Backend *backend, Error *reason) {
    error_prefix(reason, "%s: ", backend->name);
    selection->passed_over[selection->passed_count++] = *reason;
}

// Sets the devices to try: the one that was asked for, or else all of the back end's.
static bool list_candidates(DeviceSelection *selection, const Backend *backend, Error *error) {
    const DeviceRequest *request = &selection->request;
    selection->list = (DeviceList){0};
    if (!backend->list(&selection->list, error)) {
        return false;
    }
    const DeviceInfo *first = find_device(request, backend, &selection->list, error);
    if (!first) {
        if (backend == &cuda_backend) {
            mention_hidden_cards(error);
        }
        return false;
    }
    const bool is_named = request->backend || request->index_given || request->gpu_assigned;
    selection->next = first->index;
    selection->end = is_named ? first->index + 1 : selection->list.count;
    return true;
}

static Device *open_candidate(const DeviceRequest *request, const DeviceInfo *info, Error *error) {
    if (!request->backend && info->backend == &opencl_backend && !info->is_gpu) {
        error_set(error, CAUSE_NO_DEVICE, "device %d is not a GPU", info->index);
        return NULL;
    }
    if (info->unusable[0]) {
        error_set(error, info->may_recover ? CAUSE_DEVICE_FAULT : CAUSE_UNSUITED, "%s: %s",
                  info->name, info->unusable);
        return NULL;
    }
    return device_open(info, request->threads, error);
}

// Opens the next candidate or lists the next back end's. False when there is neither.
static bool take_step(DeviceSelection *selection) {
    Error reason = {0};
    if (selection->next < selection->end) {
        const DeviceInfo *info = &selection->list.devices[selection->next++];
        selection->device = open_candidate(&selection->request, info, &reason);
        if (!selection->device) {
            pass_over(selection, info->backend, &reason);
        }
        return true;
    }
    if (selection->next_backend == BACKEND_COUNT) {
        return false;
    }
    const Backend *backend = backends[selection->next_backend++];
    if (is_wanted(selection, backend) && !list_candidates(selection, backend, &reason)) {
        pass_over(selection, backend, &reason);
    }
    return true;
}

static void *open_next(void *argument) {
    DeviceSelection *selection = argument;
    double start = clock_seconds();
    while (!selection->device && take_step(selection)) {
    }
    selection->seconds += clock_seconds() - start;
    return NULL;
}

// Drivers are always opened on a thread of ours, so that the threads they start take no signals.
static bool start_next(DeviceSelection *selection, Error *error) {
    return thread_start(&selection->thread, open_next, selection, error);
}

DeviceSelection *select_device_start(const DeviceRequest *request, Error *error) {
    DeviceSelection *selection = allocate(1, sizeof *selection, error);
    if (!selection) {
        return NULL;
    }
    selection->request = *request;
    if (!start_next(selection, error)) {
        free(selection);
        return NULL;
    }
    return selection;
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

static bool passes_tests(Device *device, const Program *program, const Settings *settings,
                         Error *reason) {
    return (!settings->variant || has_variant(device, settings->variant, reason)) &&
           device_suits(&device->info, program, reason) &&
           self_test(device, program, settings, reason);
}

// Keeps the open device or closes it. Fails for a fault that is not the device's own.
static bool judge_device(DeviceSelection *selection, const Program *program,
                         const Settings *settings, Execution **execution, Error *error) {
    Device *device = selection->device;
    Error reason = {0};
    const bool passed = passes_tests(device, program, settings, &reason);
    if (passed &&
        (!execution || (*execution = execution_open(program, device, settings, &reason)))) {
        return true;
    }
    const Backend *backend = device->info.backend;
    device_close(device);
    selection->device = NULL;
    if (passed && reason.cause != CAUSE_DEVICE_FAULT && reason.cause != CAUSE_UNSUITED) {
        *error = reason;
        return false;
    }
    pass_over(selection, backend, &reason);
    return true;
}

// The lack is for good only if no device failed for a reason that may pass.
static Cause cause_of_failure(const DeviceSelection *selection) {
    if (was_cause(selection, CAUSE_NO_MEMORY)) {
        return CAUSE_NO_MEMORY;
    }
    const bool may_pass =
        was_cause(selection, CAUSE_DEVICE_FAULT) || was_cause(selection, CAUSE_SYSTEM);
    return was_cause(selection, CAUSE_UNSUITED) && !may_pass ? CAUSE_UNSUITED : CAUSE_NO_DEVICE;
}

static void explain_failure(const DeviceSelection *selection, Error *error) {
    error_set(error, cause_of_failure(selection), "no usable device:");
    for (int i = 0; i < selection->passed_count; i++) {
        const Error *reason = &selection->passed_over[i];
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "%s%s",
                 selection->passed_count > 1 ? "\n  " : " ", reason->message);
    }
}

static void announce(const DeviceSelection *selection) {
    const DeviceInfo *info = &selection->device->info;
    for (int i = 0; i < selection->passed_count; i++) {
        const Error *reason = &selection->passed_over[i];
        (reason->cause == CAUSE_NO_DEVICE ? log_status : log_note)("not using %s", reason->message);
    }
    log_status("using %s device %d: %s (%s)", info->backend->name, info->index, info->name,
               info->driver);
}

Device *select_device_finish(DeviceSelection *selection, const Program *program,
                             const Settings *settings, Execution **execution, Error *error) {
    bool searching = true;
    while (searching) {
        thread_join(selection->thread);
        if (!selection->device) {
            explain_failure(selection, error);
            break;
        }
        searching = judge_device(selection, program, settings, execution, error) &&
                    !selection->device && start_next(selection, error);
    }
    Device *device = selection->device;
    if (device) {
        device->context_seconds = selection->seconds;
        announce(selection);
    }
    free(selection);
    return device;
}

void select_device_cancel(DeviceSelection *selection) {
    if (selection) {
        thread_join(selection->thread);
        device_close(selection->device);
        free(selection);
    }
}
