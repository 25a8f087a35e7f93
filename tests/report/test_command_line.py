"""Options, exit statuses, and the manual's agreement with the program."""

import json
import os
import re

import pytest

from report.jobs import Job, report_names
from support.tools import ROOT, merge

MANUAL = (ROOT / "docs" / "reports.md").read_text()


@pytest.mark.parametrize("arguments, message", [
    ([], "no input"),
    (["--reprot", "mpi", "x"], "did you mean --report?"),
    (["--report", "kernel", "x"], "did you mean kernels?"),
    (["--report", "everything", "x"], "see --list-reports"),
    (["--report", "mpi", "--report", "gpus", "x"], "one report at a time"),
    (["--format", "xml", "x"], "'xml' is not text, csv or json"),
    (["--ranks", "1-x", "x"], "1-x"),
    (["--devices", "0,?", "x"], "?"),
    (["-k", "regex:(", "x"], "-k: "),
    (["--nvtx-include", "regex:(", "x"], "--nvtx-include: "),
    (["--delay", "soon", "x"], "soon"),
    (["--duration", "0", "x"], "leaves no time"),
    (["-o", "a.h5", "--no-output", "x"], "contradict"),
    (["--export", "a.txt", "x"], "'a.txt' does not end in"),
    (["--fail-on", "5%", "x"], "needs --baseline"),
    (["--report", "baseline", "x"], "needs --baseline"),
    (["--baseline", "y", "--fail-on", "-5%", "x"], "not a percentage"),
    (["x", "-o"], "-o needs a value"),
])
def test_wrong_usage_gets_one_line_and_status_2(arguments, message):
    result = merge(*arguments, status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not result.stdout and not os.listdir()


def test_a_failure_gets_status_1_and_a_harmless_line():
    result = merge("no\x1bsuch.h5", status=1)
    assert re.search("no[^\x1b]+such.h5", result.stderr) and result.stderr.count("\n") == 1
    assert not result.stdout


def test_version():
    assert re.fullmatch(r"mprof-merge \d+\.\d+\.\d+\n", merge("--version").stdout)


def test_the_manual_lists_exactly_the_options():
    listed = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", merge("--help").stdout, re.M)
    documented = re.findall(r"^\| (?:`-\w`, )?`(--[\w-]+)", MANUAL, re.M)
    assert "--report" in listed and sorted(listed) == sorted(documented)


def test_the_manuals_list_every_report_and_column():
    path = Job(2).write()
    for name in report_names():
        assert f"`{name}`" in MANUAL
        own = re.search(f"^(?:### |\\| .*)`{name}`(.*?)(?=^#|\\Z)", MANUAL, re.M | re.S)
        table = json.loads(merge("--report", name, "--format", "json", path).stdout)
        assert not [column for column in table["columns"] if f"`{column}`" not in own[0]], name


@pytest.mark.parametrize("name, promised", [
    ("ranks", "rank,host,state,dropped,open_call"),
    ("mpi", "rank,function,calls,time_ns,bytes_sent,bytes_received"),
    ("mpi-trace", "rank,function,start_ns,end_ns"),
    ("messages", "src,dst,tag,bytes,send_ns,recv_ns"),
    ("kernels", "rank,gpu,name,calls,time_ns"),
    ("gpus", "host,gpu,uuid,ranks,busy_ns,kernel_ns,memcpy_ns"),
])
def test_columns_that_scripts_rely_on_come_first(name, promised):
    assert merge("--report", name, "--format", "csv", Job(1).write()).stdout.startswith(promised)
