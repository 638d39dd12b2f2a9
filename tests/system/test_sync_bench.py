"""`lockstep sync-bench`. Measured figures are only checked for sense; advice and drawing are
checked on made-up findings."""
import csv
import itertools
import json
import os
import xml.etree.ElementTree as xml

import pytest

from support import CPU, ROOT, device_options, lockstep, write_workunit

MODES = ["blocking", "spin", "yield", "driver"]
BRIEF = ["--seconds", "0.01", "--repeats", "2"]
ONE_ROW = [*BRIEF, "--sync", "blocking", "--queue-ms", "5"]
ONE_KERNEL = "output x = sum(uniform(9, 9))"
SVG = "{http://www.w3.org/2000/svg}"


def bench(*options):
    return json.loads(lockstep("sync-bench", "--json", *options).stdout)


def test_modes_queues_and_lengths_are_crossed(device, tmp_path):
    found = bench(*device, *BRIEF, "--length-ms", "0.2,2", "--queue-ms", "5,0",
                  "--csv", tmp_path / "rows.csv", "--svg", tmp_path / "chart.svg")
    rows = found["rows"]
    assert [(row["length_ms"], row["queue_ms"], row["sync"]) for row in rows] == \
        list(itertools.product([0.2, 2], [5, 0], MODES))
    for row in rows:
        assert row["backend"] == device[1] and row["unit"] == "kernels/s"
        assert row["throughput"] > 0 and row["kernel_ms"] > 0 and row["spread"] >= 0
        assert 0 < row["device_busy"] <= 1 and 0 < row["of_best"] <= 1
        assert 0 <= row["cpu_cores"] and 0 <= row["switches_per_second"]
    with open(tmp_path / "rows.csv", newline="") as file:
        for line, row in zip(csv.DictReader(file), rows, strict=True):
            assert {key: type(row[key])(text) if text else None
                    for key, text in line.items()} == row
    assert len(xml.parse(tmp_path / "chart.svg").findall(f"{SVG}g/{SVG}circle")) == len(rows)


def test_tasks_busy_threads_and_pins_are_crossed():
    cpu = min(os.sched_getaffinity(0))
    rows = bench(*CPU, *ONE_ROW, "--length-ms", "0.1", "--tasks", "1,3", "--busy", "0,2",
                 "--pin", f"none,{cpu}")["rows"]
    assert [(row["busy_threads"], row["tasks"], row["pin"]) for row in rows] == \
        list(itertools.product([0, 2], [1, 3], [None, cpu]))
    assert all((row["busy_thread_speed"] is None) == (row["busy_threads"] == 0) for row in rows)


def test_each_back_end_gets_rows_and_advice():
    if not device_options("opencl-cpu"):
        pytest.skip("no opencl-cpu device here")
    found = bench(*ONE_ROW, "--length-ms", "1", "--backends", "cpu,opencl")
    for part in "rows", "devices":
        assert [entry["backend"] for entry in found[part]] == ["cpu", "opencl"]


def test_a_users_workunit_and_its_name_stay_what_they_are(tmp_path):
    name = '=a<b>&"c",é.wu'
    workunit = write_workunit(tmp_path, "param n = 0\noutput x = sum(uniform(n, n))", name)
    row, = bench(workunit, *CPU, *ONE_ROW, "--set", "n=50", "--kernel-ms", "1",
                 "--csv", tmp_path / "rows.csv", "--svg", tmp_path / "chart.svg")["rows"]
    assert (row["workunit"], row["unit"], row["length_ms"]) == (name, "runs/hour", None)
    assert row["throughput"] > 0
    with open(tmp_path / "rows.csv", newline="", encoding="utf-8") as file:
        assert next(csv.DictReader(file))["workunit"] == "'" + name
    assert name in "".join(xml.parse(tmp_path / "chart.svg").getroot().itertext())


