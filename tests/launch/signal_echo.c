/* Prints a line for each signal that it gets, and ends when its input does. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGTSTP);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (argc > 1 && argv[1][0] == 'g')
        setpgid(0, 0);
    struct pollfd inputs[] = {{signalfd(-1, &all, 0), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    while (poll(inputs, 2, -1) > 0) {
        struct signalfd_siginfo info;
        char line[64];
        ssize_t length;
        if (inputs[0].revents && read(inputs[0].fd, &info, sizeof(info)) > 0)
            printf("signal %u\n", info.ssi_signo);
        else if ((length = read(STDIN_FILENO, line, sizeof(line))) > 0)
            printf("read %.*s", (int)length, line);
        else
            break;
    }
    return 0;
}
