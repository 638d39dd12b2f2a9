"""The `lockstep` command of an installed package."""
import os
import signal
import subprocess
import sys

from .process import program_path


def main() -> None:
    words = [program_path(), *sys.argv[1:]]
    if sys.platform != "win32":
        os.execv(words[0], words)
    # Windows cannot replace a process. Ctrl-C reaches the program too, which saves its work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(subprocess.call(words))


if __name__ == "__main__":
    main()
