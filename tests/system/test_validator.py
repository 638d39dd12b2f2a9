"""`lockstep-validator`: what it accepts, what it refuses and why, and whose fault is whose."""
import functools
import gzip
import json
import math
import os
import pty
import re
import struct
import subprocess
import zipfile
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from formats_support import cap_memory, endless_gzip, rewrite_result
from support import CPU, VALIDATOR, call, lockstep, write_workunit

validator = functools.partial(call, VALIDATOR)

JOB = """param scale = 1.5
seed 3
A = load("a.csv", f32) @ normal(2, 2, f32)
output common = A
trials 40 from 5 as t
  B = A @ normal(2, 3, f32) * scale
  output product = B
  repeat 2 as i
    output place = t * 10 + i
  end
  output nan = sqrt(-1 - abs(sum(B)))
end"""


def compute(folder, body, name, *options):
    job = write_workunit(folder, body, f"{name}.wu")
    lockstep("run", job, "-o", folder / f"{name}.npz", *CPU, *options)
    return job, folder / f"{name}.npz"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "a.csv").write_text("1,2\n3,4\n")
    compute(folder, JOB, "job")
    return folder


def check(folder, result, *options, **more):
    return validator("check", folder / "job.wu", result, *CPU, *options, **more)


def assert_refused(folder, result, reason, *options, **more):
    """Alone, and beside the honest result in either order."""
    assert reason in check(folder, result, *options, code=1, **more).stdout
    for pair in (result, folder / "job.npz"), (folder / "job.npz", result):
        assert validator("compare", *pair, code=1, **more).stdout.startswith("invalid: ")


def changed(folder, tmp_path, change):
    return rewrite_result(folder / "job.npz", tmp_path / "upload", change)


@pytest.mark.parametrize("options, audited", [
    ([], 40), (["--all"], 40), (["--seconds", "0"], 1), (["--trials", "7"], 7),
    (["--trials", "41"], 40), (["--shape-only"], 0)])
def test_an_honest_result_is_valid(folder, options, audited):
    report = json.loads(check(folder, folder / "job.npz", "--json", *options).stdout)
    assert (report["valid"], report["trials"], report["audited"]) == (True, 40, audited)


def test_with_no_option_one_wrong_trial_among_many_is_found(tmp_path):
    _, result = compute(tmp_path, "trials 5000\noutput x = sum(uniform(1, 2))\nend", "job")
    assert json.loads(check(tmp_path, result, "--json").stdout)["audited"] == 5000
    wrong = changed(tmp_path, tmp_path, lambda members: members["x"].put(4321, 1000))
    assert "x[4321] is 1000, but" in check(tmp_path, wrong, code=1).stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    """The result of a short job is passed off as that of a very long one."""
    body = "param n = 1\nX = ones(9, 9)\nrepeat n\nX = X @ X / 9\nend\noutput x = sum(X)"
    job, result = compute(tmp_path, body, "job")
    long = f"--set=n={10 ** 12}"
    facts = json.loads(lockstep("check", job, long, "--json").stdout)
    with zipfile.ZipFile(result) as short, zipfile.ZipFile(tmp_path / "long", "w") as claimed:
        manifest = json.loads(short.read("lockstep.json"))
        manifest.update(digest=facts["digest"], params=facts["params"])
        claimed.writestr("lockstep.json", json.dumps(manifest))
        claimed.writestr("x.npy", short.read("x.npy"))
    screen, terminal = pty.openpty()
    with subprocess.Popen([VALIDATOR, "check", job, tmp_path / "long", long, *CPU],
                          stderr=terminal) as process:
        os.close(terminal)
        try:
            seen = b""
            while not re.search(rb"\r +\d+\.\d% \[[#.]+\]", seen):
                seen += os.read(screen, 4096)
            assert process.poll() is None
        finally:
            process.kill()
    os.close(screen)


def test_every_device_audits_alike(folder, device):
    for extent in "--all", "--trials=9":
        assert "valid: " in validator(
            "check", folder / "job.wu", folder / "job.npz", extent, *device).stdout


@pytest.mark.parametrize("audited", [1, 7, 38])
def test_the_audit_claims_what_it_showed(folder, audited):
    report = json.loads(check(folder, folder / "job.npz", "--json", "--trials", audited).stdout)
    fewest = next(wrong for wrong in range(1, 41)
                  if 20 * math.comb(40 - wrong, audited) <= math.comb(40, audited))
    assert (report["caught_trials"], report["confidence"]) == (fewest, 0.95)
    assert report["chance_of_one"] == audited / 40
    assert f"recomputed {audited} of 40 trials" in report["reason"]
    assert f"({2.5 * fewest:g}%) or more was at least 95%" in report["reason"]


