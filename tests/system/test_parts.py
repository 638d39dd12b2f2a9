"""`lockstep split` and `merge`: parts give the uncut job's file, or say what is lost."""
import gzip
import itertools
import json
import re
import shutil

import numpy as np
import pytest

from formats_support import rewrite_result
from support import (CPU, EXAMPLES, ROOT, VALIDATOR, call, contents, lockstep, present_devices,
                     write_workunit)

STORED = ROOT / "tests/stored/format1"
SMALL = {
    "blocks": ["size=8", "grid=3"],
    "ising": ["L=8", "warmup=2", "sweeps=3", "samples=8"],
    "max_t": ["voxels=40", "flips=10"],
    "purification": ["L=4", "rounds=5", "samples=7"],
    "wieferich": ["block=300", "samples=7"],
    "wigner": ["n=20", "samples=9"],
}
JOB = """param n = 2
A = normal(n, n)
output common = A
trials 10 from 3 as t
  output product = A @ uniform(n, n)
  output trial = t
end"""


def split(job, folder, *options):
    return json.loads(lockstep("split", job, "-o", folder, "--json", *options).stdout)


def run_parts(folder, devices=(CPU,)):
    for part, device in zip(sorted(folder.glob("*.wu")), itertools.cycle(devices)):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *device)


def merged(folder):
    lockstep("merge", folder, "-o", folder.parent / "merged.npz")
    return (folder.parent / "merged.npz").read_bytes()


def refusal(folder, *options):
    done = lockstep("merge", folder, "-o", folder.parent / "merged.npz", *options, code=2)
    assert not (folder.parent / "merged.npz").exists()
    return done


def uncut(job, folder, *options):
    lockstep("run", job, "-o", folder / "uncut.npz", *CPU, *options)
    return (folder / "uncut.npz").read_bytes()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    uncut(write_workunit(folder, JOB), folder)
    split(folder / "job.wu", folder / "parts", "--parts", 4)
    run_parts(folder / "parts")
    return folder


@pytest.fixture
def parts(finished, tmp_path):
    """Four parts with their results: trials 3 to 5, 6 to 8, 9 to 10 and 11 to 12."""
    return shutil.copytree(finished, tmp_path / "copy") / "parts"


@pytest.mark.parametrize("name", SMALL)
def test_examples_on_mixed_back_ends(tmp_path, name):
    job, settings = EXAMPLES / f"{name}.wu", [f"--set={setting}" for setting in SMALL[name]]
    whole = uncut(job, tmp_path, *settings)
    for count in 1, 2, 7:
        folder = tmp_path / str(count)
        assert len(split(job, folder, "--parts", count, *settings)["parts"]) == count
        run_parts(folder, present_devices()[::-1])
        assert merged(folder) == whole


@pytest.mark.parametrize("options, counts", [
    (["--parts", 4], [3, 3, 2, 2]), (["--parts", 11], [1] * 10), (["--flops", "1e30"], [10]),
    (["--flops", 1], [1] * 10)])
def test_sizes(tmp_path, options, counts):
    report = split(write_workunit(tmp_path, JOB), tmp_path / "parts", *options)
    assert [(part["first"], part["count"]) for part in report["parts"]] == list(
        zip(itertools.accumulate(counts, initial=3), counts))
    assert [part["file"] for part in report["parts"]] == sorted(
        path.name for path in (tmp_path / "parts").glob("*.wu"))


def test_flops_bound_each_part_with_the_work_before_trials(finished, tmp_path):
    three = json.loads(lockstep("check", finished / "parts/job-1.wu", "--json").stdout)["flops"]
    for flops, count in (three, 4), (three - 1, 5):
        report = split(finished / "job.wu", tmp_path / str(count), "--flops", flops)
        assert len(report["parts"]) == count and report["parts"][0]["flops"] <= flops
        assert isinstance(report["parts"][0]["flops"], int)


