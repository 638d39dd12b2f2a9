"""The life of a job on a mock project: `lockstep-server` and the hooks."""
import gzip
import io
import json
import os
import shutil
import signal
import subprocess
import time
import zipfile

import pytest

from mock_boinc_project import MockProject, write_program
from support import CPU, ROOT, lockstep, present_devices, write_workunit

JOB = """seed 5
W = load("weights.csv", f32)
trials 7
  output y = W @ normal(3, 2, f32)
end"""

# The job's name ends as an upload's does, to show that the hooks take it apart rightly.
NAME = "x_1_r5_0"
FIRST, SECOND, THIRD = (f"{NAME}.job-{number}.1" for number in (1, 2, 3))


def split(folder, body=JOB, parts=3):
    folder.mkdir(exist_ok=True)
    (folder / "weights.csv").write_text("1,2,3\n4,5,6\n")
    lockstep("split", write_workunit(folder, body), "-o", folder / NAME, "--parts", parts)
    return folder / NAME


def clone(project, root):
    """The programs are linked, as they are large."""
    def copy(source, target):
        (os.link if os.access(source, os.X_OK) else shutil.copy)(source, target)
    return MockProject(shutil.copytree(project.root, root, copy_function=copy))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    project = MockProject(tmp_path_factory.mktemp("installed") / "project").create()
    project.install("--gpu-gib", "8")
    for version in project.root.glob("apps/*"):
        shutil.rmtree(version)
    for file in project.root.glob("download/*"):
        file.unlink()
    return project


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return split(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def with_job(installed, parts, tmp_path_factory):
    project = clone(installed, tmp_path_factory.mktemp("submitted") / "project")
    project.server("submit", parts)
    return project


@pytest.fixture(scope="module")
def results(with_job, tmp_path_factory):
    """Each part's true result, from the devices here in turn."""
    slots, devices = tmp_path_factory.mktemp("slots"), present_devices()
    return {name: with_job.compute(name, slots / name, devices[index % len(devices)])
            for index, name in enumerate(with_job.workunits())}


@pytest.fixture
def empty(installed, tmp_path):
    return clone(installed, tmp_path / "project")


@pytest.fixture
def project(with_job, tmp_path):
    return clone(with_job, tmp_path / "project")


def job_folder(project):
    return project.root / "lockstep_jobs" / NAME


def staged_inputs(project):
    return [path for path in project.root.glob("download/lockstep_input_*") if not path.suffix]


def falsified(result):
    """A well-formed result of the right part, with one bit of its last value changed."""
    forged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(result)) as source, zipfile.ZipFile(forged, "w") as target:
        for name in source.namelist():
            data = bytearray(source.read(name))
            data[-4] ^= name == "y.npy"
            target.writestr(name, data)
    return forged.getvalue()


def test_submit_validate_assimilate_and_merge_give_the_uncut_file(project, parts, results,
                                                                  tmp_path):
    assert project.workunits() == [FIRST, SECOND, THIRD]
    for number, (name, result) in enumerate(results.items()):
        assert f"{number} of 3 parts done" in project.server("status").stdout
        first, second = project.upload(name, 0, result), project.upload(name, 1, result)
        project.hook("check", first)
        project.hook("check", second)
        project.hook("compare", first, second)
        project.hook("assimilate", number + 1, first)
        assert first.read_bytes() == result  # BOINC needs it for late results
    shutil.rmtree(project.root / "upload")
    lockstep("merge", job_folder(project), "-o", tmp_path / "merged.npz")
    lockstep("run", parts.parent / "job.wu", "-o", tmp_path / "uncut.npz", *CPU)
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "uncut.npz").read_bytes()


