"""Editing a project's XML files as text, so that the operator's comments and layout stay."""
import re
from pathlib import Path
from typing import Optional
from xml.etree import ElementTree

from .system import Refusal, rewrite_file, write_file


def find(text: str, pattern: str) -> list["re.Match[str]"]:
    """The matches outside comments."""
    return [match for match in re.finditer(f"<!--.*?-->|{pattern}", text, re.S)
            if not match[0].startswith("<!--")]


def find_elements(text: str, tag: str) -> list["re.Match[str]"]:
    return find(text, rf"<{tag}\s*>.*?</{tag}\s*>|<{tag}\s*/>")


def elements(text: str, tag: str) -> list[str]:
    return [match[0] for match in find_elements(text, tag)]


def field(element: str, path: str) -> str:
    return (ElementTree.fromstring(element).findtext(path) or "").strip()


class XmlFile:
    def __init__(self, path: Path, if_absent: Optional[str] = None):
        self.path = path
        absent = if_absent is not None and not path.exists()
        # Latin-1 carries any bytes through unchanged.
        self.text = self.saved = str(if_absent) if absent else path.read_bytes().decode("latin-1")
        try:
            self.root()
        except ElementTree.ParseError as error:
            raise Refusal(f"{path} is not well-formed XML: {error}") from error

    def root(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.text.encode("latin-1"))

    def values(self, path: str) -> list[str]:
        return [(element.text or "").strip() for element in self.root().iterfind(path)]

    def append(self, parent: str, element: str) -> None:
        """Makes `element` the last child of `parent`."""
        ends = find(self.text, rf"</{parent}\s*>|<{parent}\s*/>")
        if not ends:
            raise Refusal(f"{self.path} has no <{parent}>")
        end = ends[-1]
        before = self.text[:end.start()].rstrip(" \t")
        indent = self.text[len(before):end.start()]
        opening = f"{indent}<{parent}>\n" if end[0].endswith("/>") else ""
        lines = f"    {element}".replace("\n", f"\n{indent}")
        self.text = f"{before}{opening}{indent}{lines}\n{indent}</{parent}>{self.text[end.end():]}"

    def remove(self, element: str) -> None:
        self.text = re.sub(rf"[ \t]*{re.escape(element)}\n?", "", self.text)

    def set(self, parent: str, tag: str, value: str) -> None:
        """For a tag that has no meaning outside `parent`."""
        element = f"<{tag}>{value}</{tag}>"
        present = find_elements(self.text, tag)
        for match in reversed(present):
            self.text = self.text[:match.start()] + element + self.text[match.end():]
        if not present:
            self.append(parent, element)

    def changed(self) -> bool:
        return self.text != self.saved

    def save(self) -> None:
        if not self.path.exists():
            write_file(self.path, self.text.encode("latin-1"))
        elif self.changed():
            rewrite_file(self.path, self.text.encode("latin-1"))
        self.saved = self.text
