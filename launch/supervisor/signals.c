#include "launch/supervisor/signals.h"

#include "launch/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WITNESS_TIMEOUT_MS = 2000
};

bool mprof_signals_open(struct mprof_signals *signals, struct mprof_error *error)
{
    sigset_t all;
    sigfillset(&all);
    *signals = (struct mprof_signals){0};
    sigprocmask(SIG_BLOCK, &all, &signals->inherited_mask);
    /* While SIGCHLD is ignored, children leave no status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
              &signals->inherited_child_action);
    signals->descriptor = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->descriptor >= 0 || MPROF_FAIL_ERRNO(error, "cannot watch for signals");
}

void mprof_signals_restore(const struct mprof_signals *signals)
{
    sigaction(SIGCHLD, &signals->inherited_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

bool mprof_signals_watch(struct mprof_signals *signals, pid_t application,
                         struct mprof_error *error)
{
    signals->application = application;
    return mprof_helper_start(&signals->witness, "signal-witness", false, error);
}

static bool witnessed(struct mprof_signals *signals, const struct signalfd_siginfo *info)
{
    siginfo_t change = {0};
    waitid(P_PID, (id_t)signals->witness.pid, &change, WSTOPPED | WNOHANG);
    if (change.si_pid)
        kill(signals->witness.pid, SIGCONT);

    struct mprof_witness_question answer, question = {.serial = ++signals->questions,
                                                      .signal = (int32_t)info->ssi_signo,
                                                      .sender = (int32_t)info->ssi_pid};
    struct pollfd witness = {.fd = signals->witness.socket, .events = POLLIN};
    send(witness.fd, &question, sizeof(question), MSG_NOSIGNAL);
    while (poll(&witness, 1, WITNESS_TIMEOUT_MS) > 0 &&
           read(witness.fd, &answer, sizeof(answer)) == sizeof(answer))
        if (answer.serial == question.serial)
            return answer.witnessed;
    return false;
}

static bool is_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A stop and a continue cancel each other while they are pending, at the witness too. */
static bool is_cancelled(int signal)
{
    sigset_t pending;
    sigpending(&pending);
    if (is_stop(signal))
        return sigismember(&pending, SIGCONT);
    return signal == SIGCONT && (sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
                                 sigismember(&pending, SIGTTOU));
}

static void pass_on(struct mprof_signals *signals, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (is_stop(signal) || signal == SIGCONT)
        signals->stop_signal = signal == SIGCONT ? 0 : signal;
    bool to_all = witnessed(signals, info);
    if ((to_all && getpgid(signals->application) == getpgrp()) || is_cancelled(signal))
        return;
    /* What the application sends to its parent is meant for ours. */
    bool upward = !to_all && (pid_t)info->ssi_pid == signals->application;
    pid_t target = upward ? getppid() : signals->application;
    if (upward && target <= 1)
        return;
    if (info->ssi_code == SI_QUEUE)
        sigqueue(target, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(target, signal);
}

static void look_at_application(struct mprof_signals *signals)
{
    int status;
    while (!signals->ended &&
           waitpid(signals->application, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
        signals->stopped = WIFSTOPPED(status);
        signals->ended = WIFEXITED(status) || WIFSIGNALED(status);
        signals->wait_status = status;
    }
}

/* The shell must see its child stop. The signal is made pending first, so that a SIGCONT at any
 * later moment cancels it. */
static void stop_with_application(struct mprof_signals *signals)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, signals->stop_signal);
    kill(getpid(), signals->stop_signal);
    signals->stop_signal = 0;
    look_at_application(signals);
    if (signals->stopped) {
        sigprocmask(SIG_UNBLOCK, &stop, NULL);
        sigprocmask(SIG_BLOCK, &stop, NULL);
    } else {
        sigtimedwait(&stop, NULL, &(struct timespec){0});
    }
}

void mprof_signals_handle(struct mprof_signals *signals)
{
    struct signalfd_siginfo info;
    while (read(signals->descriptor, &info, sizeof(info)) == sizeof(info)) {
        int signal = (int)info.ssi_signo;
        bool our_own = (pid_t)info.ssi_pid == getpid() || (signal == SIGCHLD && info.ssi_code > 0);
        if (our_own)
            continue;
        if (!signals->ended)
            pass_on(signals, &info);
        else if (signal == SIGINT || signal == SIGTERM || signal == SIGQUIT || signal == SIGHUP)
            signals->interrupted = true;
    }
    look_at_application(signals);
    if (signals->stopped && signals->stop_signal)
        stop_with_application(signals);
}

void mprof_signals_close(struct mprof_signals *signals)
{
    if (signals->witness.pid) {
        kill(signals->witness.pid, SIGKILL);
        waitpid(signals->witness.pid, NULL, 0);
        close(signals->witness.socket);
    }
    if (signals->descriptor > 0)
        close(signals->descriptor);
}

int mprof_signals_end_alike(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* a core of ours would replace the application's */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + number;
}
