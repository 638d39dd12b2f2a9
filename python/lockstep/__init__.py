"""Matrix workunits with the same bits on CUDA, OpenCL and the CPU.

Each call starts the `lockstep` program, so a driver that hangs or crashes cannot take Python with
it.
"""
from .commands import Finding, check, debug, devices, merge, run, split
from .errors import DeviceError, Error, Notice, WorkunitError
from .magic import load_ipython_extension
from .progress import running_shell
from .result import Estimate, Result, load

__all__ = ["DeviceError", "Error", "Estimate", "Finding", "Notice", "Result", "WorkunitError",
           "check", "debug", "devices", "load", "load_ipython_extension", "merge", "run", "split"]

if running_shell():
    load_ipython_extension(running_shell())
