// api.h without BOINC's library: the task's side of the client's protocol, as of BOINC 7.20.
//
// The client describes the task in init_data.xml. After that the two exchange short texts through
// shared memory, and the task says how it ended by a file in its slot.
#include "boinc_wrapper/api.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/system.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define INIT_DATA_FILE "init_data.xml"
#define SHARED_FILE "boinc_mmap_file"
#define LOCK_FILE "boinc_lockfile"
#define STDERR_FILE "stderr.txt"
#define FINISH_FILE "boinc_finish_called"
#define POSTPONE_FILE "boinc_temporary_exit"
#define BLANKS " \t\r\n"

enum { LONGEST_INIT_DATA = 16 << 20, LONGEST_LINK = 1024 };

static const double POLL_SECONDS = 0.1;
enum { POLLS_PER_STATUS = 10, POLLS_WITHOUT_HEARTBEAT = 300 };

// The time that an earlier process of this task has to leave, and the delay if it does not.
enum { LOCK_WAIT_SECONDS = 35, LOCK_DELAY_SECONDS = 600 };

// The sender writes the text and then sets the flag. The receiver reads it and clears the flag.
typedef struct Mailbox {
    atomic_char is_full;
    char text[1023];
} Mailbox;

enum { CONTROL = 0, HEARTBEAT = 4, STATUS = 5, MAILBOX_COUNT = 8 };

static struct {
    // Fixed before the timer starts.
    char *init_data;    // NULL if there is none
    Mailbox *mailboxes; // NULL if there is no client
    int64_t client;     // its process, or 0 if not stated
    double earlier_cpu_seconds, checkpoint_period, first_fraction, last_fraction;

    _Atomic ClientCommand command;
    _Atomic double fraction, checkpoint_cpu_seconds;
    atomic_int polls_since_checkpoint; // so that a suspension does not count

    Monitor monitor; // guards the status mailbox and the next member
    bool is_ending;
} task;

// The client's XML, which has no attributes

// Where the text of the first such element starts and ends.
static const char *find_element(const char *xml, const char *name, const char **end) {
    char tag[80];
    int length = snprintf(tag, sizeof tag, "<%s>", name);
    const char *start = xml ? strstr(xml, tag) : NULL;
    snprintf(tag, sizeof tag, "</%s>", name);
    *end = start ? strstr(start, tag) : NULL;
    return *end ? start + length : NULL;
}

// Gives the next byte of an element's text, and moves past it. The client writes each byte of a
// path that is not ASCII as a number.
static char next_unescaped(const char **at) {
    static const struct {
        const char *entity;
        char letter;
    } entities[] = {
        {"&lt;", '<'}, {"&gt;", '>'}, {"&amp;", '&'}, {"&quot;", '"'}, {"&apos;", '\''}};
    for (int i = 0; i < COUNT_OF(entities); i++) {
        if (strncmp(*at, entities[i].entity, strlen(entities[i].entity)) == 0) {
            *at += strlen(entities[i].entity);
            return entities[i].letter;
        }
    }
    char *end = NULL;
    long code = strncmp(*at, "&#", 2) == 0 ? strtol(*at + 2, &end, 10) : 0;
    if (code > 0 && *end == ';') {
        *at = end + 1;
        return (char)code;
    }
    return *(*at)++;
}

// Without the blanks around it, and cut to fit. An absent element gives an empty text.
static bool element_text(const char *xml, const char *name, char *text, size_t size) {
    const char *end = NULL, *at = find_element(xml, name, &end);
    size_t length = 0;
    for (at = at ? at + strspn(at, BLANKS) : NULL; at && at < end && length + 1 < size;) {
        text[length++] = next_unescaped(&at);
    }
    while (length > 0 && strchr(BLANKS, text[length - 1])) {
        length--;
    }
    text[length] = '\0';
    return at != NULL;
}

static double init_number(const char *name, double otherwise) {
    char text[64], *end = NULL;
    element_text(task.init_data, name, text, sizeof text);
    double number = strtod(text, &end);
    return end > text && isfinite(number) ? number : otherwise;
}

// Messages

