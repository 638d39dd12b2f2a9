"""No command destroys a file unasked, or loses its work to the shell that runs it."""
import contextlib
import fcntl
import gzip
import json
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest

from boinc_slot import Episode, Standalone, run_standalone
from running import heed_ctrl_c, launched, wait_for_file, wait_for_work
from support import CPU, LOCKSTEP, ROOT, call, contents, lockstep, write_workunit
from test_faults import each_fault, preloading

JOB = """param n = 2
A = load("data.csv")
trials 4
  output x = A * n + uniform(1, 2)
end"""
ENDLESS = """param n = 8
X = uniform(n, n)
repeat 1000000000000
  X = X @ X / n
end
output x = sum(X)"""
BENCH = ["sync-bench", *CPU, "--seconds=0.01", "--repeats=1", "--sync=blocking", "--queue-ms=5"]
CHECKPOINT = (ROOT / "tests/stored/format1/late.ckpt").read_bytes()
FOREIGN = b"the weights of another program's model, which took a month to train"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    (folder / "data.csv").write_text("1,2\n")
    shutil.copy(write_workunit(folder, JOB), folder / "workunit")
    write_workunit(folder, JOB.replace("trials 4", "trials 4 from 4"), "later.wu")
    write_workunit(folder, ENDLESS, "endless.wu")
    for words in (["job.wu", "-o", "same.npz"], ["job.wu", "-o", "other.npz", "--set=n=3"],
                  ["later.wu"]):
        lockstep("run", *words, *CPU, cwd=folder)
    lockstep("split", "job.wu", "-o", "parts", "--parts=2", cwd=folder)
    for part in folder.glob("parts/*.wu"):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *CPU)
    (folder / "found.json").write_text(lockstep(*BENCH, "job.wu", "--json", cwd=folder).stdout)
    np.savez(folder / "numpy.npz", x=np.arange(4))
    return folder


@pytest.fixture
def home(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "home"))
    return tmp_path / "home"


def digest_of(result):
    return json.loads(lockstep("show", result, "--json").stdout)["digest"]


def existing_files(home):
    same = (home / "same.npz").read_bytes()
    return {"nothing": None, "empty": b"", "same result": same,
            "other job": (home / "other.npz").read_bytes(),
            "other trials": (home / "later.npz").read_bytes(),
            "gzipped other job": gzip.compress((home / "other.npz").read_bytes()),
            "cut result": same[:-20], "checkpoint": CHECKPOINT, "text": b"5,6\n",
            "NumPy's archive": (home / "numpy.npz").read_bytes()}


def command(*words):
    def run(*options):
        done = lockstep(*words, *options, code=None)
        return done.returncode, done.stderr
    return run


def task(*options):
    with Standalone(Path.cwd(), *CPU, "-o", "out/data.npy", *options) as process:
        process.wait_until(lambda: "called boinc_finish(" in process.stderr())
        return int(process.stderr().split("boinc_finish(")[1][0]), process.stderr()


# Each writes out/data.npy, as split does.
WRITERS = {
    "run": command("run", "job.wu", "-o", "out/data.npy", *CPU),
    "merge": command("merge", "parts", "-o", "out/data.npy"),
    "task": task,
    "show": command("show", "same.npz", "--csv", "x", "-o", "out/data.npy"),
    "sync-bench --csv": command("sync-bench", "--from", "found.json", "--csv", "out/data.npy"),
    "sync-bench --svg": command("sync-bench", "--from", "found.json", "--svg", "out/data.npy"),
    "split": command("split", "job.wu", "-o", "out", "--parts=1"),
}


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_command_against_every_kind_of_existing_file(home, writer, force):
    out, target = home / "out", home / "out/data.npy"
    writes_result = writer in ("run", "merge", "task")
    for kind, old in existing_files(home).items():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        if old is not None:
            target.write_bytes(old)
            target.chmod(0o640)
        code, log = WRITERS[writer]("--quiet", *force)
        if old is None:
            fresh = contents(out)
        if force or not old or (writes_result and kind == "same result"):
            assert (code, contents(out)) == (0, fresh), kind
        elif writes_result and "other" in kind:
            kept, = set(out.iterdir()) - {target}
            assert kept.name == f"data.{digest_of(kept)[:8]}.npy" and kept.name in log, kind
            assert (code, contents(out)) == (0, {**fresh, kept.name: old}), kind
        else:
            assert (code, contents(out)) == (2, {"data.npy": old}), kind
            assert "--force" in log, kind
        assert old is None or stat.S_IMODE(target.stat().st_mode) == 0o640, kind


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
@pytest.mark.parametrize("words", [
    "run job.wu -o job.wu", "run job.wu -o data.csv", "merge parts -o job.wu",
    "merge parts -o parts/job-1.wu", "merge parts -o parts/job-1.npz",
    "merge parts -o parts/data.npy", "merge parts -o parts/job.split.json",
    "merge parts -o data.csv", "show same.npz --csv x -o data.csv",
    "show same.npz --csv x -o job.wu", "show same.npz --csv x -o same.npz",
    "sync-bench --csv job.wu", "sync-bench job.wu --csv job.wu", "sync-bench job.wu --svg data.csv",
    "sync-bench --from found.json --csv found.json"])
