"""Making and comparing files, for the tests of inputs and of the validator."""
import gzip
import io
import os
import resource
import zipfile

import numpy as np
import pytest

from support import CPU, load_outputs, lockstep, write_workunit


def run_load(folder, name, content, arguments=None, **options):
    """Saves a file, and runs a workunit that outputs it, loaded with these further arguments."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    rest = f", {arguments}" if arguments else ""
    job = write_workunit(folder, f'output x = load("{name}"{rest})')
    (folder / "job.npz").unlink(missing_ok=True)
    return lockstep("run", job, "-o", folder / "job.npz", *CPU, **options)


def load(folder, *arguments):
    run_load(folder, *arguments)
    return load_outputs(folder / "job.npz")["x"]


def refusal(folder, *arguments):
    return run_load(folder, *arguments, code=2).stderr


def same_bits(a, b):
    return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def cap_memory(size=2**31):
    """A `preexec_fn` that allows so much address space. A sanitizer's build needs more: skips."""
    if os.environ.get("LOCKSTEP_SANITIZER"):
        pytest.skip("sanitizers cannot run under a memory cap")
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def endless_gzip(start, unit):
    """`start`, then `unit` over and over for 8 GiB."""
    return gzip.compress(start) + gzip.compress(unit * (2**22 // len(unit))) * 2**11


def rewrite_result(source, target, change, compression=zipfile.ZIP_STORED):
    """Copies a result as a well-formed zip, after `change` has edited its dict of members."""
    with np.load(source) as result:
        members = dict(result)
    change(members)
    with zipfile.ZipFile(target, "w", compression) as copy:
        for name, value in members.items():
            if isinstance(value, bytes):
                copy.writestr(name, value)
            else:
                stream = io.BytesIO()
                np.save(stream, value)
                copy.writestr(f"{name}.npy", stream.getvalue())
    return target
