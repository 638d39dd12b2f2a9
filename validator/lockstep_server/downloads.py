"""The project's download folder, where hosts fetch the parts and their inputs."""
import hashlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from .project import Project
from .system import fingerprint


def shared_name(path: Path) -> str:
    """For an input of all parts, which other jobs may have too."""
    return f"lockstep_input_{fingerprint(path)}"


class Downloads:
    def __init__(self, project: Project):
        self.project = project
        self.folder = project.root / (project.setting("download_dir") or "download")
        self.fanout = int(project.setting("uldl_dir_fanout") or 0)

    def path(self, name: str) -> str:
        """By BOINC's rule."""
        if not self.fanout:
            return f"{self.folder}/{name}"
        number = int(hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()[1:8], 16)
        return f"{self.folder}/{number % self.fanout:x}/{name}"

    def remove(self, name: str) -> None:
        for ending in ".md5", "":
            Path(self.path(name) + ending).unlink(missing_ok=True)

    def stage(self, files: dict[str, Path]) -> None:
        """Puts each file there under its key. Moved within the folder, it appears whole."""
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            disk = os.stat(scratch).st_dev
            for name, source in files.items():
                # The hash is written last. A file without one may be cut short, and would block
                # its name for ever.
                if os.path.exists(self.path(name)) and not os.path.exists(f"{self.path(name)}.md5"):
                    self.remove(name)
                # The web server must be able to read what is staged.
                status = source.stat()
                if status.st_dev == disk and status.st_mode & stat.S_IROTH:
                    os.link(source, f"{scratch}/{name}")
                else:
                    shutil.copyfile(source, f"{scratch}/{name}")
            self.project.tool("stage_file_native", scratch)