def test_not_even_force_replaces_a_workunit_or_an_input(home, words, force):
    before = contents(home)
    assert "would overwrite this" in lockstep(*words.split(), *force, code=2).stderr
    assert contents(home) == before


@pytest.mark.parametrize("words", [
    "run endless.wu --backend cpu -o numpy.npz", "merge parts -o data.csv",
    "show same.npz --csv x -o data.csv", "sync-bench --seconds 3600 --csv data.csv",
    "sync-bench --seconds 3600 --csv new --svg ./new", "run job.wu -o -", "merge parts -o -",
    "split job.wu --parts 2 -o -", "sync-bench --csv -", "sync-bench --svg -"])
def test_a_refusal_comes_before_any_work(home, words):
    before = contents(home)
    assert lockstep(*words.split(), code=2, timeout=60).stdout == ""
    assert contents(home) == before


def test_force_spares_an_input_in_another_folder_but_not_another_jobs(home):
    (home / "tables").mkdir()
    for name, output in (("ours", "x"), ("theirs", "y")):
        (home / f"tables/{name}.csv").write_text("7,8\n")
        write_workunit(home, f'param file = "tables/{name}.csv"\noutput {output} = load(file)',
                       f"{name}.wu")
    export = ["show", "same.npz", "--csv", "x", "--force", "-o"]
    assert "input of ours.wu" in lockstep(*export, "tables/ours.csv", code=2).stderr
    lockstep(*export, "tables/theirs.csv")
    assert (home / "tables/ours.csv").read_text() == "7,8\n"
    assert (home / "tables/theirs.csv").read_text() == lockstep(*export, "-").stdout


def test_a_dash_sends_a_csv_to_stdout(home):
    words = ["show", "same.npz", "--csv", "x"]
    assert lockstep(*words, "-o", "-").stdout == lockstep(*words).stdout != ""
    assert not (home / "-").exists()


def test_a_sweep_keeps_every_result_and_never_takes_a_name_in_use(home):
    tags = {n: digest_of(name)[:8] for n, name in ((2, "same.npz"), (3, "other.npz"))}
    (home / f"job.{tags[2]}.npz").write_bytes(FOREIGN)
    for n in 2, 3, 2, 2:
        lockstep("run", "job.wu", f"--set=n={n}", *CPU)
    assert {path.name: path.read_bytes() for path in home.glob("job*.npz")} == {
        "job.npz": (home / "same.npz").read_bytes(), f"job.{tags[2]}.npz": FOREIGN,
        f"job.{tags[2]}-2.npz": (home / "same.npz").read_bytes(),
        f"job.{tags[3]}.npz": (home / "other.npz").read_bytes()}


def test_an_old_result_stays_in_place_until_the_new_one_is_whole(home):
    old = (home / "other.npz").read_bytes()
    with launched("endless.wu", "-o", "other.npz", *CPU) as process:
        wait_for_work(process)
        process.terminate()
        process.wait(60)
    assert [path.read_bytes() for path in home.glob("other*.npz")] == [old]


