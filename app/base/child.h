// A copy of this process, and a channel for messages of known size between the two.
#pragma once
#include "base/error.h"

#include <stddef.h>

typedef int Channel;

typedef struct Child {
    int process;
    Channel channel;
} Child;

// The child ends when `body` returns. The caller must have no other thread and no driver loaded.
bool child_start(Child *child, void (*body)(Channel channel, const void *context),
                 const void *context, Error *error);

// Closes the channel and waits for the child to end.
void child_finish(Child *child);

// Both are false once the other side has gone.
bool channel_send(Channel channel, const void *message, size_t size);
bool channel_receive(Channel channel, void *message, size_t size);