def test_a_large_sample_takes_runs_of_trials_and_misses_none(tmp_path):
    _, result = compute(tmp_path, "trials 5003 from 2\noutput x = sum(uniform(1, 2))\nend", "job")
    report = json.loads(check(tmp_path, result, "--json", "--trials", 2048).stdout)
    runs = round(report["chance_of_one"] * 626)
    assert report["run_length"] == 8 and report["audited"] in (8 * runs, 8 * runs - 5)
    assert f"as {runs} of the 626 runs of 8" in report["reason"]
    wrong_runs = next(wrong for wrong in range(1, 626)
                      if 20 * math.comb(626 - wrong, runs) <= math.comb(626, runs))
    assert report["caught_trials"] == 8 * (wrong_runs - 1) + 1

    everything = json.loads(check(tmp_path, result, "--json", "--seconds", 1000).stdout)
    assert (everything["audited"], everything["run_length"]) == (5003, 16)
    for trial in 0, 4321, 5002:
        wrong = changed(tmp_path, tmp_path, lambda members: members["x"].put(trial, 1000))
        assert f"x[{trial}] is 1000" in check(tmp_path, wrong, "--seconds", 1000, code=1).stdout


def test_shape_only_claims_nothing_of_values(folder, tmp_path):
    zeros = changed(folder, tmp_path, lambda members: members["product"].fill(0))
    assert "no value was recomputed" in check(folder, zeros, "--shape-only").stdout


def test_dates_order_and_compression_do_not_count(folder, tmp_path):
    def reorder(members):
        manifest = json.loads(members.pop("lockstep.json"))
        members["common"] = members.pop("common")
        members["lockstep.json"] = json.dumps(dict(reversed(manifest.items())), indent=4).encode()
    deflated = rewrite_result(folder / "job.npz", tmp_path / "a", reorder, zipfile.ZIP_DEFLATED)
    (tmp_path / "b").write_bytes(gzip.compress((folder / "job.npz").read_bytes()))
    (tmp_path / "c").write_bytes(gzip.compress(deflated.read_bytes()))
    for name in "abc":
        check(folder, tmp_path / name, "--all")
        for other in folder / "job.npz", tmp_path / "b":
            assert "the same" in validator("compare", tmp_path / name, other).stdout


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_as_results_from_4_gib_have_it(folder, tmp_path, monkeypatch, compression):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    result = rewrite_result(folder / "job.npz", tmp_path / "a", lambda members: None, compression)
    assert b"PK\6\6" in result.read_bytes()
    check(folder, result, "--all")


def test_a_zip_written_to_a_pipe_with_a_comment(folder, tmp_path):
    pieces = []
    pipe = SimpleNamespace(write=lambda data: pieces.append(data) or len(data), flush=list)
    with zipfile.ZipFile(folder / "job.npz") as honest, zipfile.ZipFile(pipe, "w") as copy:
        copy.comment = b"repacked"
        for name in honest.namelist():
            copy.writestr(name, honest.read(name), zipfile.ZIP_DEFLATED)
    (tmp_path / "a").write_bytes(b"".join(pieces))
    check(folder, tmp_path / "a", "--all")


@pytest.mark.parametrize("name, index", [
    ("product", (0, 0, 0)), ("product", (39, 1, 2)), ("place", (17, 1)), ("common", (1, 0)),
    ("nan", (3,))])
def test_one_flipped_bit_with_a_mended_checksum(folder, tmp_path, name, index):
    def flip(members):
        members[name].view(f"i{members[name].itemsize}")[index] ^= 1
    result = changed(folder, tmp_path, flip)
    assert_refused(folder, result, f"{name}{list(index)} is ")
    assert f"{name}{list(index)} is " in check(folder, result, "--all", code=1).stdout
    assert f"{name}{list(index)} is " in validator(
        "compare", result, folder / "job.npz", code=1).stdout


def test_one_flipped_bit_in_transit(folder, tmp_path):
    data = bytearray((folder / "job.npz").read_bytes())
    with np.load(folder / "job.npz") as result:
        data[data.index(result["product"].tobytes()) + 100] ^= 4
    (tmp_path / "upload").write_bytes(data)
    assert_refused(folder, tmp_path / "upload", "checksum is wrong", "--shape-only")
    validator("compare", tmp_path / "upload", tmp_path / "upload", code=1)