@preloading
@pytest.mark.parametrize("style", ["once", "kill"])
def test_no_fault_loses_the_old_result(home, style):
    old = (home / "other.npz").read_bytes()

    def attempt(env):
        shutil.rmtree(home / "out", ignore_errors=True)
        (home / "out").mkdir()
        (home / "out/r.npz").write_bytes(old)
        return lockstep("merge", "parts", "-o", "out/r.npz", code=None, env=env)

    for done in each_fault(attempt, home / "calls", "file", style):
        assert old in contents(home / "out").values(), done.fault


@contextlib.contextmanager
def held_up(home, *arguments):
    """A run that has claimed its files, and whose first notice waits until the block ends."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen([LOCKSTEP, "run", *arguments, *CPU], stdout=subprocess.DEVNULL,
                          stderr=writer) as process, open(reader, "rb") as log:
        os.close(writer)
        try:
            wait_for_file(process, home / "model.ckpt.part")
            yield
        finally:
            log.read()
    assert process.returncode == 0


def test_a_file_that_appears_during_the_run_is_kept(home):
    with held_up(home, "job.wu", "-o", "model"):
        (home / "model").write_bytes(FOREIGN)
        (home / "model.ckpt.prev").write_bytes(FOREIGN)
    assert (home / "model").read_bytes() == (home / "same.npz").read_bytes()
    assert list(contents(home).values()).count(FOREIGN) == 2


@pytest.mark.parametrize("options", [[], ["--restart", "--force"]], ids=["plain", "forced"])
@pytest.mark.parametrize("ending", [".ckpt", ".ckpt.prev", ".ckpt.part", ".part"])
def test_another_programs_file_under_a_working_name_is_moved_aside(home, ending, options):
    for old in FOREIGN, (home / "numpy.npz").read_bytes():
        (home / f"model{ending}").write_bytes(old)
        log = lockstep("run", "job.wu", "-o", "model", "-q", *CPU, *options).stderr
        kept, = set(home.glob("model*")) - {home / "model"}
        assert kept.read_bytes() == old and kept.name in log
        kept.unlink()


@pytest.mark.parametrize("ending", [".ckpt", ".part"])
def test_a_result_under_a_working_name_is_kept(home, ending):
    shutil.copy("other.npz", f"model{ending}")
    lockstep("run", "job.wu", "-o", "model", "--restart", *CPU)
    assert (home / f"model.kept{ending}").read_bytes() == (home / "other.npz").read_bytes()


@pytest.mark.parametrize("old", [FOREIGN, CHECKPOINT], ids=["foreign", "another job's"])
def test_a_sound_checkpoint_does_not_push_out_a_stranger(home, old):
    for _ in range(2):
        with launched("endless.wu", "-o", "model", *CPU) as process:
            wait_for_work(process)
            process.terminate()
            process.wait(60)
        kept = [path.read_bytes() for path in home.glob("*kept*")]
        (home / "model.ckpt.prev").write_bytes(old)
    assert kept == [old]


@pytest.mark.parametrize("options, code", [(["--device=7"], 3), (["--pin=1023"], 2)])
def test_restart_keeps_the_checkpoint_if_the_job_cannot_start(home, options, code):
    (home / "job.npz.ckpt").write_bytes(CHECKPOINT)
    lockstep("run", "job.wu", "--restart", *CPU, *options, code=code)
    assert (home / "job.npz.ckpt").read_bytes() == CHECKPOINT


def test_a_task_with_no_client_keeps_another_jobs_checkpoint(home):
    (home / "result.ckpt").write_bytes(CHECKPOINT)
    assert "--restart" in run_standalone(home, *CPU, code=2)
    assert (home / "result.ckpt").read_bytes() == CHECKPOINT
    run_standalone(home, *CPU, "--restart")
    assert (home / "result").read_bytes() == (home / "same.npz").read_bytes()


@pytest.mark.parametrize("kind", ["text", "other job", "cut result"])
def test_under_a_client_the_result_is_simply_written(home, kind):
    (home / "result").write_bytes(existing_files(home)[kind])
    (home / "result.ckpt").write_bytes(CHECKPOINT)
    for name in "result.part", "result.ckpt.prev":
        (home / name).write_bytes(bytes(500))
    with Episode(home) as episode:
        episode.wait_until_finished()
    assert {path.name: path.read_bytes() for path in home.glob("result*")} == {
        "result": (home / "same.npz").read_bytes()}


@preloading
def test_the_checkpoints_are_locked_until_they_are_gone(home):
    """Each kill stands for a moment at which the next run might start."""
    def attempt(env):
        for path in home.glob("job.npz*"):
            path.unlink()
        return lockstep("run", "job.wu", *CPU, "--checkpoint-seconds=0", "--queue-ms=0",
                        "--no-fusion", code=None, env=env)

    write_workunit(home, "A = uniform(3, 3)\noutput x = A @ A")
    moments = [{path.name for path in home.glob("job.npz*")}
               for _ in each_fault(attempt, home / "calls", "file", "kill")]
    late = [names for names in moments if {"job.npz", "job.npz.ckpt"} <= names]
    assert late and all("job.npz.ckpt.part" in names for names in late)


def test_a_run_is_turned_away_while_the_checkpoints_are_locked(home):
    with open(home / "job.npz.ckpt.part", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run" in lockstep("run", "job.wu", *CPU, code=1).stderr


def test_a_split_is_turned_away_while_another_is_at_work(home):
    (home / "out").mkdir()
    lock = os.open(home / "out", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "another split" in lockstep("split", "job.wu", "-o", "out", "--parts=2", code=2).stderr
    os.close(lock)
    assert not contents(home / "out")


def test_of_two_splits_into_one_folder_one_wins(home):
    splits = [subprocess.Popen([LOCKSTEP, "split", name, "-o", "out", "--parts=4", "--force", "-q"],
                               stderr=subprocess.DEVNULL) for name in ("job.wu", "later.wu")]
    assert sorted(split.wait(60) for split in splits) == [0, 2]
    assert len({path.name.split("-")[0] for path in home.glob("out/*.wu")}) == 1


def test_what_split_makes_of_a_file_has_its_mode(home):
    (home / "job.wu").chmod(0o640)
    (home / "data.csv").chmod(0o400)
    lockstep("split", "job.wu", "-o", "out", "--parts=1")
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.glob("out/*")} == {
        "job-1.wu": 0o640, "job.split.json": 0o640, "data.npy": 0o400}


@pytest.mark.parametrize("closed, code", [(">&-", 1), ("2>&-", 0), ("<&- >&- 2>&-", 1)])
def test_nothing_is_printed_into_the_result_when_a_stream_is_closed(home, closed, code):
    call("sh", "-c", f'"$0" run job.wu --backend cpu {closed}', LOCKSTEP, code=code)
    assert (home / "job.npz").read_bytes() == (home / "same.npz").read_bytes()


def into_broken_pipe(*words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        return subprocess.run([LOCKSTEP, *words], stdout=pipe, stderr=pipe, timeout=120).returncode


def test_a_reader_that_leaves_costs_no_work(home):
    assert into_broken_pipe("run", "job.wu", *CPU) == 0
    assert (home / "job.npz").read_bytes() == (home / "same.npz").read_bytes()
    assert into_broken_pipe(*BENCH, "job.wu", "--json", "--csv", "rows.csv") == 0
    assert len((home / "rows.csv").read_text().splitlines()) == 2
    assert into_broken_pipe("show", "same.npz") == -signal.SIGPIPE


def test_ctrl_c_saves_and_ends_a_shells_loop(home):
    loop = 'for n in 8 9; do "$0" run endless.wu --backend cpu --set n=$n -o $n.npz; done'
    with subprocess.Popen(["bash", "-c", loop, LOCKSTEP], stderr=subprocess.PIPE, text=True,
                          start_new_session=True, preexec_fn=heed_ctrl_c) as shell:
        try:
            wait_for_work(shell)
            os.killpg(shell.pid, signal.SIGINT)
            assert shell.wait(60) == -signal.SIGINT
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert [path.name for path in home.glob("?.npz*")] == ["8.npz.ckpt"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_that_was_ignored_stays_ignored(home, number):
    """Of two signals that are heeded, the first would give the exit code."""
    with launched("endless.wu", *CPU,
                  preexec_fn=lambda: signal.signal(number, signal.SIG_IGN)) as process:
        wait_for_work(process)
        process.send_signal(number)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
