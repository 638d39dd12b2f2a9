"""The entry point. BOINC calls the hooks for every result, so they load nothing else."""
import os
import sys
from pathlib import Path

from .system import Failure


def main() -> None:
    os.umask(0o002)  # as BOINC's daemons have it: the web server must read what is staged
    words = sys.argv[1:]
    try:
        # hook PROJECT HOOK ARGUMENTS: the arguments are BOINC's, and only look like options.
        if len(words) >= 3 and words[0] == "hook":
            from . import hooks
            sys.exit(hooks.main(Path(words[1]), words[2], words[3:]))
        from .command_line import run_command
        run_command(words)
    except (Failure, OSError) as error:
        print(f"lockstep-server: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, Failure) else 1)
    except KeyboardInterrupt:
        print("lockstep-server: interrupted; the same command goes on from here", file=sys.stderr)
        sys.exit(130)
