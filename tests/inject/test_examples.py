"""The CPU twin of the Jacobi example. test_on_gpu.py has the other."""

import re

from support.tools import ROOT, run


def jacobi_cpu(mpi):
    return mpi.compile("examples/jacobi.c", "-DJACOBI_DEFAULT_SIZE=64", "-lm",
                       ROOT / "examples" / "strip_cpu.c")


def test_the_result_does_not_depend_on_the_split(one_mpi):
    def residual(ranks, *options):
        out = run(one_mpi.command(ranks, jacobi_cpu(one_mpi), "--steps", 30, *options)).stdout
        return float(re.search(r"residual (\S+)", out)[1])

    assert 0 < residual(1) == residual(2, "--unbalance", 3) < 0.1


def test_a_bad_option_prints_the_usage(one_mpi):
    assert "usage" in run([jacobi_cpu(one_mpi), "--size", "big"], status=2).stderr
