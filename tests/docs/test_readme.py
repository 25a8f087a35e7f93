"""The README's commands work, and the manual's links lead somewhere."""

import os
import re

import pytest

from support.tools import BUILD, ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_main_job_as_the_readme_gives_it():
    example = BUILD / "examples" / "jacobi-cpu"
    if not example.exists():
        pytest.skip("the examples were not built")
    os.symlink(example, "app")
    commands = next(block for block in re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.S)
                    if "mpirun" in block)
    out = run(["bash", "-ec", commands], env={"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}).stdout
    assert "2 ranks on 1 host" in out and "800 matched, 0 unmatched" in out
    assert sorted(os.listdir()) == ["app", "merged.h5", "profile.0.h5", "profile.1.h5",
                                    "report.html"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