def test_limits_and_credit_come_from_check(with_job, parts, results):
    for name, result in results.items():
        facts = json.loads(lockstep("check", "--json", parts / f"{name.split('.')[1]}.wu").stdout)
        limit = {item.tag: int(item.text) for item in with_job.input_template(name).find("workunit")
                 if item.tag != "file_ref"}
        assert limit["rsc_fpops_est"] == facts["work"]
        assert limit["rsc_fpops_bound"] > 1000 * facts["work"] + 60 * 1e14
        assert limit["rsc_memory_bound"] > facts["memory_bytes"]
        assert limit["rsc_disk_bound"] > 3 * facts["checkpoint_bytes"] + len(result)
        assert limit["delay_bound"] == 7 * 86400
        assert limit["min_quorum"] == limit["target_nresults"] == 2
        assert 2 < limit["max_success_results"] < limit["max_total_results"]
        assert 2 < limit["max_error_results"] < limit["max_total_results"]
        (credit, output), = with_job.sql(
            f"select credit, output_template from workunit where name = '{name}'")
        assert credit == max(facts["work"] / 4.32e11, 1e-6)
        assert (with_job.root / output).read_text().startswith("<output_template>")
        size = int(with_job.xml(output).findtext("file_info/max_nbytes"))
        assert size == facts["result_bytes"] >= len(result)


def test_credit_goes_by_the_work_of_a_part_above_the_least(empty, tmp_path):
    job = tmp_path / "large.wu"
    job.write_text("lockstep 1\ntrials 2\noutput y = sum(normal(500, 500))\nend\n")
    report = json.loads(lockstep("split", job, "--parts", 1, "--json", "-o", tmp_path / "p").stdout)
    empty.server("submit", tmp_path / "p")
    (credit,), = empty.sql("select credit from workunit")
    assert credit == report["parts"][0]["work"] / 4.32e11 > 1e-6


def test_a_job_for_gpus_has_a_batch_that_the_cpus_class_refuses(project, parts):
    project.server("submit", parts, "--name", "cards", "--gpu-only")
    project.server("submit", parts, "--name", "later")
    last, = {int(item.text) for item in project.xml("plan_class_spec.xml").iter("max_batch")}
    jobs = {(name.split(".")[0], batch)
            for name, batch in project.sql("select name, batch from workunit")}
    assert jobs == {(NAME, 1), ("cards", last + 1), ("later", 2)}
    assert set(project.sql("select name, id from batch")) == jobs


def test_split_keeps_parts_within_the_work_asked_for(parts, tmp_path):
    job = parts.parent / "job.wu"
    facts = json.loads(lockstep("check", "--json", job).stdout)
    most = facts["work"] - facts["trial_work"] / 2
    report = json.loads(lockstep("split", job, "--work", most, "--json", "-o", tmp_path).stdout)
    assert [part["work"] <= most for part in report["parts"]] == [True, True]


def test_an_input_is_staged_once_for_all_jobs_and_stays(project, parts):
    project.server("submit", parts, "--name", "again")
    staged, = staged_inputs(project)
    assert staged.read_bytes() == (parts / "weights.npy").read_bytes()
    for name in project.workunits():
        kept = project.input_template(name).findall("file_info[sticky][no_delete]/physical_name")
        assert [element.text for element in kept] == [staged.name]


def test_the_jobs_copy_of_a_private_input_keeps_its_mode(empty, parts, tmp_path):
    private = shutil.copytree(parts, tmp_path / NAME)
    (private / "weights.npy").chmod(0o600)
    empty.server("submit", private)
    assert (job_folder(empty) / "weights.npy").stat().st_mode & 0o777 == 0o600
    staged, = staged_inputs(empty)
    assert staged.read_bytes() == (parts / "weights.npy").read_bytes()


def test_a_job_goes_to_the_smallest_tier_that_holds_it(empty, tmp_path):
    for n, type, app in [(100, "f32", "lockstep"), (101, "f64", "lockstep_f64"),
                         (12000, "f64", "lockstep_8g_f64"), (30000, "f64", None)]:
        body = f"A = uniform({n}, {n}, {type})\nB = A @ A\noutput s = sum(B @ A)"
        done = empty.server("submit", split(tmp_path / str(n), body, 1), "--name", n,
                            code=0 if app else 2)
        apps = empty.sql(f"select app from workunit where name like '{n}.%'")
        assert apps == ([(app,)] if app else [])
    assert "install --gpu-gib 32" in done.stderr


