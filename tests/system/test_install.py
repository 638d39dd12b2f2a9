"""`make install`, `uninstall` and `release`, and the manuals' cover of the options."""
import re
import tarfile

import pytest

from support import BUILD, CPU, LOCKSTEP, ROOT, VALIDATOR, call


def make(*words):
    return call("make", "-C", ROOT, "--old-file=all", *words, env={"MAKEFLAGS": ""})


def test_install_and_uninstall(tmp_path):
    place = [f"BUILD={BUILD}", f"DESTDIR={tmp_path}/staged root", "PREFIX=/opt/ls"]
    prefix = tmp_path / "staged root/opt/ls"
    make("install", *place)
    for name in ["lockstep", "lockstep-validator"]:
        assert call(prefix / "bin" / name, "--version").stdout.startswith(name)
        assert (prefix / f"share/man/man1/{name}.1").exists()
    example = prefix / "share/lockstep/examples/triangles.wu"
    call(prefix / "bin/lockstep", "run", example, *CPU, cwd=tmp_path)
    assert (tmp_path / "triangles.npz").exists()

    own = example.with_name("mine.wu")
    own.touch()
    make("uninstall", *place)
    assert [path for path in prefix.rglob("*") if path.is_file()] == [own]
    assert not (prefix / "share/doc/lockstep").exists()


def test_the_release_holds_every_tracked_file(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    tracked = call("git", "-c", "safe.directory=*", "-C", ROOT, "ls-files").stdout.splitlines()
    make("release", f"BUILD={tmp_path}")
    version = call(LOCKSTEP, "--version").stdout.split()[1]
    with tarfile.open(tmp_path / f"lockstep-{version}.tar.gz") as archive:
        released = set(archive.getnames())
    assert [name for name in tracked
            if (ROOT / name).exists() and f"lockstep-{version}/{name}" not in released] == []


@pytest.mark.parametrize("program", [LOCKSTEP, VALIDATOR], ids=lambda path: path.name)
def test_the_manuals_name_every_command_and_option(program):
    commands = re.findall(r"^  ([a-z-]+)  ", call(program, "--help").stdout, re.MULTILINE)
    options = {option for command in commands for option in re.findall(
        r"^  .{3} (--[a-z-]+)", call(program, command, "--help").stdout, re.MULTILINE)}
    assert "check" in commands and "--json" in options
    for page in [f"docs/man/{program.name}.1", "docs/commands.md"]:
        words = set(re.findall(r"[a-z-]+", re.sub(r"\\f.|\\", "", (ROOT / page).read_text())))
        assert {*commands, *options} - words == set(), page
