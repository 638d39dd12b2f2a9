"""`make install`, `uninstall` and `release`."""
import tarfile

import pytest

from support import BUILD, CPU, LOCKSTEP, ROOT, call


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