def test_a_tier_allows_a_quarter_of_its_card_in_one_buffer(empty, tmp_path):
    for n, app in (10000, "lockstep"), (12000, "lockstep_8g"):
        parts = split(tmp_path / str(n), f"output A = uniform({n}, {n}, f32)", 1)
        assert f"for the app {app}," in empty.server("submit", parts, "--dry-run").stdout


def test_a_dry_run_changes_nothing(empty, parts):
    before = empty.contents()
    assert "3 parts" in empty.server("submit", parts, "--dry-run").stdout
    assert empty.contents() == before


def test_a_submission_that_broke_off_is_finished_by_the_same_command(empty, parts):
    assert SECOND in empty.server("submit", parts, code=1, env={"MOCK_BREAK": SECOND}).stderr
    assert "job-2: it was never submitted" in empty.server("status", NAME).stdout
    assert "Created 1 " in empty.server("submit", parts).stdout
    assert empty.workunits() == [FIRST, SECOND, THIRD]


def test_a_failed_part_is_reported_and_submitted_again(project, parts, results):
    project.hook("assimilate", 1, project.upload(FIRST, 0, results[FIRST]))
    project.sql(f"delete from workunit where name = '{FIRST}'")  # as db_purge does
    project.hook("assimilate", "--error", 6, SECOND, 2, 0)
    report = project.server("status").stdout
    assert "1 of 3 parts done, 1 under way, 1 to submit again" in report
    assert "job-2: too many tasks failed, no two results agreed" in report

    assert "Created 1 " in project.server("submit", parts).stdout
    again = f"{NAME}.job-2.2"
    assert project.workunits() == [SECOND, again, THIRD]
    project.hook("assimilate", 4, project.upload(again, 0, results[SECOND]))
    assert (job_folder(project) / "job-2.npz").read_bytes() == results[SECOND]


def test_a_name_is_never_given_to_different_work(project, parts, tmp_path):
    before = project.contents()
    other = split(tmp_path / "other", JOB.replace("seed 5", "seed 6"))
    assert "other parts" in project.server("submit", other, code=2).stderr
    assert "other options" in project.server("submit", parts, "--audit", code=2).stderr
    assert project.contents() == before
    shutil.rmtree(job_folder(project))
    assert "used before" in project.server("submit", other, code=2).stderr


@pytest.mark.parametrize("name", ["a b", "a;touch x", "$(id)", "a'b", "<a>", "a%", "../a", "a.b",
                                  "é", "a\n", "-a", "", "a" * 41])
def test_a_job_name_that_boinc_would_not_quote_is_refused(with_job, parts, name):
    assert "cannot name a job" in with_job.server("submit", parts, f"--name={name}", code=2).stderr


@pytest.mark.parametrize("part, file", [("a&b.wu", "w.csv"), ("a..b.wu", "w.csv"),
                                        ("a.wu", "<w>.csv"), ("a.wu", "../w.csv"),
                                        ("a.wu", "stderr.txt")])
def test_a_file_name_that_boinc_cannot_carry_is_refused(with_job, tmp_path, part, file):
    folder = tmp_path / "parts"
    folder.mkdir()
    (folder / file).write_text("1,2\n")
    write_workunit(folder, f'output x = load("{file}")', part)
    assert "cannot carry" in with_job.server("submit", folder, code=2).stderr


def test_odd_names_in_the_source_are_made_plain_by_split(empty, tmp_path):
    (tmp_path / "my <data> & $x.csv").write_text("1,2\n")
    source = write_workunit(tmp_path, 'output x = load("my <data> & $x.csv")', "it's a `job`.wu")
    lockstep("split", source, "-o", tmp_path / "a b; c", "--parts", 1)
    empty.server("submit", tmp_path / "a b; c", "--name", "odd")
    name, = empty.workunits()
    empty.hook("check", empty.upload(name, 0, empty.compute(name, tmp_path / "slot")))