def test_outputs_outside_trials_are_always_audited(folder, tmp_path):
    result = changed(folder, tmp_path, lambda members: members["common"].fill(0))
    assert "common[0, 0] is 0, but" in check(folder, result, "--seconds", "0", code=1).stdout


def test_one_trial_copied_over_the_rest(folder, tmp_path):
    def copy_first(members):
        for name in "product", "place", "nan":
            members[name][:] = members[name][0]
    assert_refused(folder, changed(folder, tmp_path, copy_first), "but the recomputation has",
                   "--trials", "2")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kept", [3, 700, -22, -1])
def test_a_cut_file(folder, tmp_path, pack, kept):
    (tmp_path / "upload").write_bytes(pack((folder / "job.npz").read_bytes())[:kept])
    assert_refused(folder, tmp_path / "upload", "not an" if (pack, kept) == (bytes, 3) else
                   "cut short", "--shape-only")


@pytest.mark.parametrize("old, new, reason", [
    ("seed 3", "seed 4", "another job"), ("1.5", "2.5", "another job"),
    ("t * 10", "t * 11", "another job"), ("from 5", "from 6", "another range"),
    ("trials 40", "trials 39", "another range")])
def test_the_result_of_other_work(folder, old, new, reason):
    _, result = compute(folder, JOB.replace(old, new), "other")
    assert_refused(folder, result, reason, "--shape-only")


def test_another_range_under_this_range_s_manifest(folder, tmp_path):
    _, other = compute(folder, JOB.replace("from 5", "from 6"), "other")
    with zipfile.ZipFile(folder / "job.npz") as honest:
        manifest = {"lockstep.json": honest.read("lockstep.json")}
    result = rewrite_result(other, tmp_path / "upload", lambda members: members.update(manifest))
    assert_refused(folder, result, "but the recomputation has", "--seconds", "0")


def edit_manifest(members, **entries):
    return json.dumps(json.loads(members["lockstep.json"]) | entries).encode()


@pytest.mark.parametrize("name, make, reason", [
    ("product", lambda m: m["product"].astype("f8"), "`product` has the type f64, but"),
    ("product", lambda m: m["product"].view("i4"), "`product` has the type i32, but"),
    ("product", lambda m: m["product"].astype(">f4"), "wrong type"),
    ("product", lambda m: m["product"].copy("F"), "wrong type"),
    ("product", lambda m: m["product"].astype(object), "not supported"),
    ("product", lambda m: m["product"][1:], "the shape (39, 2, 3), but"),
    ("product", lambda m: m["product"].reshape(40, 3, 2), "the shape (40, 3, 2), but"),
    ("nan", lambda m: m["nan"][:, None], "the shape (40, 1), but"),
    ("place", None, "`place` is missing"),
    ("lockstep.json", None, "lockstep.json is missing"),
    ("more", lambda m: np.zeros(1), "`more` is an extra member"),
    ("notes\x1b.txt", lambda m: b"", "notes?.txt: an extra member"),
    ("lockstep.json", lambda m: b"[", "not a JSON object"),
    ("lockstep.json", lambda m: edit_manifest(m, format=2), "`format` in lockstep.json is 2"),
    ("lockstep.json", lambda m: edit_manifest(m, seed=4), "`seed` in lockstep.json is 4"),
    ("lockstep.json", lambda m: edit_manifest(m, host="a"), "has the entry `host`"),
])
def test_wrong_members(folder, tmp_path, name, make, reason):
    result = changed(folder, tmp_path, lambda members: (
        members.update({name: make(members)}) if make else members.pop(name)))
    assert_refused(folder, result, reason, "--shape-only")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("hidden, reason", [(False, "two arrays"), (True, "directory is damaged")])
def test_a_second_member_of_one_name(folder, tmp_path, hidden, reason):
    """NumPy would read the second, even beyond the directory's count."""
    result = changed(folder, tmp_path, lambda members: None)
    with zipfile.ZipFile(result, "a") as archive:
        archive.writestr("place.npy", archive.read("place.npy"))
    if hidden:
        data = result.read_bytes()
        result.write_bytes(data[:-14] + struct.pack("<HH", 5, 5) + data[-10:])
    assert_refused(folder, result, reason, "--shape-only")


def test_a_gzip_without_end(folder, tmp_path):
    honest = (folder / "job.npz").read_bytes()
    (tmp_path / "endless").write_bytes(endless_gzip(honest, b"\0"))
    (tmp_path / "honest").write_bytes(gzip.compress(honest))
    assert_refused(folder, tmp_path / "endless", "too large", preexec_fn=cap_memory())
    assert "too large" in validator(
        "compare", tmp_path / "endless", tmp_path / "honest", code=1).stdout


