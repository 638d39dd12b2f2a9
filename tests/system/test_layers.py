"""The folders of C code are layers, and their includes point one way."""
import re

from support import ROOT

# From the bottom up. A folder may include from those in earlier rows, but not from its own row.
LAYERS = [
    ["kernels/common"],
    ["app/base"],
    ["app/formats", "app/program"],
    ["kernels/cpu", "kernels/gpu"],
    ["kernels/cuda", "kernels/opencl"],
    ["app/language", "app/codegen"],
    ["app/lower", "app/device"],
    ["app/device/cpu", "app/device/gpu"],
    ["app/device/cuda", "app/device/opencl"],
    ["app/engine"],
    ["app/job"],
    ["app/parts", "app/experiment", "boinc_wrapper"],
    ["app/cli"],
    ["validator"],
]
HEIGHT = {folder: height for height, row in enumerate(LAYERS) for folder in row}
FRONT_END = ("app/language/", "app/lower/")
BACK_ENDS = ("app/codegen/", "app/device/", "kernels/cpu/", "kernels/gpu/", "kernels/cuda/",
             "kernels/opencl/")
# Constants are folded with the same scalar arithmetic that the CPU runs.
HOST_ARITHMETIC = "kernels/cpu/dialect.h"

SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text()
           for top in ("app", "boinc_wrapper", "kernels", "validator")
           for path in (ROOT / top).rglob("*")
           if path.suffix in (".c", ".h", ".cpp", ".cu", ".cuh", ".cl")}


def folder_of(file):
    return file.rpartition("/")[0]


def includes(sources):
    """Each file with each of the project's headers that it includes, by the compiler's search."""
    for file, text in sources.items():
        for name in re.findall(r'^\s*#\s*include "(.*)"', text, re.M):
            places = [f"{folder_of(file)}/{name}", name, f"app/{name}", f"kernels/{name}"]
            found = [place for place in places if place in sources]
            assert found, f"{file} includes {name}, which is not among the sources"
            yield file, found[0]


def upward_includes(sources):
    return [(file, header) for file, header in includes(sources)
            if folder_of(file) != folder_of(header)
            and HEIGHT[folder_of(header)] >= HEIGHT[folder_of(file)]]


def test_every_folder_has_a_layer():
    assert {folder_of(file) for file in SOURCES} == set(HEIGHT)


def test_includes_point_down():
    assert upward_includes(SOURCES) == []


def test_an_upward_include_would_be_seen():
    spoilt = {**SOURCES, "app/base/new.c": '#include "language/workunit.h"\n'}
    assert upward_includes(spoilt) == [("app/base/new.c", "app/language/workunit.h")]


def test_the_front_end_and_the_back_ends_share_only_the_program():
    assert [(file, header) for file, header in includes(SOURCES) if header != HOST_ARITHMETIC and (
        file.startswith(FRONT_END) and header.startswith(BACK_ENDS)
        or file.startswith(BACK_ENDS) and header.startswith(FRONT_END))] == []


def test_no_file_asks_which_system_it_is_on():
    assert [file for file, text in SOURCES.items()
            if re.search(r"\b(_WIN(32|64)|__MINGW\w+|__linux__)\b", text)] == []
