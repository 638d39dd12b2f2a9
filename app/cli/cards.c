#include "cli/cards.h"

#include "base/log.h"
#include "base/system.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct Card {
    int backend; // among `backends`, or NONE: for the first process's choice, or to list the cards
    int index;
} Card;

typedef struct Cards {
    Card at[MAX_DEVICES];
    int count;
} Cards;

typedef struct Assignment {
    Card card;
    bool lists;
} Assignment;

typedef struct Outcome {
    int64_t done;
    Error error;
} Outcome;

// In the processes of the cards

// NVIDIA's cards are listed by both APIs.
static void add_cards(const DeviceRequest *request, int backend, bool gpus_only, Cards *cards) {
    DeviceList *list = calloc(1, sizeof *list);
    Error ignored;
    const bool has_cuda = cards->count > 0;
    if (list && (!request->backend || request->backend == backends[backend]) &&
        backends[backend]->list(list, &ignored)) {
        for (const DeviceInfo *info = list->devices; info < list->devices + list->count; info++) {
            if (!info->unusable[0] && (info->is_gpu || !gpus_only) && cards->count < MAX_DEVICES &&
                !(has_cuda && info->vendor == VENDOR_NVIDIA)) {
                cards->at[cards->count++] = (Card){backend, info->index};
            }
        }
    }
    free(list);
}

static Cards list_cards(const DeviceRequest *request) {
    Cards cards = {0};
    for (int turn = 0; cards.count == 0 && turn < (request->backend ? 2 : 1); turn++) {
        for (int backend = 0; backend < BACKEND_COUNT; backend++) {
            add_cards(request, backend, turn == 0, &cards);
        }
    }
    return cards.count > 0 ? cards : (Cards){{{NONE, 0}}, 1};
}

static atomic_bool must_stop, must_save;

// A first process that has died orders a stop too.
static void *listen_for_orders(void *channel) {
    Order order = ORDER_CONTINUE;
    while (channel_receive(*(Channel *)channel, &order, sizeof order) && order == ORDER_SAVE) {
        must_save = true;
    }
    must_stop = true;
    return NULL;
}

static Order pass_on_order(void) {
    return must_stop                            ? ORDER_STOP
           : atomic_exchange(&must_save, false) ? ORDER_SAVE
                                                : ORDER_CONTINUE;
}

static Outcome work_on(const Crew *crew, Card card, Channel channel) {
    static Channel heard;
    Options options = *crew->options;
    if (card.backend != NONE) {
        options.run.device.backend = backends[card.backend];
        options.run.device.index = card.index;
        options.run.device.index_given = true;
    }
    Outcome outcome = {.done = -1};
    Thread listener;
    heard = channel;
    if (stop_signals_watch(&outcome.error) &&
        thread_start(&listener, listen_for_orders, &heard, &outcome.error)) {
        outcome.done = crew->work(crew->context, &options, pass_on_order, &outcome.error);
    }
    return outcome;
}

static void serve(Channel channel, const void *context) {
    const Crew *crew = context;
    Assignment assignment;
    if (!channel_receive(channel, &assignment, sizeof assignment)) {
        return;
    }
    if (assignment.lists) {
        const Cards cards = list_cards(&crew->options->run.device);
        channel_send(channel, &cards, sizeof cards);
    } else {
        const Outcome outcome = work_on(crew, assignment.card, channel);
        channel_send(channel, &outcome, sizeof outcome);
    }
}

void crew_resume(const Crew *crew) {
    child_resume(serve, crew);
}

// In the first process

typedef struct Member {
    Child child;
    Thread listener;
    bool is_heard; // that thread has started
    atomic_bool has_ended;
    Outcome outcome;
} Member;

// A process that has loaded a driver cannot start others.
static bool ask_for_cards(const Crew *crew, Cards *cards, Error *error) {
    Child child;
    if (!child_start(&child, serve, crew, error)) {
        return false;
    }
    const Assignment assignment = {.lists = true};
    const bool listed = channel_send(child.channel, &assignment, sizeof assignment) &&
                        channel_receive(child.channel, cards, sizeof *cards);
    child_finish(&child);
    return listed || fail(error, CAUSE_NO_DEVICE, "a driver crashed as it listed its devices");
}

static void *await_outcome(void *context) {
    Member *member = context;
    if (!channel_receive(member->child.channel, &member->outcome, sizeof member->outcome)) {
        member->outcome.done = -1;
        error_set(&member->outcome.error, CAUSE_DEVICE_FAULT, "its process has died");
    }
    member->has_ended = true;
    return NULL;
}

static void send_order(Member *members, int count, Order order) {
    for (int i = 0; i < count; i++) {
        channel_send(members[i].child.channel, &order, sizeof order);
    }
}

static void pass_on_signals(Member *members, int count) {
    bool has_stopped = false;
    for (int waited = 0; waited < count;) {
        if (stop_signal() && !has_stopped) {
            has_stopped = true;
            send_order(members, count, ORDER_STOP);
        } else if (take_checkpoint_signal()) {
            send_order(members, count, ORDER_SAVE);
        }
        if (members[waited].has_ended) {
            waited++;
        } else {
            clock_sleep(0.05);
        }
    }
}

static bool set_to_work(Member *members, const Cards *cards, Error *error) {
    bool started = stop_signals_watch(error);
    stop_signals_wait_for_work();
    for (int i = 0; started && i < cards->count; i++) {
        const Assignment assignment = {cards->at[i], false};
        channel_send(members[i].child.channel, &assignment, sizeof assignment);
        started = members[i].is_heard =
            thread_start(&members[i].listener, await_outcome, &members[i], error);
    }
    if (started) {
        pass_on_signals(members, cards->count);
    } else {
        send_order(members, cards->count, ORDER_STOP);
    }
    return started;
}

// The others have taken over the parts of a card that failed.
static bool add_outcomes(const Member *members, const Cards *cards, int64_t *done, Error *error) {
    int failures = 0;
    for (int i = 0; i < cards->count; i++) {
        const Outcome *outcome = &members[i].outcome;
        *done += outcome->done > 0 ? outcome->done : 0;
        if (outcome->done < 0 && ++failures == cards->count) {
            *error = outcome->error;
        } else if (outcome->done < 0) {
            log_always("%s device %d failed: %s", backends[cards->at[i].backend]->name,
                       cards->at[i].index, outcome->error.message);
        }
    }
    return failures < cards->count;
}

bool crew_run(const Crew *crew, int64_t *done, Error *error) {
    static Member members[MAX_DEVICES];
    Cards cards;
    if (!ask_for_cards(crew, &cards, error)) {
        return false;
    }
    int count = 0;
    while (count < cards.count && child_start(&members[count].child, serve, crew, error)) {
        count++;
    }
    const bool ran = count == cards.count && set_to_work(members, &cards, error);
    while (count-- > 0) { // each holds a copy of the channels of those before it
        if (members[count].is_heard) {
            thread_join(members[count].listener);
        }
        child_finish(&members[count].child);
    }
    return ran && add_outcomes(members, &cards, done, error);
}
