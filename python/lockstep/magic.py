"""The cell magic `%%lockstep [VARIABLE] [OPTIONS]`."""
from __future__ import annotations

import argparse
import os
import re
import shlex
from typing import Any, Mapping

from .commands import run_with_words
from .errors import Error
from .result import Result


def loaded_variables(text: str, variables: Mapping[str, object]) -> dict[str, object]:
    """The notebook's variables that the workunit names as files, as in load("X")."""
    statements = re.sub(r'("[^"\n]*")|#.*', r"\1", text)
    names = re.findall(r'\bload(?:_each|_sparse)?\s*\(\s*"(\w+)"', statements)
    inputs = {name: variables[name] for name in names if name in variables}
    for name in filter(os.path.isfile, inputs):
        raise Error(f'"{name}" is both a variable and a file; write "./{name}" for the file, or '
                    "rename the variable")
    return inputs


def words_of(line: str) -> list[str]:
    """As a shell has them, but a backslash stays, for Windows' paths."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""
    return list(words)


def run_cell(line: str, cell: str, variables: dict[str, object]) -> Result:
    words = words_of(line)
    variable = words.pop(0) if words and words[0].isidentifier() else None
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-o", "--output")
    known, others = parser.parse_known_args(words)
    result = run_with_words(cell + "\n", loaded_variables(cell, variables), None, known.output,
                            others)
    if variable:
        variables[variable] = result
    return result


def load_ipython_extension(shell: Any) -> None:
    def lockstep(line: str, cell: str) -> Result:
        """%%lockstep [VARIABLE] [OPTIONS]

        Runs the cell as a workunit, with the options of `lockstep run`, and keeps the result in
        VARIABLE. load("X") takes the notebook's variable X.
        """
        return run_cell(line, cell, shell.user_ns)

    shell.register_magic_function(lockstep, "cell")
