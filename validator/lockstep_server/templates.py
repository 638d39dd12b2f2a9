"""Filling in the files of config/server, which the build packs beside this module."""
import functools
import html
import re
from importlib import resources
from string import Template
from typing import Mapping, Sequence

Values = Mapping[str, object]

REPEATED = re.compile(r"^ *<!-- each (\w+) -->\n(.*?)^ *<!-- end -->\n", re.M | re.S)
COMMENT = re.compile(r"^ *<!--.*?-->\n", re.M | re.S)


@functools.lru_cache
def read(name: str) -> str:
    return resources.files(__package__).joinpath("config").joinpath(name).read_text("utf-8")


def fill(text: str, values: Values) -> str:
    # Comments go, as BOINC reads some of these files by searching for strings.
    return Template(COMMENT.sub("", text)).substitute(
        {key: html.escape(str(value), quote=False) for key, value in values.items()})


def render(name: str, values: Values, **lists: Sequence[Values]) -> str:
    """Replaces every ${key}. Lines between `each LIST` and `end` come once for each item."""
    text = read(name)
    pieces, done = [], 0
    for match in REPEATED.finditer(text):
        pieces.append(fill(text[done:match.start()], values))
        pieces += [fill(match[2], item) for item in lists[match[1]]]
        done = match.end()
    return "".join(pieces) + fill(text[done:], values)
