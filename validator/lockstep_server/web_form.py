"""Adds Lockstep's fields to the project's page of preferences."""
import re

from . import templates
from .project import Project
from .system import rewrite_file, write_file

FUNCTIONS = re.compile(rb"\bfunction\s+project_specific_prefs_(edit|parse_form|show|parse)\b")
INCLUDE = b'require_once(__DIR__."/lockstep_prefs.inc");'


def add_preferences(project: Project) -> None:
    """The project's own four functions get other names, and ours call them."""
    path = project.root / "html/project/project_specific_prefs.inc"
    text = path.read_bytes() if path.exists() else b""
    renamed, count = FUNCTIONS.subn(rb"function own_prefs_\1", text)
    if INCLUDE not in text and (count != 4 or b"<?php" not in text):
        print(f"Volunteers get no form for Lockstep's preferences: {path} is not BOINC's own.")
        return
    write_file(path.with_name("lockstep_prefs.inc"), templates.read("lockstep_prefs.inc").encode())
    if INCLUDE not in text:
        rewrite_file(path, renamed.replace(b"<?php", b"<?php\n" + INCLUDE, 1))
