"""The analysis of the Jacobi example on real GPUs: one for both ranks, or one each."""

import pytest

from support.tools import BUILD, report

pytestmark = pytest.mark.gpu

BLAMING = {"uneven-work", "overloaded-gpu", "straggler", "late-sender", "late-receiver"}


def findings_of(mpi, *options):
    mpi.profile(2, BUILD / "examples" / "jacobi", *options)
    return report("findings")


def test_the_unbalanced_example_is_blamed_on_its_last_rank_and_kernel(one_mpi):
    top = findings_of(one_mpi, "--unbalance", 3)[0]
    assert top["kind"] in BLAMING and top["rank"] == 1 and "jacobi_step" in top["subject"], top


def test_the_balanced_example_is_not(one_mpi):
    assert [row for row in findings_of(one_mpi) if row["kind"] in BLAMING] == []
