"""Python's values as the program's words and files."""
from __future__ import annotations

import contextlib
import numbers
import os
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Sequence, Union

import numpy as np

FilePath = Union[str, "os.PathLike[str]"]
Inputs = Optional[Mapping[str, object]]  # arrays, sparse matrices, paths, or mappings of arrays
Params = Optional[Mapping[str, Union[float, "np.number[Any]", FilePath]]]
Option = Union[None, bool, float, FilePath, range, Sequence[Union[int, str]]]


@dataclass
class Job:
    path: str
    words: list[str]
    scratch: Path


def value_text(value: object, purpose: str) -> str:
    if isinstance(value, (numbers.Integral, np.bool_)):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    raise TypeError(f"{purpose} takes a number or a string, not {type(value).__name__}")


def option_text(name: str, value: Option) -> str:
    if isinstance(value, range):
        if value.step != 1:
            raise ValueError(f"{name} takes a range without a step")
        value = (value.start, value.stop)
    if isinstance(value, (tuple, list)):
        return (":" if name == "trial_range" else ",").join(value_text(v, name) for v in value)
    return value_text(value, name)


def option_words(options: Mapping[str, Option]) -> list[str]:
    """The program alone knows its options and their defaults, and refuses any other."""
    words = []
    for name, value in options.items():
        if name in ("help", "json", "supervised"):
            raise TypeError(f"{name} is an option of the command line alone")
        word = "--" + name.replace("_", "-")
        if isinstance(value, (bool, np.bool_)):
            words += [word] if value else []
        elif value is not None:
            words.append(f"{word}={option_text(name, value)}")
    return words


def plain_array(value: object, name: str) -> np.ndarray[Any, Any]:
    if np.ma.is_masked(value):  # type: ignore[no-untyped-call]
        raise TypeError(f"the input {name!r} has masked values; choose numbers with .filled()")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the input {name!r} must hold real numbers, not {array.dtype}")
    return array


def write_archive(path: Path, arrays: Mapping[str, object], manifest: str = "") -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, plain_array(array, name))
        if manifest:
            archive.writestr("lockstep.json", manifest)


def input_file(name: str, value: Any, stem: Path) -> str:
    """The path of an input. One that is not a file yet becomes `stem` with an extension."""
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    path = stem.with_suffix(".npz")
    sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported this
    if sparse and sparse.issparse(value):
        sparse.save_npz(path, value.tocoo(), compressed=False)
    elif isinstance(value, Mapping):
        write_archive(path, value)
    else:
        path = stem.with_suffix(".npy")
        np.save(path, plain_array(value, name))
    return str(path)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def staged_job(workunit: FilePath, inputs: Inputs, params: Params) -> Iterator[Job]:
    """Puts a workunit's text and its arrays into files, which last as long as the context."""
    with scratch_folder() as scratch:
        job = Job(os.fspath(workunit), [], scratch)
        if isinstance(workunit, str) and "\n" in workunit:
            job.path = str(scratch / "workunit.wu")
            Path(job.path).write_bytes(workunit.encode())
            job.words.append("--input-folder=.")
        for number, (name, value) in enumerate((inputs or {}).items()):
            job.words.append(f"--input={name}={input_file(name, value, scratch / f'in{number}')}")
        for name, value in (params or {}).items():
            job.words.append(f"--set={name}={value_text(value, f'the param {name}')}")
        yield job