def test_what_is_not_one_sound_job_is_refused(empty, parts, tmp_path):
    before = empty.contents()
    assert "no workunits" in empty.server("submit", tmp_path, code=2).stderr
    mixed = shutil.copytree(parts, tmp_path / "mixed")
    write_workunit(mixed, "output x = 1", "stray.wu")
    assert "not parts of one job" in empty.server("submit", mixed, code=2).stderr
    (mixed / "stray.wu").unlink()
    (mixed / "weights.npy").unlink()
    assert "job-1.wu:3:10: weights.npy" in empty.server("submit", mixed, code=2).stderr
    assert empty.contents() == before


def test_submit_refuses_a_project_where_users_can_confirm_themselves(empty, parts):
    config = empty.root / "config.xml"
    config.write_bytes(config.read_bytes().replace(b"per_wu>1", b"per_wu>0"))
    assert "one_result_per_user_per_wu" in empty.server("submit", parts, code=2).stderr


def test_a_quorum_catches_one_false_bit(project, results):
    true = project.upload(FIRST, 0, results[FIRST])
    false = project.upload(FIRST, 1, falsified(results[FIRST]))
    project.hook("check", false)
    project.hook("compare", true, false, code=1)
    project.hook("compare", false, true, code=1)


def test_an_audit_catches_one_false_bit_in_a_single_result(empty, parts, results):
    empty.server("submit", parts, "--audit")
    assert empty.input_template(FIRST).findtext("workunit/min_quorum") == "1"
    assert empty.input_template(FIRST).findtext("workunit/target_nresults") == "1"
    empty.hook("check", empty.upload(FIRST, 0, falsified(results[FIRST])), code=1)
    true = empty.upload(FIRST, 1, results[FIRST])
    assert "valid: recomputed all 3 trials" in empty.hook("check", true)
    assert empty.hook("check", true) == ""  # BOINC asks again in every round; one audit is enough


def test_the_hooks_ask_for_a_sample(empty, parts, results):
    empty.server("submit", parts, "--audit-seconds", 1e-9)
    assert "recomputed 1 of 3 trials" in empty.hook("check", empty.upload(FIRST, 0, results[FIRST]))


def test_the_job_keeps_the_record_of_its_trials(project, tmp_path):
    (job_folder(project) / "job-3.wu").unlink()
    done = lockstep("merge", job_folder(project), "-o", tmp_path / "merged.npz", code=2)
    assert "missing trials 5 to 6: no part has them" in done.stderr