def test_parts_stand_alone_under_plain_names(tmp_path):
    names = ["a/x.csv", "b/X.csv", "a/stderr.txt", "b/-my $(data) <é>..csv", f"a/{'n' * 90}.csv"]
    for number, name in enumerate(names):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(f"{number},1\n")
    loads = "".join(f'output x{i} = load("{name}")\n' for i, name in enumerate(names[1:]))
    job = write_workunit(tmp_path / "in", f'param file = "absent.csv"\nparam k = 1.0\n{loads}'
                         "trials 3\noutput y = load(file) * uniform(1, 2) * k\nend", ".a job&.wu")
    settings = ["--set", f"file={names[0]}", "--set", "k=-0.1"]
    whole = uncut(job, tmp_path, *settings)
    assert len(split(job, tmp_path / "parts", "--parts", 2, *settings)["inputs"]) == len(names)
    shutil.rmtree(tmp_path / "in")
    for path in (tmp_path / "parts").iterdir():
        assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", path.name)
        assert ".." not in path.name and path.name != "stderr.txt"
    run_parts(tmp_path / "parts")
    for part in (tmp_path / "parts").glob("*.wu"):
        call(VALIDATOR, "check", part, part.with_suffix(".npz"), *CPU)
    assert merged(tmp_path / "parts") == whole


def test_a_job_typed_on_windows(tmp_path):
    job = tmp_path / "job.wu"
    job.write_bytes(f"\ufefflockstep 1\n{JOB} # no final newline".replace("\n", "\r\n").encode())
    split(job, tmp_path / "parts", "--parts", 2)
    run_parts(tmp_path / "parts")
    assert merged(tmp_path / "parts") == uncut(job, tmp_path)


def test_a_job_without_trials_is_one_part(tmp_path):
    job = write_workunit(tmp_path, "output x = uniform(2, 2)")
    assert "no `trials`" in lockstep("split", job, "-o", tmp_path / "p", "--parts=2", code=2).stderr
    split(job, tmp_path / "p", "--parts=1")
    run_parts(tmp_path / "p")
    assert merged(tmp_path / "p") == uncut(job, tmp_path)


@pytest.mark.parametrize("options", [
    [], ["--parts=0"], ["--parts=1.5"], ["--flops=nan"], ["--parts=2", "--flops=9"]])
def test_bad_usage(finished, tmp_path, options):
    lockstep("split", finished / "job.wu", "-o", tmp_path / "parts", *options, code=2)
    assert not (tmp_path / "parts").exists()


def test_split_overwrites_nothing(parts, tmp_path):
    assert "already holds job-1.wu" in lockstep(
        "split", parts.parent / "job.wu", "-o", parts, "--parts=2", code=2).stderr
    job = write_workunit(tmp_path, 'output x = load("x.csv")')
    (tmp_path / "x.csv").write_text("1\n")
    for count in 1, 2:  # the second time, the same array is there already
        assert split(job, tmp_path / "out", "--parts=1")["inputs"] == ["x.npy"], count
        (tmp_path / "out/job-1.wu").unlink()
    (tmp_path / "x.csv").write_text("2\n")
    assert "in the way" in lockstep(
        "split", job, "-o", tmp_path / "out", "--parts=1", code=2).stderr
    assert np.load(tmp_path / "out/x.npy") == 1


def test_the_record_of_deleted_parts_does_not_count(parts, tmp_path):
    for path in parts.glob("job-*"):
        path.unlink()
    job = write_workunit(tmp_path, "trials 2\noutput x = uniform(1, 1)\nend", "other.wu")
    split(job, parts, "--parts=2")
    run_parts(parts)
    assert merged(parts) == uncut(job, tmp_path)


