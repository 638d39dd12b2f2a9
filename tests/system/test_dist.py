"""The folder of `make dist`."""
import os
import re
import shutil
import xml.etree.ElementTree as xml

import pytest

from boinc_slot import DIST, checked_manifest
from support import call, lockstep

SYSTEM_RUNTIMES = {"libc", "libm", "libstdc++", "libgcc_s"}


@pytest.mark.skipif("LOCKSTEP_SANITIZER" in os.environ, reason="a sanitizer adds its own library")
def test_a_copy_needs_only_the_c_and_cpp_runtimes(tmp_path):
    copy = shutil.copytree(DIST, tmp_path / "copy")
    loaded = call(copy / "lockstep", env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    from_elsewhere = {name for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", loaded)
                      if not path.startswith(str(copy))}
    assert "libc" in from_elsewhere and from_elsewhere <= SYSTEM_RUNTIMES


def test_every_library_has_its_notice():
    notices = (DIST / "LICENSES.txt").read_text()
    for words in ("University of California", "Niels Möller", "Petri Lehtinen", "Mark Adler",
                  "Gilles Vollant", "GNU LESSER GENERAL PUBLIC LICENSE", "GNU GENERAL PUBLIC"):
        assert words in notices


def test_the_client_files_are_xml_and_name_what_is_shipped():
    assert xml.parse(DIST / "app_config.xml").findtext("app/name") == "lockstep"
    info = xml.parse(DIST / "app_info.xml")
    declared = {name.text for name in info.findall("file_info/name")}
    assert declared == {name.text for name in info.findall("app_version/file_ref/file_name")}
    assert declared <= {path.name for path in DIST.iterdir()}
    assert {version.text for version in info.findall("app_version/api_version")} == {
        (DIST / "api_version").read_text().strip()}


def test_a_build_with_cuda_says_what_it_reaches():
    if not (DIST / "backend_cuda").exists():
        pytest.skip("this build has no CUDA kernels")
    manifest = checked_manifest()
    assert (manifest["least_compute_capability"], manifest["least_cuda"]) in [
        ("6.1", "12.0"), ("7.5", "13.0")]


def test_the_manifest_says_what_the_program_needs():
    manifest = checked_manifest()
    assert f" {manifest['version']} " in lockstep("--version").stdout
    assert manifest["program"] == "lockstep" and manifest["platform"].endswith("-linux-gnu")
    assert {"cpu", "opencl"} <= set(manifest["backends"])
    assert ("cuda" in manifest["backends"]) == bool(manifest["least_cuda"])
    named = call("objdump", "-p", DIST / "lockstep", *DIST.glob("lib*")).stdout
    assert manifest["least_glibc"] == f"2.{max(map(int, re.findall(r'GLIBC_2.([0-9]+)', named)))}"