def test_a_job_of_the_first_release_is_gathered_although_it_is_now_refused(empty, tmp_path):
    stored, folder = ROOT / "tests/stored/format1", job_folder(empty)
    shutil.copytree(stored / "parts", folder, ignore=shutil.ignore_patterns("*.npz"))
    (folder / "job.json").write_text('{"format": 1, "audit_seconds": null, "upload_bytes": 70000}')
    results = [path.read_bytes() for path in sorted(stored.glob("parts/*.npz"))]
    empty.hook("check", empty.upload(FIRST, 2, results[1]), code=1)
    empty.hook("check", empty.upload(FIRST, 3, results[0][:-1]), code=1)
    for name, result in zip((FIRST, SECOND, THIRD), results):
        first, second = (empty.upload(name, replica, result) for replica in (0, 1))
        empty.hook("compare", first, second)
        empty.hook("assimilate", 1, first)
    assert "3 of 3 parts done" in empty.server("status").stdout
    lockstep("merge", folder, "-o", tmp_path / "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == (stored / "merged.npz").read_bytes()


def test_the_servers_name_decides_which_part_is_expected(project, results):
    project.hook("check", project.upload(THIRD, 0, results[SECOND]), code=1)


def test_bad_uploads_are_invalid_and_leave_nothing(project, results):
    project.hook("check", project.upload(FIRST, 0, results[FIRST][:-1]), code=1)
    assert "larger" in project.hook("check", project.upload(FIRST, 1, bytes(1 << 22)), code=1)
    absent = project.upload(FIRST, 2, b"")
    absent.unlink()
    assert "never uploaded" in project.hook("check", absent, code=1)
    assert not list(job_folder(project).glob("checked/*/*"))


def test_an_upload_replaced_after_its_check_is_not_what_is_kept(project, results):
    upload = project.upload(FIRST, 0, results[FIRST])
    project.hook("check", upload)
    upload.write_bytes(falsified(results[FIRST]))
    project.hook("assimilate", 1, upload)
    assert (job_folder(project) / "job-1.npz").read_bytes() == results[FIRST]


def test_late_results_are_judged_after_assimilation(project, results):
    canonical, other = (project.upload(FIRST, replica, results[FIRST]) for replica in (0, 1))
    project.hook("compare", canonical, other)
    for _ in range(2):  # offered again if the assimilator stopped before it could take note
        project.hook("assimilate", 1, canonical)
    assert [path.name for path in job_folder(project).glob("checked/*/*")] == [canonical.name]
    for replica, content, code in (2, results[FIRST], 0), (3, falsified(results[FIRST]), 1):
        late = project.upload(FIRST, replica, content)
        project.hook("check", late)
        project.hook("check", canonical)
        project.hook("compare", late, canonical, code=code)


def test_gzipped_uploads_pass_and_merge(empty, parts, results, tmp_path):
    empty.server("submit", parts, "--gzip")
    for (name, output) in empty.sql("select name, output_template from workunit"):
        packed = gzip.compress(results[name], compresslevel=0)
        assert empty.xml(output).findtext("file_info/gzip_when_done") == "1"
        assert int(empty.xml(output).findtext("file_info/max_nbytes")) >= len(packed)
        empty.hook("assimilate", 1, empty.upload(name, 0, packed))
    lockstep("merge", job_folder(empty), "-o", tmp_path / "merged.npz")


def replace_program(name, text):
    def spoil(project):
        (project.root / "bin" / name).unlink()
        write_program(project.root / "bin" / name, text)
    return spoil


@pytest.mark.parametrize("spoil", [
    lambda project: shutil.rmtree(job_folder(project)),
    lambda project: shutil.rmtree(project.root / "upload"),
    lambda project: (job_folder(project) / "weights.npy").unlink(),
    lambda project: (job_folder(project) / "job-1.wu").unlink(),
    lambda project: (job_folder(project) / "job.json").write_text("[]"),
    lambda project: (job_folder(project) / "job.json").write_text('{"format": 2}'),
    lambda project: (job_folder(project) / "checked").touch(),
    lambda project: (project.root / "bin/lockstep-validator").unlink(),
    replace_program("lockstep-validator", "#!/bin/sh\nkill -KILL $$"),
    replace_program("lockstep-validator", "#!/bin/sh\necho cannot start >&2; exit 1"),
])
def test_a_fault_on_the_server_is_never_the_volunteers(project, results, spoil):
    first, second = (project.upload(FIRST, replica, results[FIRST]) for replica in (0, 1))
    spoil(project)
    project.hook("check", first, code=3)
    project.hook("compare", first, second, code=3)


@pytest.mark.parametrize("spoil", [
    lambda project: (project.root / "bin/lockstep-server").unlink(),
    replace_program("lockstep-server", "#!/usr/bin/env python3\nimport a_missing_module"),
])
def test_without_python_honest_replicas_pass_and_no_other_is_blamed(project, results, spoil):
    first, second = (project.upload(FIRST, replica, results[FIRST]) for replica in (0, 1))
    damaged = project.upload(FIRST, 2, results[FIRST][:-1])
    spoil(project)
    project.hook("check", first)
    project.hook("check", second)
    project.hook("compare", first, second)
    project.hook("check", damaged, code=3)
    project.hook("compare", first, damaged, code=3)


def test_a_hook_called_without_its_arguments_blames_nobody(with_job):
    assert "config.xml" in with_job.hook("check", code=3)


def test_the_assimilator_goes_on_past_what_it_cannot_place(project, results):
    project.hook("assimilate", "--error", 16, 7)  # the form of older servers
    project.hook("assimilate", "--error", 2, "gone.job-1.1", 7, 0)
    stray = project.upload("gone.job-1.1", 0, results[FIRST])
    project.hook("assimilate", 7, stray)
    assert (project.root / "lockstep_jobs/_unclaimed" / stray.name).read_bytes() == results[FIRST]


def test_the_assimilator_stops_rather_than_lose_a_result(project, results):
    (job_folder(project) / "job-1.npz").mkdir()
    project.hook("assimilate", 1, project.upload(FIRST, 0, results[FIRST]), code=3)


def test_a_full_disk_is_waited_for(project, results):
    """It is full for two calls of the validator: the shell's, and Python's first."""
    real = project.root / "bin/real"
    (project.root / "bin/lockstep-validator").rename(real)
    write_program(project.root / "bin/lockstep-validator", f"""#!/bin/sh
[ -e {project.root}/room ] && exec {real} "$@"
[ -e {project.root}/tried ] && touch {project.root}/room
touch {project.root}/tried; echo "cannot write: No space left on device"; exit 3""")
    assert "waiting for room" in project.hook("check", project.upload(FIRST, 0, results[FIRST]))


def test_a_fault_on_the_server_is_named_by_status(project, results):
    (job_folder(project) / "weights.npy").rename(project.root / "away")
    project.hook("check", project.upload(FIRST, 0, results[FIRST]), code=3)
    assert "job-1: the server could not judge a result" in project.server("status").stdout
    project.hook("assimilate", "--error", 4, FIRST, 1, 0)
    assert "after a fault on the server" in project.server("status").stdout


def test_a_split_that_was_cut_short_is_refused(empty, parts, tmp_path):
    short = shutil.copytree(parts, tmp_path / "short")
    (short / "job-3.wu").unlink()
    assert "no part with the trials from 5" in empty.server("submit", short, code=2).stderr


@pytest.mark.parametrize("name", ["my_upload", "downloads", "nodelete", NAME.upper()])
def test_a_name_that_boinc_would_mistake_is_refused_before_any_change(project, parts, name):
    before = project.contents()
    assert "--name" in project.server("submit", parts, "--name", name, code=2).stderr
    assert project.contents() == before


def test_a_result_that_apache_would_turn_away_is_refused(empty, tmp_path):
    parts = split(tmp_path / "large", "output A = uniform(17000, 17000, f32)", 1)
    assert "LimitRequestBody" in empty.server("submit", parts, code=2).stderr
    empty.server("submit", parts, "--max-upload-gib", 2)


def test_a_file_that_was_staged_in_part_is_staged_again(project, parts):
    staged, = staged_inputs(project)
    staged.with_suffix(".md5").unlink()
    staged.write_bytes(b"\x93NUM")
    project.server("submit", parts, "--name", "again")
    assert staged.read_bytes() == (parts / "weights.npy").read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can try this")
def test_root_is_refused_in_the_project_of_another_user(empty, parts):
    os.chown(empty.root / "config.xml", 65534, -1)
    assert "sudo -u nobody" in empty.server("submit", parts, code=2).stderr


def started(project, *arguments):
    return subprocess.Popen(["bin/lockstep-server", *arguments], cwd=project.root, text=True,
                            stdout=subprocess.PIPE, env=os.environ | project.environment)


def test_two_submissions_at_once_create_each_part_once(empty, parts):
    both = [started(empty, "submit", parts, "--priority=7", "--user=4") for _ in range(2)]
    said = "".join(process.communicate()[0] for process in both)
    assert "Created 3 " in said and "Created 0 " in said
    assert empty.sql("select id, name, njobs, user_id from batch") == [(1, NAME, 3, 4)]
    assert empty.sql("select batch, priority from workunit") == [(1, 7)] * 3


def test_blocks_and_entries_reach_their_own_parts(empty, tmp_path):
    (tmp_path / "each.csv").write_text("".join(f"{n}.5,7\n" for n in range(10)))
    body = ('W = load("weights.csv")\ntrials 10 by 2\n'
            'output sum y = load_each("each.csv") @ W\nend')
    empty.server("submit", split(tmp_path, body))
    for name in empty.workunits():
        infos = empty.input_template(name).findall("file_info")
        assert [info.findtext("sticky_lifetime") for info in infos] == [None, None, "2592000"]
        accept(empty, name, empty.compute(name, tmp_path / name))
    lockstep("merge", job_folder(empty), "-o", tmp_path / "merged.npz")
    lockstep("run", tmp_path / "job.wu", "-o", tmp_path / "uncut.npz", *CPU)
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "uncut.npz").read_bytes()


