"""Holds a device's outputs to the evaluator's or the CPU's, every bit of every entry."""
import functools

import numpy as np
import pytest

from evaluator import evaluate
from support import CPU, listed_devices, load_outputs, lockstep

TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}
CUT_SMALL = ["--kernel-ms", "0.001"]
UNFUSED = ["--no-fusion"]
MOST_REPORTED = 12

each_type = pytest.mark.parametrize("type", TYPES)


def described(*device):
    """What `lockstep devices` says of the device that these options choose."""
    return next(entry for entry in listed_devices()
                if (entry["backend"], str(entry["index"])) == (device[1], device[3]))


def is_gpu(device):
    return described(*device)["gpu"]


def compiles_slowly(device):
    """OpenCL on a CPU takes half a second for each kernel, so it gets a sample of the cases."""
    return device[1] == "opencl" and not is_gpu(device)


def variant_options(device, types=TYPES):
    """The options for the default choice of kernels, then for each variant of these types."""
    names = [name for type in types for name in described(*device)["variants"].get(type, [])]
    return [[]] + [["--variant", name] for name in dict.fromkeys(names)]


def difference(got, want):
    """What is wrong with an array, or None."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{got.shape} and should be {want.dtype}{want.shape}"
    got, want = np.atleast_1d(got, want)
    wrong = got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}")
    if not wrong.any():
        return None
    places = np.nonzero(wrong)
    first = tuple(int(axis[0]) for axis in places)
    box = ", ".join(f"{axis.min()}:{axis.max() + 1}" for axis in places)
    return (f"{got.dtype}{got.shape}: {wrong.sum()} wrong, all within [{box}]; "
            f"{list(first)} is {got[first].item()!r} and should be {want[first].item()!r}")


def differences(got, want):
    if got.keys() != want.keys():
        return [f"outputs missing or extra: {sorted(got.keys() ^ want.keys())}"]
    return [f"{name} {fault}" for name in want if (fault := difference(got[name], want[name]))]


class Cases:
    """A workunit of many cases, as a process takes long to start on a GPU."""

    def __init__(self, *lines):
        self.lines, self.inputs = list(lines or ["lockstep 1", "seed 20240229"]), {}

    def add(self, *lines):
        self.lines += lines

    def matrix(self, values):
        """The name of a variable that holds these values. It is loaded, so no kernel makes it."""
        name = f"m{len(self.inputs)}"
        self.inputs[f"{name}.npy"] = values
        self.add(f'{name} = load("{name}.npy")')
        return name

    def output(self, name, expression):
        self.add(f"output {name} = {expression}")

    @functools.cached_property
    def evaluated(self):
        return evaluate("\n".join(self.lines), inputs=self.inputs)

    def write(self, folder):
        for name, values in self.inputs.items():
            np.save(folder / name, values)
        (folder / "cases.wu").write_text("\n".join(self.lines) + "\n")
        return folder / "cases.wu"

    def check(self, folder, device, ways=([],), against_cpu=False):
        """Runs once with each list of options in `ways`, and reports on all that go wrong.

        Fused, every kernel is compiled for the device. Unfused there are too many, and those that
        seldom run are left to the host.
        """
        workunit, result = self.write(folder), folder / "cases.npz"
        if against_cpu:
            lockstep("run", workunit, "-o", result, "--force", "--quiet", *CPU)
        want = load_outputs(result) if against_cpu else self.evaluated
        assert want
        report = []
        for options in ways:
            result.unlink(missing_ok=True)
            command = ["run", str(workunit), "-o", str(result), "--force", "--quiet", *device,
                       *options]
            done = lockstep(*command, code=None,
                            env={"LOCKSTEP_COMPILE_ALL": "0" if UNFUSED[0] in options else "1"})
            faults = [f"exit {done.returncode}: {done.stderr}"] if done.returncode else \
                differences(load_outputs(result), want)
            if faults:
                report += [f"lockstep {' '.join(command)}", *summary(faults, len(want))]
        result.unlink(missing_ok=True)
        if report:
            pytest.fail("\n".join(report), pytrace=False)


def summary(faults, output_count):
    lines = [f"  {fault}" for fault in faults[:MOST_REPORTED]]
    if len(faults) > MOST_REPORTED:
        others = " ".join(fault.split()[0] for fault in faults[MOST_REPORTED:][:80])
        lines.append(f"  in all {len(faults)} of {output_count} outputs; next: {others}")
    return lines


def noise(type, rows, cols):
    """Floats whose sums depend on their order, or integers of the whole range, which wrap."""
    generator, dtype = np.random.default_rng([rows, cols]), TYPES[type]
    if type[0] == "f":
        return generator.standard_normal((rows, cols)).astype(dtype)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, (rows, cols), dtype, endpoint=True)


def drawn_noise(type, rows, cols):
    """The same kind of values as an expression, for matrices too large to pass through files."""
    if type[0] == "f":
        return f"(uniform({rows}, {cols}, {type}) - 0.5)"
    words = f"randint({rows}, {cols}, -2147483648, 2147483648, {type})"
    return words if type == "i32" else f"({words} * 6364136223846793005)"
