"""A progress bar for a notebook or a terminal. Elsewhere, as in a log file, it shows nothing."""
from __future__ import annotations

import html
import shutil
import sys
from typing import Any


def running_shell() -> Any:
    """IPython's shell, if it runs this code. Importing IPython to ask would be slow."""
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


class Bar:
    def show(self, fraction: float, time_left: str) -> None:
        """Draws the bar in place of the last."""

    def clear(self) -> None:
        """Makes way for other text."""


class TerminalBar(Bar):
    def __init__(self) -> None:
        self.length = 0

    def show(self, fraction: float, time_left: str) -> None:
        filled = "#" * int(40 * fraction)
        line = f"{100 * fraction:5.1f}% [{filled:.<40}] {time_left}"
        # A line that wraps cannot be redrawn.
        self.write(line[:shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self.length:
            self.write("")

    def write(self, line: str) -> None:
        print(f"\r{line:{self.length or 1}}", end="\r", file=sys.stderr, flush=True)
        self.length = len(line)


class NotebookBar(Bar):
    def __init__(self) -> None:
        self.handle: Any = None

    def show(self, fraction: float, time_left: str) -> None:
        text = f"{100 * fraction:.1f}% {time_left}"
        content = {"text/html": f'<progress value="{fraction}"></progress> {html.escape(text)}',
                   "text/plain": text}
        if self.handle:
            self.handle.update(content, raw=True)
        else:
            self.handle = sys.modules["IPython"].display.display(content, raw=True, display_id=True)

    def clear(self) -> None:
        if self.handle:
            self.handle.update({"text/plain": ""}, raw=True)


def new_bar() -> Bar:
    if hasattr(running_shell(), "kernel"):
        return NotebookBar()
    return TerminalBar() if sys.stderr and sys.stderr.isatty() else Bar()