def accept(project, name, content):
    """As BOINC does when two users agree. Gives the canonical upload."""
    first, second = (project.upload(name, replica, content) for replica in (0, 1))
    project.hook("check", first)
    project.hook("check", second)
    project.hook("compare", first, second)
    project.sql(f"update workunit set canonical_resultid = 1, assimilate_state = 2 "
                f"where name = '{name}'")
    project.hook("assimilate", 1, first)
    return first


def report(project):
    return json.loads(project.server("status", NAME, "--json").stdout)["jobs"][0]


def troubles(project):
    return {trouble["part"]: trouble["state"] for trouble in report(project)["troubles"]}


def test_who_gave_a_result_is_recorded(project, results):
    project.sql("insert into result (name, workunitid, userid, hostid, app_version_id, "
                "app_version_num, validate_state) values ('t0', 1, 7, 70, 1, 100, 1), "
                "('t1', 1, 8, 80, 1, 100, 2)")
    accept(project, FIRST, results[FIRST])
    _, row = (job_folder(project) / "notes/job-1.hosts").read_text().splitlines()
    assert row.split()[:5] == ["t0", "7", "70", "100", "x86_64-pc-linux-gnu"]


def test_a_spot_check_takes_back_what_two_users_forged(project, results, tmp_path):
    for name, result in results.items():
        forged = accept(project, name, falsified(result) if name == THIRD else result)
    assert report(project)["finished"]
    with started(project, "audit") as daemon:
        deadline = time.monotonic() + 120
        while len([*job_folder(project).glob("notes/*.audited"),
                   *job_folder(project).glob("*.failed")]) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)
        daemon.send_signal(signal.SIGHUP)
        daemon.communicate()
    assert daemon.returncode == 0 and troubles(project) == {"job-3": "failed"}
    assert (report(project)["finished"], report(project)["spot_checked"]) == (False, 2)
    project.hook("assimilate", 3, forged)  # offered again
    lockstep("merge", job_folder(project), "-o", tmp_path / "merged.npz", code=2)
    assert "Created 1 " in project.server("redo", NAME).stdout
    accept(project, f"{NAME}.job-3.2", results[THIRD])
    assert report(project)["finished"]
    assert (job_folder(project) / "rejected/job-3.1.npz").read_bytes() == forged.read_bytes()