@pytest.mark.parametrize("options, words", [
    (["--sync", "spin,fast"], "blocking, spin, yield and driver"), (["--tasks", "9"], "--tasks"),
    (["--tasks", "1,"], "--tasks"), (["--queue-ms", "0,0"], "twice"), (["--busy", "-1"], "--busy"),
    (["--length-ms", "1,2,3,4,5,6,7,8,9"], "at most 8"), (["--seconds", "0"], "--seconds"),
    (["--backends", "metal"], "metal"), (["--backends", "cpu", *CPU], "not both"),
    (["--set", "n=1"], "for a workunit"), (["job.wu", "--length-ms", "1"], "built-in"),
    (["absent.wu"], "absent.wu"), (["--from", "a.json", "--tasks", "2"], "measures nothing"),
    (["--tasks", "1,2,3,4,5,6", "--busy", "1,2,3,4,5,6"], "the limit is 1024"),
    ([*CPU, "--pin", "1023"], "1023")])
def test_bad_options_are_refused(options, words):
    assert words in lockstep("sync-bench", *options, code=2).stderr


def test_a_workunit_without_work_is_refused(tmp_path):
    done = lockstep("sync-bench", write_workunit(tmp_path, "x = 1"), *CPU, *ONE_ROW, code=2)
    assert "job.wu launches no kernel" in done.stderr


def test_a_missing_device_exits_3():
    assert "no device 7" in lockstep("sync-bench", *CPU, "--device", "7", code=3).stderr


def test_a_file_that_cannot_be_written_is_found_before_the_work(tmp_path):
    done = lockstep("sync-bench", *CPU, *ONE_ROW, "--length-ms", "1",
                    "--csv", tmp_path / "absent" / "rows.csv", code=1)
    assert "rows.csv" in done.stderr and "timing" not in done.stderr


def made_up(folder, *rows, backend="cuda", vendor="nvidia"):
    """Options that report on rows of (sync, queue_ms, tasks, throughput, spread, cpu_cores)."""
    keys = ["sync", "queue_ms", "tasks", "throughput", "spread", "cpu_cores"]
    alike = {"backend": backend, "busy_threads": 0, "length_ms": 0.1, "kernel_ms": 0.1,
             "device_busy": 1, "switches_per_second": 30}
    (folder / "found.json").write_text(json.dumps({
        "format": 1, "rows": [alike | dict(zip(keys, row)) for row in rows],
        "devices": [{"backend": backend, "name": "A card", "vendor": vendor, "gpu": True}]}))
    return ["--from", folder / "found.json"]


@pytest.mark.parametrize("rows, cmdline, ngpus, avg_ncpus", [
    ([("blocking", 90, 1, 995, 0, 0.01), ("spin", 90, 1, 1000, 0, 1), ("spin", 0, 1, 900, 0, 1)],
     "--sync blocking --queue-ms 90", 1, 0.05),
    ([("blocking", 90, 1, 900, 0.01, 0.01), ("spin", 90, 1, 1000, 0.01, 1)],
     "--sync spin --queue-ms 90", 1, 1),
    ([("blocking", 90, 1, 900, 0.2, 0.01), ("spin", 90, 1, 1000, 0.2, 1)],
     "--sync blocking --queue-ms 90", 1, 0.05),
    ([("blocking", 90, 1, 700, 0, 0.01), ("blocking", 90, 3, 1000, 0, 0.9)],
     "--sync blocking --queue-ms 90", 0.33, 0.3),
], ids=["as fast", "slower", "within the noise", "several tasks"])
def test_the_advice_is_the_lightest_of_the_fastest(rows, cmdline, ngpus, avg_ncpus, tmp_path):
    text = lockstep("sync-bench", *made_up(tmp_path, *rows)).stdout
    version = xml.fromstring(text[text.index("<app_config>"):]).find("app_version")
    assert version.findtext("cmdline") == cmdline
    assert [float(version.findtext(tag)) for tag in ("ngpus", "avg_ncpus")] == [ngpus, avg_ncpus]
    assert ("Repeats differed by 20%" in text) == (rows[0][4] == 0.2)
    assert ("you need to set nothing" in text) == ("blocking" in cmdline and ngpus == 1)


