#include "job/supervision.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "engine/selftest.h"
#include "job/checkpoint_store.h"

#include <math.h>

// Of the 2 s within which a stop is answered, the rest is for releasing the device and the memory.
static const double STOP_SECONDS = 1.0;
static const double PATIENCE = 0.25; // seconds of waiting for each second of work saved
// Bytes a second, from the device to the disk. A checkpoint that needs more is not even begun,
// because giving one up takes time too: a second, for a gigabyte.
static const double FASTEST_SAVING = 0.5e9;
static const double POLL_SECONDS = 0.05;

// Between two batches a checkpoint has no trials in flight, and is far smaller. One that is due
// waits for that at most so long, and at most this share of the time since the last one.
static const double BATCH_WAIT_SECONDS = 2;
static const double BATCH_WAIT_SHARE = 0.5;

double checkpoint_pause(uint64_t bytes) {
    static const double BYTES_PER_SECOND = 1e6, LONGEST_PAUSE = 15 * 60;
    return fmin((double)bytes / BYTES_PER_SECOND, LONGEST_PAUSE);
}

typedef struct Supervision {
    Supervised work;
    const Supervisor *supervisor;
    Saver *saver;
    Error *error;
    bool failed;

    Order order;      // a stop or an abort stands for good
    double stop_time; // when that came

    // Fractions in this program's measure, from which a resumed checkpoint's own may differ.
    double start_fraction, seen_fraction, saved_fraction;
    double start_time;

    bool demanded; // a checkpoint, of a later state than any under way
    bool owed;     // a checkpoint has been called for, and has not ended
    Saving saving; // idle, or under way
    double saving_fraction;
    double last_checkpoint_time; // when one last ended
    double pause;                // after that; 0 at first, so that even short runs make progress
    double batch_deadline;       // until when the one that is owed may wait for a batch to end
    bool has_saved;              // some checkpoint of this job is on the disk
} Supervision;

static bool is_stopping(const Supervision *s) {
    return s->order == ORDER_STOP || s->order == ORDER_ABORT;
}

static void end_checkpoint(Supervision *s, bool saved) {
    if (saved) {
        s->has_saved = true;
        s->work.report->checkpoints++;
        s->work.report->saved_fraction = s->saved_fraction = s->saving_fraction;
    }
    if (s->owed && s->supervisor->checkpoint_ended) {
        s->supervisor->checkpoint_ended(s->supervisor->context, saved);
    }
    s->owed = false;
    s->last_checkpoint_time = clock_seconds();
}

static void poll_saver(Supervision *s, double seconds) {
    if (s->saving == SAVING_IDLE) {
        return;
    }
    Error failure;
    s->saving = saver_poll(s->saver, seconds, &failure);
    if (s->saving == SAVING_FAILED && !s->failed) {
        error_set(s->error, failure.cause, "checkpoint failed: %s", failure.message);
        s->failed = true;
    }
    if (s->saving != SAVING_BORROWS && s->saving != SAVING_BUSY) {
        end_checkpoint(s, s->saving == SAVING_DONE);
        s->saving = SAVING_IDLE;
    }
}

// The clock time until which a stop waits for a checkpoint at this fraction.
static double stop_deadline(const Supervision *s, double fraction) {
    double gained = s->seen_fraction - s->start_fraction;
    if (s->order == ORDER_ABORT) {
        return 0;
    }
    if (!s->supervisor->patient || gained <= 0) {
        return s->stop_time + STOP_SECONDS;
    }
    double pace = (s->stop_time - s->start_time) / gained;
    return s->stop_time + fmax(STOP_SECONDS, PATIENCE * pace * (fraction - s->saved_fraction));
}

static void take_order(Supervision *s, double fraction) {
    if (!is_stopping(s)) {
        s->seen_fraction = fmax(s->seen_fraction, fraction);
        s->order = s->supervisor->ask(s->supervisor->context, fraction);
        s->stop_time = clock_seconds();
        s->demanded |= s->order == ORDER_SAVE;
    }
}

static bool batch_ends_in_time(const Supervision *s, double fraction) {
    const double now = clock_seconds();
    double left = execution_fraction_after_batch(s->work.execution) - fraction;
    double gained = fraction - s->start_fraction;
    return gained > 0 && now + left / gained * (now - s->start_time) < s->batch_deadline;
}

static bool may_ask_for_checkpoint(const Supervision *s) {
    return !s->owed && s->supervisor->checkpoint_due &&
           (!s->supervisor->spares_disk || clock_seconds() >= s->last_checkpoint_time + s->pause);
}

static Request watch(void *context, double fraction) {
    Supervision *s = context;
    poll_saver(s, 0);
    take_order(s, fraction);
    if (s->failed || is_stopping(s)) {
        return s->failed || s->order == ORDER_ABORT ? REQUEST_ABANDON : REQUEST_STOP;
    }
    if (s->order == ORDER_PAUSE) {
        return REQUEST_PAUSE;
    }
    if (s->demanded && s->saving == SAVING_IDLE) {
        s->demanded = false;
        s->owed = true;
        s->batch_deadline = 0;
    } else if (may_ask_for_checkpoint(s)) {
        const double now = clock_seconds();
        s->owed = s->supervisor->checkpoint_due(s->supervisor->context);
        s->batch_deadline =
            now + fmin(BATCH_WAIT_SECONDS, BATCH_WAIT_SHARE * (now - s->last_checkpoint_time));
    }
    if (s->owed && s->saving == SAVING_IDLE) {
        return batch_ends_in_time(s, fraction) ? REQUEST_END_OF_BATCH : REQUEST_BOUNDARY;
    }
    return s->saving == SAVING_BORROWS ? REQUEST_BOUNDARY : REQUEST_CONTINUE;
}