@pytest.mark.parametrize("forged", [True, False])
def test_a_late_result_that_disagrees_flags_its_part(project, results, forged):
    both = [results[FIRST], falsified(results[FIRST])]
    canonical = accept(project, FIRST, both[forged])
    project.hook("compare", project.upload(FIRST, 2, both[not forged]), canonical, code=1)
    assert troubles(project) == {"job-1": "flagged"} and report(project)["done"] == 0
    project.server("audit", NAME, "job-1", code=int(forged))
    assert troubles(project) == ({"job-1": "failed"} if forged else {})


def test_a_result_is_kept_if_its_part_now_has_another_digest(project, results):
    accept(project, FIRST, results[FIRST])
    part = job_folder(project) / "job-1.wu"
    part.write_text(part.read_text().replace("seed 5", "seed 6"))
    project.server("audit", NAME, "job-1", code=1)
    assert (job_folder(project) / "job-1.npz").read_bytes() == results[FIRST]


def test_an_accepted_part_can_be_redone(project, results):
    assert "no accepted part named job-1" in project.server("redo", NAME, "job-1", code=2).stderr
    accept(project, FIRST, results[FIRST])
    assert report(project)["seconds_left"] > 0
    project.server("redo", NAME, "job-1")
    assert f"{NAME}.job-1.2" in project.workunits() and report(project)["under_way"] == 3


