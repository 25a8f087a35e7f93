"""An aarch64 build profiles an aarch64 MPI program, all under qemu-user.

scripts/test-portability.sh runs this by name; it is no part of the ordinary suite.
"""

import csv
import os
import pathlib
import shlex
import shutil

from pmpi.test_languages import EXPECTED
from pmpi.tracing import PROGRAMS
from support.mpis import Mpi
from support.tools import BUILD, profiles, run

SYSROOT = pathlib.Path(os.environ["TEST_SYSROOT"])


def emulate(program):
    """Puts a script in the program's place, since the kernel may not know to start qemu."""
    real = program.rename(program.with_name(program.name + ".aarch64"))
    program.write_text(f'#!/bin/sh\nexec qemu-aarch64 -L {shlex.quote(str(SYSROOT))} '
                       f'{shlex.quote(str(real))} "$@"\n')
    program.chmod(0o755)


def test_two_ranks(tmp_path):
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, tmp_path / folder)
    run(["aarch64-linux-gnu-gcc", f"--sysroot={SYSROOT}", PROGRAMS / "twin.c", "-o", "bin/twin",
         f"-I{SYSROOT}/usr/include/aarch64-linux-gnu/mpich", "-lmpich",
         f"-Wl,-rpath-link,{SYSROOT}/usr/lib/aarch64-linux-gnu:{SYSROOT}/lib/aarch64-linux-gnu"])
    for path in [*tmp_path.glob("bin/*"), *tmp_path.glob("lib/mprof/*")]:
        if not path.suffix:
            emulate(path)

    run(Mpi("mpich").command(2, "bin/mprof", "bin/twin"), env={"UCX_TLS": "posix,self"})
    table = run(["bin/mprof-merge", "--report", "mpi", "--format", "csv", *profiles()]).stdout
    found = [{}, {}]
    for row in csv.DictReader(table.splitlines()):
        found[int(row["rank"])][row["function"]] = tuple(
            int(row[name]) for name in ("calls", "bytes_sent", "bytes_received"))
    assert found == [EXPECTED] * 2