// Waits, still taking orders, until the saver has let go of the device's buffers or is idle.
static void await_saver(Supervision *s, bool until_idle) {
    while (s->saving == SAVING_BORROWS || (until_idle && s->saving == SAVING_BUSY)) {
        if (is_stopping(s)) {
            saver_set_deadline(s->saver, stop_deadline(s, s->saving_fraction));
        }
        poll_saver(s, POLL_SECONDS);
        take_order(s, execution_fraction_done(s->work.execution));
    }
}

static void hand_over(Supervision *s, Archive *checkpoint, double fraction) {
    s->owed = true;
    s->saving = SAVING_BORROWS; // until the saver says otherwise
    s->saving_fraction = fraction;
    saver_begin(s->saver, checkpoint);
    poll_saver(s, 0);
}

// The self-test comes after the download, to vouch for that as well.
static void begin_checkpoint(Supervision *s) {
    const Supervised *work = &s->work;
    Archive checkpoint = {0};
    if (checkpoint_capture(work->lowered, work->execution, &checkpoint, s->error) &&
        self_test(work->device, work->lowered.program, &work->job->options.settings, s->error)) {
        const Position position = execution_position(work->execution);
        s->pause = checkpoint_pause(checkpoint_data_bytes(work->lowered.program, &position));
        hand_over(s, &checkpoint, execution_fraction_done(work->execution));
    } else {
        s->failed = true;
    }
    archive_free(&checkpoint);
}

static bool can_save_in_time(const Supervision *s, const Position *position, double delay) {
    uint64_t bytes = checkpoint_data_bytes(s->work.lowered.program, position);
    return is_short_write(bytes) ||
           clock_seconds() + delay + (double)bytes / FASTEST_SAVING <=
               stop_deadline(s, execution_fraction_done(s->work.execution));
}

static bool will_save(void *context, const Position *next, double seconds) {
    return can_save_in_time(context, next, seconds);
}

// A stopped job always leaves a checkpoint, if only of its start, which tells whose files these
// are.
static void save_start(Supervision *s) {
    Archive checkpoint = {0};
    s->failed = !checkpoint_of_start(s->work.lowered, &checkpoint, s->error);
    if (!s->failed) {
        saver_set_deadline(s->saver, INFINITY);
        hand_over(s, &checkpoint, 0);
        await_saver(s, true);
    }
    archive_free(&checkpoint);
}

static void save_for_stop(Supervision *s) {
    const Execution *execution = s->work.execution;
    const double fraction = execution_fraction_done(execution);
    if (fraction > s->saved_fraction && execution_is_whole(execution)) {
        const Position position = execution_position(execution);
        if (can_save_in_time(s, &position, 0)) {
            saver_set_deadline(s->saver, stop_deadline(s, fraction));
            begin_checkpoint(s);
            await_saver(s, true);
        }
    }
    if (!s->failed && fraction > s->saved_fraction) {
        log_note("no time to %s; the work from %.1f%% to %.1f%% will be done again",
                 execution_is_whole(execution) ? "save a checkpoint this large"
                                               : "reach a checkpoint and save it",
                 100 * s->saved_fraction, 100 * fraction);
    }
    if (!s->failed && !s->has_saved) {
        save_start(s);
    }
}

// The saver may borrow buffers up to the next boundary, if nothing overwrites them on the way.
static void save_in_passing(Supervision *s) {
    if (s->owed && s->saving == SAVING_IDLE) {
        begin_checkpoint(s);
        if (!execution_overwrites_next(s->work.execution)) {
            return;
        }
    }
    await_saver(s, false);
}

static void act_at_boundary(Supervision *s) {
    double start = clock_seconds();
    if (is_stopping(s)) {
        await_saver(s, true);
        if (!s->failed && s->order == ORDER_STOP) {
            save_for_stop(s);
        }
    } else {
        save_in_passing(s);
    }
    s->work.report->seconds.checkpoint += clock_seconds() - start;
}

static void advance_to_end(Supervision *s) {
    const Watcher watcher = {watch, s, will_save};
    Execution *execution = s->work.execution;
    for (bool stopped = false; !stopped && !s->failed;) {
        if (!execution_advance(execution, &watcher, s->error)) {
            s->failed = true;
        }
        if (s->failed || execution_finished(execution)) {
            return;
        }
        stopped = is_stopping(s);
        act_at_boundary(s);
    }
}

bool supervise(const Supervised *work, Error *error) {
    const double fraction = execution_fraction_done(work->execution);
    Supervision s = {.work = *work,
                     .supervisor = &work->job->supervisor,
                     .error = error,
                     .start_fraction = fraction,
                     .saved_fraction = fraction,
                     .start_time = clock_seconds(),
                     .last_checkpoint_time = clock_seconds(),
                     .has_saved = work->report->resumed};
    s.saver = saver_start(work->store, error);
    // Pinned last, as threads inherit it.
    s.failed =
        !s.saver || (work->job->options.pin >= 0 && !thread_pin(work->job->options.pin, error));
    if (!s.failed && s.supervisor->started) {
        s.supervisor->started(s.supervisor->context, work->report);
    }
    advance_to_end(&s);
    work->report->reached_fraction =
        !s.failed && execution_finished(work->execution) ? 1 : s.seen_fraction;

    // After a fault of the device a checkpoint under way is still good. At the end none is needed.
    if (s.saving != SAVING_IDLE) {
        saver_set_deadline(s.saver, s.failed ? clock_seconds() + STOP_SECONDS : 0);
    }
    while (s.saving != SAVING_IDLE) {
        poll_saver(&s, POLL_SECONDS);
    }
    end_checkpoint(&s, false);
    saver_stop(s.saver);
    return !s.failed;
}
