"""The manual's tables state each option and its default. --help and the man pages must agree."""
import functools
import re

import pytest

from support import BUILD, ROOT, call, lockstep, write_workunit

PAGES = {"lockstep": "commands.md", "lockstep-validator": "commands.md",
         "lockstep-server": "operators.md"}
OPTION = r"--[a-z][a-z-]*"
NUMBERS = r"\d+(?:\.\d+)?"


def page_text(program):
    return (ROOT / "docs" / PAGES[program]).read_text()


def man_text(program):
    return re.sub(r'\\f.|[\\"]', "", (ROOT / f"docs/man/{program}.1").read_text())


@functools.cache
def help_texts(program):
    """For each command, what --help says of each of its options."""
    commands = re.findall(r"^ {2,4}([a-z][a-z-]+)  ", call(BUILD / program, "--help").stdout, re.M)
    return {command: dict(re.findall(rf"^ +(?:-., +)?({OPTION})(.*(?:\n {{12}}.*)*)",
                                     call(BUILD / program, command, "--help").stdout, re.M))
            for command in commands}


def stated_defaults(text):
    """(section, option, default) for each row of the tables that have such a column."""
    for section, body in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", text, re.M):
        for table in re.findall(r"^\| option \| default \|.*\n(?:\|.*\n)+", body, re.M):
            for names, defaults in re.findall(r"^\| (`.*?) \| ?(.*?) \|", table, re.M):
                options = re.findall(OPTION, names)
                values = defaults.split(", ") if len(options) > 1 else [defaults]
                yield from ((section, *pair) for pair in zip(options, values))


def default_of(program, command, option):
    rows = {section: value for section, name, value in stated_defaults(page_text(program))
            if name == option}
    return rows.get(command, next(iter(rows.values()), ""))


def numbers_of_default(text):
    said = re.search(rf"\(default:?\s+({NUMBERS}(?:,{NUMBERS})*)", text)
    return said and re.findall(NUMBERS, said[1])


@pytest.mark.parametrize("program", PAGES)
def test_the_manuals_name_every_command_and_option(program):
    texts = help_texts(program)
    words = {*texts, *(option for options in texts.values() for option in options)} - {"--help"}
    assert len(words) > 8
    for text in man_text(program), page_text(program):
        assert words - set(re.findall(r"[a-z-]+", text)) == set()


def test_no_manual_names_an_option_that_is_gone():
    known = {"--version", *(option for program in PAGES for options in help_texts(program).values()
                            for option in options)}
    for program in PAGES:
        rows = "".join(re.findall(r"^\| `-[^|]*", page_text(program), re.M))
        assert set(re.findall(OPTION, man_text(program) + rows)) - known == set()


@pytest.mark.parametrize("program", ["lockstep", "lockstep-server"])
def test_defaults_agree(program):
    said = [(command, option, text) for command, options in help_texts(program).items()
            for option, text in options.items()]
    said += [("run", *pair) for pair in re.findall(
        rf"^\.B[IR]? ({OPTION})(.*\n(?:[^.].*\n)*)", man_text(program), re.M)]
    said = [(command, option, numbers_of_default(text)) for command, option, text in said
            if numbers_of_default(text)]
    assert len(said) > 3
    for command, option, numbers in said:
        assert numbers == re.findall(NUMBERS, default_of(program, command, option)), option


def test_a_task_runs_with_the_stated_defaults(tmp_path):
    write_workunit(tmp_path, "output x = 1", "workunit")
    lockstep("--backend", "cpu", cwd=tmp_path)
    sync, kernel, queue = (default_of("lockstep", "run", option).strip("`")
                           for option in ["--sync", "--kernel-ms", "--queue-ms"])
    assert (f"sync mode {sync} (default), kernels of {kernel} ms, queue of {queue} ms"
            in (tmp_path / "stderr.txt").read_text())


def test_no_other_page_has_a_table_of_defaults():
    assert {page.name for page in ROOT.glob("docs/*.md")
            if "| option | default |" in page.read_text()} == set(PAGES.values())