def test_parts_hold_only_the_statements_and_the_arrays(tmp_path):
    (tmp_path / "table.csv").write_text("secret title\nname,a,b\nsecret,1,2\nsecret too,3,0.1\n")
    (tmp_path / "count.csv").write_text("7\n7\n7\n")
    (tmp_path / "sparse.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n% secret\n300 300 1\n2 2 7\n")
    np.save(tmp_path / "mask.npy", [True, False, True])
    np.save(tmp_path / "row.npy", np.arange(3, dtype=np.uint8))
    job = write_workunit(tmp_path, """# secret
        param note = "a secret # with a mark"
        param file = "./table.csv" # secret
        output a = load(file) + (load(  # secret
            file, f64))
        output b = load(file, f32)
        output c = load("mask.npy", f32) + load("row.npy", f32)
        output d = sum(load("sparse.mtx"))
        trials rows(load("count.csv"))
        end""")
    report = split(job, tmp_path / "parts", "--parts=2")
    assert report["inputs"] == ["table.npy", "table-2.npy", "mask.npy", "row.npy", "sparse.npy.gz"]
    for name, data in contents(tmp_path / "parts").items():
        assert b"secret" not in (gzip.decompress(data) if name.endswith(".gz") else data)
        assert len(data) < 2000
    assert "#" not in (tmp_path / "parts/job-1.wu").read_text()
    mask, row = (np.load(tmp_path / "parts" / name) for name in ("mask.npy", "row.npy"))
    assert (mask.dtype, mask.tolist(), row.tolist()) == (bool, [True, False, True], [0, 1, 2])
    run_parts(tmp_path / "parts")
    assert merged(tmp_path / "parts") == uncut(job, tmp_path)


def test_a_part_drops_the_arguments_along_with_the_table(tmp_path):
    (tmp_path / "t.csv").write_text("id|2023|2024|note\n71|1,5||secret\n72|3|4|secret\nsum|||\n")
    layout = 'header=lines, footer=1, missing=nan, separator="|", decimal=","'
    job = write_workunit(tmp_path, f"""param lines = 1
        output a = load("t.csv", f32, columns=[1, 2], {layout})
        output b = load("t.csv", columns=[2], {layout})""")
    assert split(job, tmp_path / "parts", "--parts=1")["inputs"] == ["t.npy", "t-2.npy"]
    assert re.findall("load.*", (tmp_path / "parts/job-1.wu").read_text()) == [
        'load("t.npy", f32)', 'load("t-2.npy")']
    np.testing.assert_array_equal(np.load(tmp_path / "parts/t.npy"), [[1.5, np.nan], [3, 4]])
    run_parts(tmp_path / "parts")
    assert merged(tmp_path / "parts") == uncut(job, tmp_path)


def test_merge_never_takes_some_of_the_trials_for_the_job(parts):
    for path in parts.glob("job-4.*"):
        path.unlink()
    assert "missing trials 11 to 12" in refusal(parts).stderr
    (parts / "job.split.json").unlink()
    text, path = re.search(r"write (\{.*\}) to (.*)", refusal(parts).stderr).groups()
    (parts / path).write_text("{}")
    assert "expected the job's trials" in refusal(parts).stderr
    (parts / path).write_text(text)
    assert json.loads(lockstep("merge", parts, "-o", parts / "all", "--json").stdout)["count"] == 8


def test_parts_that_can_no_longer_be_read_are_held_to_their_record(tmp_path):
    (tmp_path / "x.csv").write_text("1\n")
    job = write_workunit(tmp_path, 'param k = 1\ntrials 2\noutput x = load("x.csv") * k\nend')
    for k in 1, 2:
        split(job, tmp_path / str(k), "--parts=2", f"--set=k={k}")
        run_parts(tmp_path / str(k))
        (tmp_path / f"{k}/x.npy").unlink()
    for result in tmp_path.glob("1/*.npz"):
        shutil.copy(result, tmp_path / "2")
    assert "the result of another job" in refusal(tmp_path / "2").stderr
    assert merged(tmp_path / "1") == uncut(job, tmp_path)


@pytest.fixture
def stored(tmp_path):
    """As the first release split and ran it. Its workunit and its table are refused today."""
    return shutil.copytree(STORED / "parts", tmp_path / "parts")


def test_a_stored_folder_of_format_1_merges(stored):
    lockstep("check", stored / "job-1.wu", code=2)
    assert merged(stored) == (STORED / "merged.npz").read_bytes()
    assert "this input" in lockstep(
        "merge", stored, "-o", stored / "sales.csv", "--force", code=2).stderr


