"""docs/format.md against the code. A failure shows the text that the page should have."""

import itertools
import re
import sys

from support.profiles import C, ROW_HEADERS, enumerations, schemas, write_merged
from support.tools import ROOT, run

FILES = {C.FILE_RANK: "rank", C.FILE_MERGED: "merged", C.FILE_BOTH: "both"}
USES = {C.USE_DEFINITIONS: "definitions", C.USE_STATE: "state", C.USE_EVENTS: "events"}
ROLES = {value: name.removeprefix("ROLE_").lower() for name, value in vars(C).items()
         if name.startswith("ROLE_") and value != C.ROLE_PLAIN}


def page():
    return (ROOT / "docs" / "format.md").read_text()


def type_of(column):
    return ROLES.get(column["role"]) or column["type"][0] + str(8 * int(column["type"][1]))


def table_text(schema):
    def name_of(column):
        return f"`{column['name']}`" + ("†" if column["files"] == C.FILE_MERGED else "")

    groups = [f"{kind} " + ", ".join(map(name_of, columns))
              for kind, columns in itertools.groupby(schema["columns"], type_of)]
    return (f"**{schema['name']}** ({schema['number']}, {FILES[schema['files']]}, "
            f"{USES[schema['use']]}): {'; '.join(groups)}.")


def enumeration_text(enum, members):
    values = ", ".join(f"{value} {name.split('_', 2)[2].lower()}"
                       for name, value in members.items() if not name.endswith("_KINDS"))
    return f"| `{enum.removeprefix('mprof_')}` | {values} |"


def test_every_table_and_column_is_specified():
    text = " ".join(page().split())
    missing = [line for line in map(table_text, schemas().values()) if line not in text]
    assert not missing, "\n".join(missing)
    assert sorted(re.findall(r"\*\*(\w+)\*\* \(\d+,", text)) == sorted(schemas())


def test_every_enumerator_is_specified():
    lines = [enumeration_text(*entry) for entry in enumerations(*ROW_HEADERS).items() if entry[0]]
    missing = [line for line in lines if line not in page()]
    assert lines and not missing, "\n".join(missing)


def test_the_example_loads_kernels_and_calls():
    write_merged("merged.h5", {
        "kernels": [dict(rank=1, name="jacobi_step", start=1000, end=1750)],
        "mpi_calls": [dict(rank=0, function="MPI_Send", start=10, end=30),
                      dict(rank=1, function="MPI_Recv", start=5, end=45)]})
    [example] = re.findall(r"```python\n(.*?)```", page(), flags=re.S)
    assert run([sys.executable, "-c", example]).stdout.splitlines() == [
        "1 jacobi_step 750", "0 MPI_Send 20", "1 MPI_Recv 40"]
