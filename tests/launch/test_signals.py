"""Signals, input, the terminal and the exit status pass through."""

import fcntl
import os
import pty
import select
import shlex
import signal
import subprocess
import termios

import pytest

from launch.jobs import EMITTER, Profile, await_death, children, files, state, until, writer_of
from support.tools import MPROF, TEST_BIN, finish, run, start

ECHO = TEST_BIN / "signal_echo"
FENCE = signal.SIGRTMIN + 9


def start_echo(*arguments):
    job = start([MPROF, "-q", ECHO, *arguments], stdin=subprocess.PIPE)
    return job, int(job.stdout.readline().split()[1])


def received(job):
    """The signals up to one more, which mprof handles last because its number is the highest."""
    os.kill(job.pid, FENCE)
    return [int(line.split()[1]) for line in iter(job.stdout.readline, f"signal {FENCE}\n")]


@pytest.mark.parametrize("group", ["same", "group of its own"])
def test_each_signal_arrives_once(group):
    job, application = start_echo(group)
    helpers = [pid for pid in children(job.pid).values() if pid != application]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN + 1):
        os.kill(job.pid, number)
        assert received(job) == [number]
        os.killpg(job.pid, number)
        assert received(job) == [number]
        if group == "same":
            for pid in (*helpers, job.pid, application):
                os.kill(pid, number)
            assert received(job) == [number]
    assert finish(job).stderr == ""
    assert Profile("profile.0.h5").rank["state"] == "complete"


def test_a_signal_to_the_parent_goes_to_ours():
    script = f"trap 'echo got; : > got' USR1; {shlex.quote(str(MPROF))} -q sh -c " \
             "'kill -USR1 $PPID; until test -e got; do sleep 0.01; done' & wait; wait"
    assert run(["sh", "-c", script]).stdout == "got\n"


@pytest.mark.parametrize("step, status, ending", [
    ("exit=0", 0, ("complete", 0, 0)), ("exit=3", 3, ("failed", 3, 0)),
    ("_exit=125", 125, ("failed", 125, 0)), ("raise=11", -11, ("killed", 0, 11)),
    ("raise=9", -9, ("killed", 0, 9)), ("raise=13", -13, ("killed", 0, 13))])
def test_the_exit_status_is_the_programs(step, status, ending):
    run([MPROF, "-q", EMITTER, "calls=5", step], status=status)
    profile = Profile("profile.0.h5")
    assert tuple(profile.rank[key] for key in ("state", "exit_code", "signal")) == ending
    assert profile.tags() == list(range(5)) and files() == ["profile.0.h5"]


def test_the_program_dies_with_mprof():
    job, application = start_echo()
    writer = writer_of(job.pid)
    others = children(job.pid).values()
    job.kill()
    await_death(application, writer, *others)
    finish(job, status=-9)
    assert Profile("profile.0.h5").rank["state"] == "killed" and files() == ["profile.0.h5"]


@pytest.mark.parametrize("command", [
    "grep -E 'Sig(Blk|Ign|Pnd)|Umask|Cpus_allowed:' /proc/self/status",
    "grep -E 'files|file size' /proc/self/limits", "ls /proc/self/fd"])
def test_the_program_inherits_what_it_would(command):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.close(0)
        os.dup2(1, 9)

    def output(*prefix):
        return run(["prlimit", "--nofile=200:", *prefix, *shlex.split(command)],
                   preexec_fn=unusual, close_fds=False).stdout

    assert output(MPROF, "-q") == output() != ""


def test_closed_standard_descriptors():
    run(["sh", "-c", '"$@" <&- >&- 2>&-', "-", MPROF, EMITTER, "calls=1", "close-all", "calls=2",
         "exit=4"], status=4, env={"MPROF_TYPO": "gives a warning"})
    assert Profile("profile.0.h5").calls() == 3


def test_a_pipe_ends_when_the_program_closes_it():
    job = start([MPROF, "-q", "sh", "-c", "head -n 1; exec >&-; read -r line"],
                stdin=subprocess.PIPE)
    print("hello", file=job.stdin, flush=True)
    assert job.stdout.read() == "hello\n" and job.poll() is None
    print(file=job.stdin, flush=True)
    finish(job)


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self):
        self.master, slave = pty.openpty()
        self.seen = ""
        self.shell = start(["bash", "--norc", "--noediting", "-i"], stdin=slave, stdout=slave,
                           stderr=slave, env={"HISTFILE": "/dev/null", "LC_ALL": "C"},
                           preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)

    def type(self, keys, expected):
        """Gives the output up to and with `expected`."""
        os.write(self.master, keys.encode())
        while expected not in self.seen:
            assert select.select([self.master], [], [], 60)[0], self.seen
            self.seen += os.read(self.master, 4096).decode()
        before, _, self.seen = self.seen.partition(expected)
        return before + expected


def test_job_control():
    terminal = Terminal()
    try:
        terminal.type(f"{shlex.join([str(MPROF), '-q', str(ECHO)])}\n", "ready")
        supervisor = children(terminal.shell.pid)["mprof"]
        terminal.type("one\n", "read one")
        terminal.type("\x03", "signal 2")
        os.kill(supervisor, FENCE)
        assert "signal 2" not in terminal.type("", f"signal {FENCE}")
        terminal.type("\x1a", "Stopped")
        assert state(children(supervisor)["signal_echo"]) == "T"
        terminal.type("fg\n", "signal 18")
        os.kill(supervisor, FENCE)
        assert "signal 18" not in terminal.type("", f"signal {FENCE}")

        os.kill(supervisor, signal.SIGTSTP)
        terminal.type("", "Stopped")
        terminal.type("fg\n", "signal 18")
        terminal.type("two\n", "read two")
        os.write(terminal.master, b"\x04")
        until(lambda: state(supervisor) == "Z")
        terminal.type("echo status=$?\n", "status=0")
    finally:
        os.close(terminal.master)
        terminal.shell.wait()
    assert files() == ["profile.0.h5"]
