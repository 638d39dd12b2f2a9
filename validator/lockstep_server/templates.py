"""Filling in the files of config/server, which the build packs beside this module."""
import html
import re
from importlib import resources
from string import Template
from typing import Mapping, Sequence

Values = Mapping[str, object]

REPEATED = re.compile(r"^ *<!-- each \w+ -->\n(.*?)^ *<!-- end -->\n", re.M | re.S)
COMMENT = re.compile(r"^ *<!--.*?-->\n", re.M | re.S)


def read(name: str) -> str:
    return resources.files(__package__).joinpath("config").joinpath(name).read_text("utf-8")


def fill(text: str, values: Values) -> str:
    # Comments go, as BOINC reads some of these files by searching for strings.
    return Template(COMMENT.sub("", text)).substitute(
        {key: html.escape(str(value), quote=False) for key, value in values.items()})


def render(name: str, values: Values, each: Sequence[Values] = ()) -> str:
    """Replaces every ${key}. Lines between `each` and `end` comments come once for each item."""
    pieces = REPEATED.split(read(name))
    return "".join("".join(fill(piece, item) for item in each) if index % 2 else fill(piece, values)
                   for index, piece in enumerate(pieces))
