"""Runs the snippets of each page of the manual, in their order, in a home folder of their own.

A snippet is a fenced block, and its opening line says what to do with it:

    ```KIND FILE     save it as FILE, for later snippets
    ```sh            run it; so for powershell, python and ipython
    ```console       run the line after `$ `, whose output must hold the other lines
    ```wu            run it as a workunit, with one block of its trials; `lockstep 1` is implied
    ```text          nothing: it is a formula, a diagram or a sample of a log

The commands in STAND_INS belong to others, or are stages of CI by themselves.
"""
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

from support import BUILD, CPU, EXAMPLES, LOCKSTEP, ROOT, call, lockstep
from system.mock_boinc_project import MockProject, write_program

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.M)
STAND_INS = {
    "make": f'exec {shutil.which("make")} -C "{ROOT}" --dry-run BUILD="{BUILD}" "$@" >/dev/null',
    "pip": 'test "$1" = install',
    "sbatch": 'if [ "$2" = --wrap ]; then sh -c "$3"; else bash "$2" >&2 && echo 1; fi',
}


class Reader:
    """One who follows a page."""

    def __init__(self, home, patch):
        self.home, self.patch, self.shell = home, patch, None
        tools = home / "tools"
        tools.mkdir()
        for name, body in STAND_INS.items():
            write_program(tools / name, f"#!/bin/sh\n{body}\n")
        for name, target in {"examples": EXAMPLES, "build": BUILD, "dist": BUILD / "dist",
                             "lockstep": home}.items():
            (home / name).symlink_to(target)
        self.project = MockProject(home / "projects/myproject").create()
        write_program(self.project.root / "bin/start", "#!/bin/sh\n")
        path = os.pathsep.join([str(tools), str(BUILD), self.project.environment["PATH"]])
        # Compiling for OpenCL on a CPU would take minutes, and no snippet depends on it.
        for name, value in {**self.project.environment, "PATH": path, "HOME": home,
                            "LOCKSTEP_PROGRAM": LOCKSTEP, "OCL_ICD_VENDORS": tools,
                            "MPLBACKEND": "agg", "MAKEFLAGS": ""}.items():
            patch.setenv(name, str(value))
        patch.chdir(home)

    def sh(self, text):
        if "bin/lockstep" in text and not (self.project.root / "bin/lockstep").exists():
            self.project.install()
        place = self.home / "last-folder"
        call("bash", "-e", "-c", f'{text}pwd >"{place}"')
        self.patch.chdir(place.read_text().strip())
        for job in self.project.root.glob("lockstep_jobs/[!_.]*/"):  # in place of volunteers
            lockstep("run", job, *CPU)

    def powershell(self, text):
        self.sh(text.replace(".\\lockstep.exe", "lockstep").replace("\\", "/"))

    def console(self, text):
        command, shown = text.removeprefix("$ ").split("\n", 1)
        assert shown in call("bash", "-c", f"{command} 2>&1", code=None).stdout

    def python(self, text):
        self.shell = self.shell or InteractiveShell.instance()
        self.shell.run_cell(text).raise_error()

    def ipython(self, text):
        self.python("%reload_ext lockstep")
        self.python(text)

    def wu(self, text):
        path = Path("snippet.wu")
        path.write_text(text if text.startswith("lockstep 1") else f"lockstep 1\n{text}")
        job = json.loads(lockstep("check", path, "--json").stdout)
        one_block = [f"--trial-range=0:{job['block']}"] if job["trials"] else []
        lockstep("run", path, "--force", *one_block)

    def text(self, text):
        assert not re.match(r"\s*(\$ |lockstep[ -]|make )", text), "a command is marked as text"


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    reader = Reader(tmp_path, monkeypatch)
    yield reader
    if reader.shell:
        reader.shell.reset()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, reader):
    source = page.read_text()
    assert not re.search(r"\n\n    ", FENCED.sub("-", source)), "a snippet has no fence"
    for opening, text in FENCED.findall(source):
        kind, *file = opening.split()
        if file:
            Path(*file).write_text(text)
        else:
            getattr(reader, kind)(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)",
                                   re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