def test_cancel_spares_other_jobs_and_accepted_parts(project, parts, results):
    project.server("submit", parts, "--name", "other")
    accept(project, SECOND, results[SECOND])
    project.server("redo", NAME, "job-2")
    accept(project, FIRST, results[FIRST])
    assert "Cancelled 2 parts" in project.server("cancel", NAME).stdout
    assert project.sql("select name from workunit where error_mask") == [
        (THIRD,), (f"{NAME}.job-2.2",)]
    assert project.sql("select state from batch") == [(3,), (1,)]
    assert troubles(project) == {"job-2": "failed", "job-3": "failed"}


def test_remove_deletes_nothing_that_is_still_needed(project, parts, results, tmp_path):
    assert "under way" in project.server("remove", NAME, "--force", code=2).stderr
    for name, result in results.items():
        accept(project, name, result)
    project.sql("insert into result (server_state, workunitid) values (4, 1)")
    assert "earn credit" in project.server("remove", NAME, "--force", code=2).stderr
    project.sql("update result set server_state = 5")
    assert "--merged" in project.server("remove", NAME, code=2).stderr
    merged = tmp_path / "merged.npz"
    merged.write_bytes(results[FIRST])
    assert "does not hold" in project.server("remove", NAME, "--merged", merged, code=2).stderr
    lockstep("merge", job_folder(project), "-o", merged, "--force")
    project.server("submit", parts, "--name", "other")
    project.server("remove", NAME, "--merged", merged)
    assert not job_folder(project).exists() and staged_inputs(project)
    project.server("cancel", "other")
    project.server("remove", "other")
    assert not staged_inputs(project) and not list(job_folder(project).parent.iterdir())


def add_hosts_and_unsent_task(project, gpus_by_user):
    """Each user has one active host. User 1 has had the first part, whose other task is unsent."""
    now = int(time.time())
    for user, gpus in gpus_by_user.items():
        project.sql(f"insert into host values ({user}, {now}, 1e10, 1e10, {gpus})")
    project.sql("insert into result (server_state, workunitid, userid, create_time) "
                f"values (5, 1, 1, {now}), (2, 1, 0, {now})")


@pytest.mark.parametrize("change, cause", [
    ("update host set userid = userid", None),
    ("delete from host where userid = 2", "every active user has had it"),
    ("update host set rpc_time = 0", "no host has called"),
    ("update host set m_nbytes = 1000", "its memory and disk"),
    ("update app_version set deprecated = 1", "no version on offer"),
    ("update result set create_time = 0", "for a day")])
def test_status_says_why_a_part_cannot_finish(project, change, cause):
    add_hosts_and_unsent_task(project, {1: 0, 2: 0})
    project.sql(change)
    found = report(project)["troubles"]
    assert [cause in trouble["cause"] for trouble in found] == [True] * bool(cause)
    assert report(project)["under_way"] == 3 - len(found)


@pytest.mark.parametrize("change, cause", [
    ("update host set userid = userid", None),
    ("update host set p_ngpus = 0", "no host with a GPU has called"),
    ("update host set p_ngpus = 0 where userid = 2", "every active user with a GPU has had it"),
    ("update host set m_nbytes = 1000 where p_ngpus", "with a GPU has its memory and disk")])
def test_status_counts_only_hosts_with_a_gpu_for_a_job_for_gpus(empty, parts, change, cause):
    empty.server("submit", parts, "--name", NAME, "--gpu-only")
    add_hosts_and_unsent_task(empty, {1: 1, 2: 2, 3: 0})
    empty.sql(change)
    assert [cause in trouble["cause"] for trouble in report(empty)["troubles"]] == (
        [True] * bool(cause))
