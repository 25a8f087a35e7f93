/* Tells `mprof` whether a signal went to it alone.
 *
 * It shares the process group of `mprof` and the application, and starts with all signals blocked.
 * What reaches it was sent to the group, or to all of the job's processes, so the application has
 * it too. Its name lacks "mprof", so that `pkill mprof` does not look like that. */
#include "launch/signal_witness.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

/* A scheduler that signals a job's processes one by one may reach `mprof` first. */
static const struct timespec patience = {.tv_nsec = 50L * 1000 * 1000};

static bool witnessed(const struct mprof_witness_question *question)
{
    sigset_t wanted;
    siginfo_t info;
    sigemptyset(&wanted);
    sigaddset(&wanted, question->signal);
    while (sigtimedwait(&wanted, &info, &patience) > 0)
        if (info.si_pid == question->sender)
            return true;
    return false;
}

int main(void)
{
    struct mprof_witness_question question;
    while (read(MPROF_CHANNEL_DESCRIPTOR, &question, sizeof(question)) == sizeof(question)) {
        question.witnessed = witnessed(&question);
        if (write(MPROF_CHANNEL_DESCRIPTOR, &question, sizeof(question)) < 0)
            break;
    }
    return 0;
}
