"""The program's failures as exceptions, and its notices as warnings."""
from __future__ import annotations

import re

EXIT_BAD_INPUT = 2
EXIT_NO_DEVICE = 3
EXIT_STOPPED = 128


class Notice(UserWarning):
    """Something that the program did, or passed over, which the user might not expect."""


class Error(Exception):
    """A command has failed. `exit_code` is the program's."""

    def __init__(self, message: str, exit_code: int = EXIT_BAD_INPUT) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class WorkunitError(Error):
    """A mistake in the workunit or an input, at `line` and `column`, which count from 1."""

    line: int
    column: int


class DeviceError(Error):
    """There is no usable device, or too little memory."""


def error_of(exit_code: int, message: str) -> Error:
    """The exception for a command that ended so, with this text on stderr."""
    message = re.sub(r"^lockstep: |\nSee `lockstep .*--help`\.$", "", message.rstrip())
    place = re.match(r".*?:(\d+):(\d+): ", message)
    if exit_code == EXIT_BAD_INPUT and place:
        error = WorkunitError(message)
        error.line, error.column = int(place[1]), int(place[2])
        return error
    if exit_code == EXIT_NO_DEVICE:
        return DeviceError(message, exit_code)
    if exit_code < 0 or EXIT_STOPPED < exit_code < 2 * EXIT_STOPPED:
        message = f"the program was ended by signal {abs(exit_code) % EXIT_STOPPED}\n{message}"
    return Error(message.rstrip() or f"the program ended with code {exit_code}", exit_code)