@pytest.mark.parametrize("spoil, message", [
    (lambda folder: (folder / "job-3.wu").unlink(), "missing trials 6 to 7"),
    (lambda folder: shutil.copy(folder / "job-2.npz", folder / "job-1.npz"), "another range"),
    (lambda folder: shutil.copy(folder / "job-2.npz", folder / "job-3.npz"), "another range"),
    (lambda folder: shutil.copy(STORED / "job.npz", folder / "job-2.npz"), "another job")])
def test_a_stored_folder_is_still_checked(stored, spoil, message):
    spoil(stored)
    assert message in refusal(stored).stderr


def test_gzipped_results_other_files_and_edited_comments(parts):
    result = parts / "job-2.npz"
    result.write_bytes(gzip.compress(result.read_bytes()))
    (parts / "notes.txt").write_text("anything")
    (parts / "job-3.wu").write_text("# a note\n" + (parts / "job-3.wu").read_text())
    for suffix in ".wu", ".npz":
        (parts / f"job-1{suffix}").rename(parts / f"last by name{suffix}")
    assert merged(parts) == (parts.parent / "uncut.npz").read_bytes()


def test_a_part_can_be_cut_again(parts, tmp_path):
    split(parts / "job-2.wu", tmp_path / "finer", "--parts=2")
    run_parts(tmp_path / "finer")
    assert merged(tmp_path / "finer") == (parts / "job-2.npz").read_bytes()
    shutil.copytree(tmp_path / "finer", parts, dirs_exist_ok=True)
    assert "trial 6 is in both job-2-1.wu and job-2.wu" in refusal(parts).stderr
    (parts / "job-2.wu").unlink()
    assert merged(parts) == (parts.parent / "uncut.npz").read_bytes()


def test_merge_lists_what_is_missing(parts):
    for name in "job-1.wu", "job-3.npz", "job-4.wu":
        (parts / name).unlink()
    assert refusal(parts).stderr.splitlines() == [
        "missing trials 3 to 5: no part has them",
        f"missing trials 9 to 10: {parts}/job-3.npz",
        "missing trials 11 to 12: no part has them",
        f"{parts} lacks 7 of 10 trials; nothing was merged"]
    assert json.loads(refusal(parts, "--json").stdout) == {
        "merged": False, "parts": 2, "first": 3, "count": 10, "missing": [
            {"file": None, "first": 3, "count": 3}, {"file": "job-3.npz", "first": 9, "count": 2},
            {"file": None, "first": 11, "count": 2}]}


def test_merge_demands_one_digest(parts):
    (parts / "job-3.wu").write_text((parts / "job-3.wu").read_text().replace("n = 2", "n = 3"))
    assert "job-1.wu and job-3.wu are not parts of one job" in refusal(parts).stderr


def test_merge_demands_each_part_s_own_result(parts):
    shutil.copy(parts / "job-1.npz", parts / "job-2.npz")
    assert "job-2.npz: the result of another range" in refusal(parts).stderr


def test_merge_demands_equal_outputs_outside_trials(parts):
    rewrite_result(parts / "job-4.npz", parts / "job-4.npz",
                   lambda members: members["common"].put(1, 7))
    assert "job-4.npz: common[0, 1] is 7, but" in refusal(parts).stderr


def test_merge_refuses_a_cut_result(parts):
    (parts / "job-4.npz").write_bytes((parts / "job-4.npz").read_bytes()[:-9])
    assert "job-4.npz: cut short" in refusal(parts).stderr


@pytest.mark.parametrize("name", ["job-2.npz", "job-2.wu"])
def test_merge_overwrites_no_part(parts, name):
    before = {path: path.read_bytes() for path in parts.iterdir()}
    lockstep("merge", parts, "-o", parts / name, code=2)
    assert {path: path.read_bytes() for path in parts.iterdir()} == before


def test_merge_needs_parts(tmp_path):
    assert "cannot open the folder" in refusal(tmp_path / "parts").stderr
    (tmp_path / "parts").mkdir()
    assert "holds no parts" in refusal(tmp_path / "parts").stderr
