#include "base/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool child_start(Child *child, void (*body)(Channel channel, const void *context),
                 const void *context, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail_errno(error, CAUSE_SYSTEM, "connect to", "a new process");
    }
    pid_t process = fork();
    if (process == 0) {
        close(ends[0]);
        body(ends[1], context);
        _exit(0); // the parent's buffers and exit handlers are not the child's to run
    }
    if (process < 0) {
        error_from_errno(error, CAUSE_SYSTEM, "start", "a new process");
        close(ends[0]);
    }
    close(ends[1]);
    *child = (Child){process, ends[0]};
    return process > 0;
}

void child_finish(Child *child) {
    shutdown(child->channel, SHUT_RDWR); // later children hold copies, so closing is not enough
    close(child->channel);
    while (waitpid(child->process, NULL, 0) < 0 && errno == EINTR) {
    }
}

bool channel_send(Channel channel, const void *message, size_t size) {
    return send(channel, message, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool channel_receive(Channel channel, void *message, size_t size) {
    ssize_t received = 0;
    do {
        received = recv(channel, message, size, 0);
    } while (received < 0 && errno == EINTR);
    return received == (ssize_t)size;
}