static bool receive(Mailbox *mailbox, char text[sizeof(Mailbox)]) {
    if (!mailbox->is_full) {
        return false;
    }
    memcpy(text, mailbox->text, sizeof mailbox->text);
    text[sizeof mailbox->text] = '\0';
    mailbox->is_full = 0;
    return true;
}

static double cpu_seconds(void) {
    return task.earlier_cpu_seconds + process_cpu_seconds();
}

// The client learns of a checkpoint from a change in its CPU time. A fraction of 0 is left out, as
// the client then keeps the one that it has.
static void write_status(Mailbox *mailbox) {
    int length = snprintf(mailbox->text, sizeof mailbox->text,
                          "<current_cpu_time>%e</current_cpu_time>\n"
                          "<checkpoint_cpu_time>%e</checkpoint_cpu_time>\n",
                          cpu_seconds(), (double)task.checkpoint_cpu_seconds);
    if (task.fraction > 0) {
        snprintf(mailbox->text + length, sizeof mailbox->text - (size_t)length,
                 "<fraction_done>%e</fraction_done>\n",
                 task.first_fraction + task.fraction * (task.last_fraction - task.first_fraction));
    }
    mailbox->is_full = 1;
}

// Tells whether the client had read the last message, and so has been sent this one.
static bool send_status(bool is_last) {
    monitor_lock(&task.monitor);
    bool sends = task.mailboxes && !task.mailboxes[STATUS].is_full && (is_last || !task.is_ending);
    if (sends) {
        write_status(&task.mailboxes[STATUS]);
    }
    task.is_ending = task.is_ending || is_last;
    monitor_unlock(&task.monitor);
    return sends;
}

// A last status replaces one that the client has not read yet, as there is no time to wait.
static void send_last_status(void) {
    while (!send_status(true) && task.mailboxes) {
        task.mailboxes[STATUS].is_full = 0;
    }
}

static bool must_exit(void) {
    return task.command != CLIENT_RUN && task.command != CLIENT_SUSPEND;
}

static void obey_client(void) {
    char text[sizeof(Mailbox)];
    if (!receive(&task.mailboxes[CONTROL], text)) {
        return;
    }
    if (strstr(text, "<abort/>")) {
        task.command = CLIENT_ABORT;
    } else if (!must_exit()) {
        task.command = strstr(text, "<quit/>")      ? CLIENT_QUIT
                       : strstr(text, "<resume/>")  ? CLIENT_RUN
                       : strstr(text, "<suspend/>") ? CLIENT_SUSPEND
                                                    : task.command;
    }
}

// A busy client misses heartbeats, so they count only where its process is not known.
static void watch_client(bool looks_for_process) {
    static int silent_polls;
    char text[sizeof(Mailbox)];
    silent_polls = receive(&task.mailboxes[HEARTBEAT], text) ? 0 : silent_polls + 1;
    bool is_gone = task.client ? looks_for_process && !process_is_alive(task.client)
                               : silent_polls > POLLS_WITHOUT_HEARTBEAT;
    if (is_gone && !must_exit()) {
        task.command = CLIENT_GONE;
    }
}

// Time is counted in polls, so that a computer that wakes from sleep does not miss its client.
static void *run_timer(void *unused) {
    for (uint64_t poll = 1;; poll++) {
        clock_sleep(POLL_SECONDS);
        bool is_whole_second = poll % POLLS_PER_STATUS == 0;
        if (task.mailboxes) {
            obey_client();
            watch_client(is_whole_second);
        }
        if (task.command != CLIENT_SUSPEND) {
            task.polls_since_checkpoint++;
        }
        if (task.command != CLIENT_SUSPEND && is_whole_second) {
            send_status(false);
        }
    }
    return unused;
}

// Starting

bool api_finds_client(void) {
    Error ignored;
    size_t size = 0;
    if (!task.init_data) {
        task.init_data = file_read(INIT_DATA_FILE, LONGEST_INIT_DATA, &size, &ignored);
    }
    if (task.init_data && !task.mailboxes) {
        char object[128] = "shm_";
        element_text(task.init_data, "comm_obj_name", object + 4, sizeof object - 4);
        task.mailboxes = system_map_shared(SHARED_FILE, object, MAILBOX_COUNT * sizeof(Mailbox));
    }
    return task.mailboxes != NULL;
}