def test_the_advice_explains_itself(tmp_path):
    options = made_up(tmp_path, ("blocking", 90, 1, 995, 0, 0.03), ("spin", 90, 1, 1000, 0, 1))
    done = lockstep("sync-bench", "--from", "other.json", *options)
    assert "overrides --from other.json" in done.stderr
    assert "The fastest was spin, with 90 ms queued" in done.stdout
    assert "Other CPU work loses about 0.03 of a core" in done.stdout


def test_repeats_that_differ_widely_give_no_verdict(tmp_path):
    options = made_up(tmp_path, ("blocking", 90, 1, 500, 0, 0.01), ("spin", 90, 1, 1000, 1.2, 1))
    advice = bench(*options)["devices"][0]["advice"]
    assert "no verdict, as repeats differed by 120%" in advice["text"]
    assert not advice["conclusive"] and advice["app_config"] is None


def test_the_report_knows_its_host_and_environment(tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(lockstep("sync-bench", "--json", write_workunit(tmp_path, ONE_KERNEL), *CPU,
                              "--seconds", 0.01, "--repeats", 1, "--sync", "blocking",
                              "--queue-ms", 90, env={"SWAN_SYNC": "1"}).stdout)
    found, text = json.loads(saved.read_text()), lockstep("sync-bench", "--from", saved).stdout
    assert "SWAN_SYNC chooses spin here" in text and "set nothing" not in text
    assert found["version"] in lockstep("--version").stdout and os.uname().release in text
    assert all(fact and fact in text
               for fact in (found["version"], found["date"], found["devices"][0]["driver"]))


@pytest.mark.parametrize("backend, vendor", [
    ("cuda", "nvidia"), ("opencl", "nvidia"), ("opencl", "amd"), ("opencl", "intel")])
def test_the_plan_class_is_one_that_the_server_has(backend, vendor, tmp_path):
    options = made_up(tmp_path, ("spin", 0, 1, 1, 0, 1), backend=backend, vendor=vendor)
    config = xml.fromstring(bench(*options)["devices"][0]["advice"]["app_config"])
    classes = (ROOT / "config" / "server" / "plan_classes.xml").read_text()
    name = config.findtext("*/plan_class").replace("lockstep", "${name}")
    assert f"<name>{name}</name>" in classes


@pytest.mark.parametrize("system, backend, plan_class", [
    ("Windows_NT, 8 CPUs", "cuda", "cuda_lockstep_win"),
    ("Linux 6.1.0, 4 CPUs, ARM64", "cpu", "mt_lockstep_arm")])
def test_other_platforms_have_plan_classes_of_their_own(system, backend, plan_class, tmp_path):
    options = made_up(tmp_path, ("spin", 0, 1, 1, 0, 1), backend=backend, vendor="nvidia")
    saved, = tmp_path.glob("*.json")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"system": system}))
    assert f">{plan_class}<" in bench(*options)["devices"][0]["advice"]["app_config"]


def test_saved_findings_give_the_same_report(tmp_path):
    first = lockstep("sync-bench", "--json", *CPU, *ONE_ROW, "--length-ms", "1").stdout
    (tmp_path / "saved.json").write_text(first)
    assert bench("--from", tmp_path / "saved.json")["rows"] == json.loads(first)["rows"]
    for damaged in first[:-20], "[]", first.replace('"format": 1', '"format": 2'), \
            first.replace('"throughput"', '"speed"'):
        (tmp_path / "saved.json").write_text(damaged)
        done = lockstep("sync-bench", "--from", tmp_path / "saved.json", code=2)
        assert "saved.json" in done.stderr
