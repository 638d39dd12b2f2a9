// The BOINC API, as far as Lockstep uses it, in C. api.cpp calls BOINC's library, whose headers are
// C++. api_protocol.c takes its place on the targets for which no package has that library.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// What the client, or an init_data.xml written by hand, has given this task.
typedef struct InitData {
    bool present;
    char gpu_type[64];     // "NVIDIA", "ATI", "intel_gpu", another OpenCL vendor's name, or empty
    int gpu_number;        // among the GPUs of that type; negative if there is none
    int gpu_opencl_index;  // within its OpenCL platform; negative if there is none
    double cpus;           // reserved for the task; 0 if not stated
    char project_dir[256]; // may be empty
} InitData;

// What the client wants the task to do now.
typedef enum ClientCommand {
    CLIENT_RUN,
    CLIENT_SUSPEND,
    CLIENT_QUIT,
    CLIENT_ABORT,
    CLIENT_GONE
} ClientCommand;

// Whether a client has prepared this folder. Unlike api_has_client, it works before api_start.
bool api_finds_client(void);

// Locks the slot, sends stderr to stderr.txt and starts the API's timer. Gives BOINC's words for a
// failure, or NULL.
const char *api_start(InitData *init);
bool api_has_client(void);

// The text of an element of the project's preferences. False if it is absent.
bool api_preference(const char *element, char *text, size_t size);

// The path that a logical file name stands for.
void api_resolve(const char *name, char *path, size_t size);

// Safe on any thread.
ClientCommand api_client_command(void);

void api_set_fraction_done(double fraction);

// After a true answer, api_checkpoint_ended must follow.
bool api_checkpoint_due(void);
void api_checkpoint_ended(bool saved);

// Tells the client of a checkpoint made just before an exit, which the timer would miss.
void api_report_last_checkpoint(double fraction);

// Both end the process. api_postpone returns only if it cannot write to the slot.
void api_finish(int exit_code);
void api_postpone(int seconds, const char *reason);

#ifdef __cplusplus
}
#endif