static void read_init_data(InitData *init) {
    init->present = task.init_data != NULL;
    element_text(task.init_data, "gpu_type", init->gpu_type, sizeof init->gpu_type);
    element_text(task.init_data, "project_dir", init->project_dir, sizeof init->project_dir);
    init->gpu_number = (int)init_number("gpu_device_num", -1);
    init->gpu_opencl_index = (int)init_number("gpu_opencl_dev_index", -1);
    init->cpus = init_number("ncpus", 0);
    task.client = (int64_t)init_number("client_pid", 0);
    task.checkpoint_cpu_seconds = task.earlier_cpu_seconds = init_number("wu_cpu_time", 0);
    task.checkpoint_period = init_number("checkpoint_period", 0);
    task.checkpoint_period = task.checkpoint_period > 0 ? task.checkpoint_period : 300;
    task.first_fraction = init_number("fraction_done_start", 0);
    task.last_fraction = init_number("fraction_done_end", 1);
}

// The lock is held until the process ends.
static bool lock_slot(void) {
    double deadline = clock_seconds() + LOCK_WAIT_SECONDS;
    while (system_lock_slot(LOCK_FILE) < 0) {
        if (errno != EBUSY) {
            return false;
        }
        if (clock_seconds() > deadline) {
            api_postpone(LOCK_DELAY_SECONDS, "Another process of this task holds its slot.");
            return false;
        }
        clock_sleep(POLL_SECONDS);
    }
    return true;
}

const char *api_start(InitData *init) {
    static Thread timer; // ends with the process
    static Error error;
    monitor_create(&task.monitor);
    api_finds_client();
    read_init_data(init);
    if (!freopen(STDERR_FILE, "ab", stderr)) {
        return "cannot write " STDERR_FILE;
    }
    setvbuf(stderr, NULL, _IONBF, 0);
    if (!lock_slot()) {
        return "cannot lock " LOCK_FILE;
    }
    file_remove(POSTPONE_FILE); // as a client would, where there is none
    return thread_start(&timer, run_timer, NULL, &error) ? NULL : error.message;
}

// Running

bool api_has_client(void) {
    return task.mailboxes != NULL;
}

bool api_preference(const char *element, char *text, size_t size) {
    const char *end = NULL, *found_end = NULL;
    const char *preferences = find_element(task.init_data, "project_preferences", &end);
    return find_element(preferences, element, &found_end) && found_end < end &&
           element_text(preferences, element, text, size);
}

// The client puts either the file itself in the slot, or a line of text that names it.
void api_resolve(const char *name, char *path, size_t size) {
    char link[LONGEST_LINK + 1] = {0};
    file_read_start(name, link, LONGEST_LINK);
    link[strcspn(link, "\n")] = '\0';
    if (!element_text(link, "soft_link", path, size)) {
        snprintf(path, size, "%s", name);
    }
}

ClientCommand api_client_command(void) {
    return task.command;
}

void api_set_fraction_done(double fraction) {
    task.fraction = fraction;
}

bool api_checkpoint_due(void) {
    return task.polls_since_checkpoint * POLL_SECONDS >= task.checkpoint_period;
}

void api_checkpoint_ended(bool saved) {
    if (saved) {
        task.checkpoint_cpu_seconds = cpu_seconds();
        task.polls_since_checkpoint = 0;
    }
}

// Ending

void api_report_last_checkpoint(double fraction) {
    task.fraction = fraction;
    api_checkpoint_ended(true);
    send_last_status();
}

PRINTF_LIKE(2) static bool leave_note(const char *name, const char *format, ...) {
    FILE *file = file_open_to_write(name);
    if (!file) {
        return false;
    }
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    return fclose(file) == 0;
}

// Without the note, the client takes an exit for an accident and starts the task again.
void api_finish(int exit_code) {
    task.fraction = 1;
    send_last_status();
    leave_note(FINISH_FILE, "%d\n", exit_code);
    fprintf(stderr, "called boinc_finish(%d)\n", exit_code);
    exit(exit_code);
}

void api_postpone(int seconds, const char *reason) {
    if (leave_note(POSTPONE_FILE, "%d\n%s\n", seconds, reason)) {
        exit(0);
    }
}
