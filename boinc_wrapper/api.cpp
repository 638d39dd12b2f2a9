#include "boinc_wrapper/api.h"

#include <boinc_api.h>
#include <chrono>
#include <cstdio>
#include <filesys.h>
#include <parse.h>
#include <shmem.h>
#include <str_util.h>
#include <thread>
#include <util.h>

// Takes the place of the library's own, which sleeps until a time of day. The API's timer calls it,
// so setting the clock back by an hour would stop checkpoints, status and orders for an hour.
void boinc_sleep(double seconds) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

bool api_finds_client(void) {
    return boinc_file_exists(MMAPPED_FILE_NAME);
}

const char *api_start(InitData *init) {
    BOINC_OPTIONS options = {};
    boinc_options_defaults(options);
    // Otherwise the API sleeps or exits in a signal handler, perhaps inside a driver call.
    options.direct_process_action = 0;
    int code = boinc_init_options(&options);
    if (code != 0) {
        return boincerror(code);
    }
    std::remove(TEMPORARY_EXIT_FILE); // as a client would, where there is none
    APP_INIT_DATA data;
    boinc_get_init_data(data);
    init->present = boinc_file_exists(INIT_DATA_FILE);
    snprintf(init->gpu_type, sizeof init->gpu_type, "%s", data.gpu_type);
    init->gpu_number = data.gpu_device_num;
    init->gpu_opencl_index = data.gpu_opencl_dev_index;
    init->cpus = data.ncpus;
    snprintf(init->project_dir, sizeof init->project_dir, "%s", data.project_dir);
    return nullptr;
}

bool api_has_client(void) {
    return !boinc_is_standalone();
}

bool api_preference(const char *element, char *text, size_t size) {
    APP_INIT_DATA data;
    boinc_get_init_data(data);
    char tag[64];
    snprintf(tag, sizeof tag, "<%s>", element);
    return data.project_preferences &&
           parse_str(data.project_preferences, tag, text, static_cast<int>(size));
}

void api_resolve(const char *name, char *path, size_t size) {
    boinc_resolve_filename(name, path, static_cast<int>(size));
}

ClientCommand api_client_command(void) {
    BOINC_STATUS status = {};
    boinc_get_status(&status);
    if (status.abort_request) {
        return CLIENT_ABORT;
    }
    if (status.quit_request) {
        return CLIENT_QUIT;
    }
    if (status.no_heartbeat) {
        return CLIENT_GONE;
    }
    return status.suspended ? CLIENT_SUSPEND : CLIENT_RUN;
}

void api_set_fraction_done(double fraction) {
    boinc_fraction_done(fraction);
}

bool api_checkpoint_due(void) {
    return boinc_time_to_checkpoint();
}

void api_checkpoint_ended(bool saved) {
    if (saved) {
        boinc_checkpoint_completed();
    } else {
        boinc_end_critical_section();
    }
}

void api_report_last_checkpoint(double fraction) {
    double cpu_seconds = 0;
    boinc_wu_cpu_time(cpu_seconds);
    // The channel holds one message, and refuses a new one until the old has been taken.
    char unread[MSG_CHANNEL_SIZE];
    while (boinc_report_app_status(cpu_seconds, cpu_seconds, fraction) != 0 && app_client_shm &&
           app_client_shm->shm->app_status.get_msg(unread)) {
    }
}

void api_finish(int exit_code) {
    boinc_finish(exit_code);
}

void api_postpone(int seconds, const char *reason) {
    boinc_temporary_exit(seconds, reason);
}