@pytest.mark.parametrize("admitted", [True, False])
def test_a_zip_without_end(folder, tmp_path, admitted):
    """A member that inflates to 3 GiB, whether or not the directory admits it."""
    with zipfile.ZipFile(folder / "job.npz") as honest:
        member = honest.read("nan.npy")
    deflater = zlib.compressobj(wbits=-15)
    start, zeros = (deflater.compress(data) + deflater.flush(zlib.Z_FULL_FLUSH)
                    for data in (member, bytes(2**22)))
    result = changed(folder, tmp_path, lambda members: members.pop("nan"))
    with zipfile.ZipFile(result, "a") as archive:
        archive.writestr("nan.npy", start + zeros * 768 + deflater.flush())
        entry = archive.getinfo("nan.npy")
        entry.compress_type, entry.CRC = zipfile.ZIP_DEFLATED, zlib.crc32(member)
        entry.file_size = len(member) + admitted * 3 * 2**30
    assert_refused(folder, result, "too large", preexec_fn=cap_memory())


def test_a_member_that_inflates_past_its_stated_size(folder, tmp_path):
    result = changed(folder, tmp_path, lambda members: members.pop("nan"))
    with zipfile.ZipFile(folder / "job.npz") as honest, zipfile.ZipFile(result, "a") as archive:
        member = honest.read("nan.npy")
        archive.writestr("nan.npy", member + bytes(2**20), zipfile.ZIP_DEFLATED)
        entry = archive.getinfo("nan.npy")
        entry.file_size, entry.CRC = len(member), zlib.crc32(member)
    assert_refused(folder, result, "does not inflate to its stated size", "--shape-only")


def test_a_small_zip_that_inflates_past_the_prediction(folder, tmp_path):
    result = rewrite_result(folder / "job.npz", tmp_path / "upload", lambda members: members.update(
        product=np.zeros((40, 2, 30000), "f4")), zipfile.ZIP_DEFLATED)
    assert result.stat().st_size < 20000
    assert_refused(folder, result, "product.npy: too large")


def test_a_job_without_trials_is_one_trial(tmp_path):
    job, result = compute(tmp_path, "param n = 3\noutput x = f64(n) / 3", "job", "--set=n=4")
    assert "the whole job" in validator("check", job, result, *CPU, "--set=n=4").stdout
    assert "another job" in validator("check", job, result, *CPU, code=1).stdout
    wrong = changed(tmp_path, tmp_path, lambda members: members.update(x=np.float64(8)))
    assert "x is 8, but" in check(tmp_path, wrong, "--set=n=4", "--seconds=0", code=1).stdout


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_differences_are_found_beyond_the_first_piece(tmp_path, compression):
    _, result = compute(tmp_path, "output u = uniform(300, 500)\noutput x = zeros(300, 500)", "job")
    other = rewrite_result(result, tmp_path / "other", lambda members: members["x"].put(-2, -0.0),
                           compression)
    report = json.loads(validator("compare", result, other, "--json", code=1).stdout)
    assert report == {"valid": False, "reason": f"{result}: x[299, 498] is 0, but {other} has -0"}


def test_its_own_faults_are_never_the_sender_s(folder, tmp_path):
    result = folder / "job.npz"
    assert "cannot open" in check(folder, tmp_path / "absent", code=3).stderr
    validator("compare", result, tmp_path / "absent", code=3)
    validator("compare", tmp_path, result, code=3)
    assert "job.wu" in check(tmp_path, result, code=3).stderr
    write_workunit(tmp_path, JOB)
    assert "a.csv" in check(tmp_path, result, "--set=scale=2.0", code=3).stderr
    write_workunit(tmp_path, JOB.replace("a.csv", str(folder / "a.csv")))
    assert "folder" in check(tmp_path, result, code=3).stderr
    assert "no device 99" in check(folder, result, "--device=99", code=3).stderr
    with open("/dev/full", "w") as full:
        assert subprocess.run([VALIDATOR, "compare", result, result], stdout=full).returncode == 3


@pytest.mark.parametrize("options", [
    ["--all", "--shape-only"], ["--seconds", "-1"], ["--seconds", "nan"], ["--trials", "0"],
    ["--set", "absent=1"], ["--fast"], ["third"]])
def test_bad_usage(folder, options):
    assert check(folder, folder / "job.npz", *options, code=2).stderr
