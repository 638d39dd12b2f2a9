"""What every target must do. LOCKSTEP_TARGET names the one in LOCKSTEP_BUILD."""
import json
import os
import re
import shutil
import xml.etree.ElementTree as xml

import pytest

from boinc_slot import DIST, Episode, chain, checked_manifest
from support import CPU, ROOT, call, lockstep, write_workunit

TARGET = os.environ["LOCKSTEP_TARGET"]
PLATFORMS = {"linux": "x86_64-pc-linux-gnu", "windows": "windows_x86_64",
             "arm64": "aarch64-unknown-linux-gnu"}
STORED = ROOT / "tests" / "stored" / "format1"


def dumped(*options):
    """What objdump says of the program."""
    prefix = {"linux": "", "windows": "x86_64-w64-mingw32-", "arm64": "aarch64-linux-gnu-"}[TARGET]
    return call(f"{prefix}objdump", *options, DIST / checked_manifest()["program"]).stdout


def test_the_manifest_describes_the_dist():
    manifest = checked_manifest()
    assert manifest["platform"] == PLATFORMS[TARGET]
    assert manifest["least_glibc"] == (None if TARGET == "windows" else "2.17")
    assert (manifest["backends"] == ["cpu"]) == (TARGET == "arm64")
    info = xml.parse(DIST / "app_info.xml")
    declared = {name.text for name in info.findall("file_info/name")}
    assert declared == {name.text for name in info.findall("app_version/file_ref/file_name")}
    assert declared == {manifest["program"], *(f"backend_{name}" for name in manifest["backends"])}


def test_the_program_needs_only_the_systems_libraries():
    needed = set(re.findall(r"(?:NEEDED +|DLL Name: )([\w-]+)", dumped("-p")))
    assert needed and needed <= {"KERNEL32", "msvcrt", "bcrypt", "libc", "libm", "libdl",
                                 "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}


def test_the_c_librarys_fma_is_not_linked():
    symbols = dumped("-t")
    assert re.search(r"\bmain$", symbols, re.M) and not re.search(r"\bfma[fl]?(@|$)", symbols, re.M)


def test_the_fastest_variant_is_chosen(tmp_path):
    with open("/proc/cpuinfo") as text:
        flags = set(text.read().split())
    expected = ("neon" if TARGET == "arm64" else
                "avx512" if {"avx512f", "avx512dq", "avx512vl", "avx512bw"} <= flags else
                "avx2" if {"avx2", "fma"} <= flags else "portable")
    assert f"({expected})" in lockstep("run", write_workunit(tmp_path, chain(64, 2)), *CPU,
                                       cwd=tmp_path).stderr


@pytest.mark.parametrize("checkpoint", [None, "early.ckpt", "late.ckpt"])
def test_the_stored_job_gives_the_stored_bytes(tmp_path, checkpoint):
    if checkpoint:
        shutil.copy(STORED / checkpoint, tmp_path / "job.npz.ckpt")
    done = lockstep("run", STORED / "job.wu", "-o", tmp_path / "job.npz", *CPU)
    assert ("resuming" in done.stderr) == bool(checkpoint)
    assert (tmp_path / "job.npz").read_bytes() == (STORED / "job.npz").read_bytes()


def test_parts_merge_to_the_whole_in_a_folder_whose_name_is_not_ascii(tmp_path):
    folder = tmp_path / "Ωμέγα 数据 é"
    folder.mkdir()
    (folder / "данные.csv").write_text("0.1,2.5\n1e-320,4.000000000000000000000001\n")
    workunit = write_workunit(folder, """param scale = 1e-7
        A = load("данные.csv")
        trials 4
          output x = normal(2, 2) @ A * scale
        end""")
    lockstep("run", workunit, "-o", folder / "whole.npz", *CPU)
    lockstep("split", workunit, "--parts", 2, "-o", folder / "new" / "parts")
    for part in (folder / "new" / "parts").glob("*.wu"):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *CPU)
    lockstep("merge", folder / "new" / "parts", "-o", folder / "merged.npz")
    assert (folder / "merged.npz").read_bytes() == (folder / "whole.npz").read_bytes()
    assert json.loads(lockstep("show", folder / "merged.npz", "--json").stdout)


def test_escaped_bytes_in_a_files_name_are_undone(tmp_path):
    write_workunit(tmp_path, chain(16, 3), "workunit")
    (tmp_path / "workunit").rename(tmp_path / "é&.wu")
    (tmp_path / "workunit").write_bytes(b"<soft_link>&#195;&#169;&amp;.wu</soft_link>\r\n")
    with Episode(tmp_path) as episode:
        episode.wait_for_exit()
        assert episode.status()["fraction_done"] == 1
    assert (tmp_path / "boinc_finish_called").read_text() == "0\n"


def test_a_second_process_waits_for_the_slot(tmp_path):
    write_workunit(tmp_path, chain(64, 10 ** 9), "workunit")
    with Episode(tmp_path) as first:
        first.wait_until_computing()
        with Episode(tmp_path) as second:
            second.wait_until(second.is_idle)
            assert "version" not in second.stderr()
            first.process.kill()
            second.wait_until_computing()
