"""`lockstep` with no command: in the API's standalone mode, and with the test as its client."""
import json
import os
import re
import resource
import shutil
import signal

import pytest

from boinc_slot import (NVIDIA_NAMES, Episode, Standalone, chain, lasting_job, run_standalone,
                        run_until_postponed, write_init_data)
from running import place_of
from support import CPU, DEVICES, EXAMPLES, find_device, load_outputs, lockstep, write_workunit

ENDLESS = chain(64, 10 ** 9)
NO_SUCH_GPU = {"gpu_type": "NVIDIA", "gpu_device_num": 30, "gpu_opencl_dev_index": 30}


@pytest.fixture
def slot(tmp_path):
    slot = tmp_path / "slot"
    slot.mkdir()
    write_workunit(slot, chain(16, 3), "workunit")
    return slot


def result_of_run(workunit, folder):
    lockstep("run", workunit, "-o", folder / "expected.npz", *CPU)
    return (folder / "expected.npz").read_bytes()


def soft_link(slot, name, target):
    (slot / name).write_text(f"<soft_link>{target}</soft_link>\n")


def assignment(slot, kind):
    """Names the back end as an app version does, and gives the init data that reserve a device."""
    device = find_device(kind) or pytest.skip(f"no {kind} device here")
    (slot / "backend").write_text(device["backend"] + "\n")
    if not device["gpu"]:
        return {}
    types = {NVIDIA_NAMES: "NVIDIA", "AMD|Radeon|gfx": "ATI", "Intel": "intel_gpu", "": "other"}
    gpu_type = next(types[names] for names in types if re.search(names, device["name"]))
    return {"gpu_type": gpu_type, "gpu_device_num": 0, "gpu_opencl_dev_index": 0}


def test_standalone_gives_the_file_of_run_and_leaves_no_checkpoint(slot, tmp_path):
    done = lockstep("--json", "--checkpoint-seconds", 1, *CPU, cwd=slot)
    assert (slot / "result").read_bytes() == result_of_run(slot / "workunit", tmp_path)
    assert json.loads(done.stdout)["backend"] == "cpu"
    assert "stderr.txt" in done.stderr
    assert re.search(r"using cpu(.|\n)*sync mode blocking \(default\)(.|\n)*s in all",
                     (slot / "stderr.txt").read_text())
    assert (slot / "boinc_finish_called").read_text() == "0\n"
    assert not list(slot.glob("*ckpt*"))


def test_subnormals_survive_although_loading_libboinc_flushes_them(slot):
    write_workunit(slot, """param tiny = 1e-310
        output constant = tiny / 2
        output product = sum(ones(2, 2) * tiny @ ones(2, 2))""", "workunit")
    run_standalone(slot, *CPU)
    outputs = load_outputs(slot / "result")
    assert (outputs["constant"], outputs["product"]) == (1e-310 / 2, 8 * 1e-310)


def test_without_a_workunit_it_is_no_task(tmp_path):
    assert "Commands" in lockstep(cwd=tmp_path, code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("link", [soft_link, lambda slot, name, to: (slot / name).symlink_to(to)],
                         ids=["text", "symbolic"])
def test_logical_names_lead_to_the_projects_files(slot, tmp_path, link):
    project = tmp_path / "project"
    project.mkdir()
    write_init_data(slot, project_dir=project)
    shutil.copy(EXAMPLES / "image_flip.wu", project / "one")
    shutil.copy(EXAMPLES / "letter_f.csv", project / "two.npy")
    (project / "three").write_bytes(b"\xef\xbb\xbfcpu\r\n")
    (slot / "workunit").unlink()
    for name, target in {"workunit": "one", "letter_f.csv": "two.npy", "backend": "three",
                         "result": "four"}.items():
        link(slot, name, f"../project/{target}")
    run_standalone(slot)
    assert (project / "four").read_bytes() == result_of_run(EXAMPLES / "image_flip.wu", tmp_path)


@pytest.mark.parametrize("name, text, cause", [
    ("workunit", "lockstep 1\noutput x = y\n", "workunit:2:12"),
    ("workunit", 'lockstep 1\noutput x = load("../x.csv")\n', "folder"),
    ("backend", "metal\n", "must say cuda, opencl or cpu, not 'metal'")])
def test_bad_input_fails_the_task_at_once(slot, name, text, cause):
    (slot.parent / "x.csv").write_text("1\n")
    (slot / name).write_text(text)
    assert cause in run_standalone(slot, "--quiet", code=2)
    assert not (slot / "boinc_temporary_exit").exists() and not (slot / "result").exists()


def test_a_task_given_no_gpu_uses_none(slot):
    write_init_data(slot, gpu_device_num=-1, ncpus=1)
    assert "using cpu device" in run_standalone(slot)
    assert "the client gave this task none" in run_until_postponed(slot, "--backend", "cuda")[1]


@pytest.mark.parametrize("kind", DEVICES)
def test_the_assigned_device_is_used(slot, tmp_path, kind):
    write_init_data(slot, **assignment(slot, kind))
    device = find_device(kind)
    assert f"using {device['backend']} device {device['index']}" in run_standalone(slot)
    assert (slot / "result").read_bytes() == result_of_run(slot / "workunit", tmp_path)


def test_a_missing_gpu_postpones_and_never_falls_back_to_the_cpu(slot):
    write_init_data(slot, **NO_SUCH_GPU)
    for expected_delay in (60, 120):
        delay, reason = run_until_postponed(slot)
        assert delay == expected_delay and "cuda" in reason and "opencl" in reason
    record = json.loads((slot / "setbacks.json").read_text())
    (slot / "setbacks.json").write_text(json.dumps({**record, "count": 19}))
    assert "giving up after 20" in run_standalone(slot, code=3)
    assert not (slot / "boinc_temporary_exit").exists() and not (slot / "result").exists()


def test_short_memory_postpones_with_the_reason(slot):
    matrices = [f"M{number}" for number in range(100)]
    write_workunit(slot, "".join(f"{name} = normal(60000, 60000)\n" for name in matrices)
                   + f"output total = sum({' @ '.join(matrices)})", "workunit")
    assert "of memory" in run_until_postponed(slot, *CPU)[1]


def test_a_failed_write_postpones_with_the_reason(slot):
    write_workunit(slot, "output large = ones(1000, 1000)", "workunit")
    lockstep(*CPU, cwd=slot,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10 ** 6, 10 ** 6)))
    assert "File too large" in (slot / "boinc_temporary_exit").read_text()
    assert not (slot / "result").exists()


@pytest.mark.parametrize("options, environment, expected", [
    ([], {}, "yield (from project preferences), kernels of 2.5 ms, queue of 0 ms"),
    ([], {"SWAN_SYNC": "1"}, "spin (from SWAN_SYNC), kernels of 2.5 ms"),
    (["--sync", "driver", "--kernel-ms", 7, "--queue-ms", 9], {"LOCKSTEP_SYNC": "spin"},
     "driver (from --sync), kernels of 7 ms, queue of 9 ms")])
def test_preferences_rank_below_environment_and_options(slot, options, environment, expected):
    write_init_data(slot, project_preferences="""
        <lockstep_sync> yield </lockstep_sync>
        <lockstep_kernel_ms>2.5</lockstep_kernel_ms>
        <lockstep_queue_ms>0</lockstep_queue_ms>\n""")
    assert expected in run_standalone(slot, *options, env=environment)


def test_senseless_preferences_are_named_and_passed_over(slot):
    write_init_data(slot, project_preferences="""
        <lockstep_sync>fast</lockstep_sync>
        <lockstep_kernel_ms>nan</lockstep_kernel_ms>
        <lockstep_queue_ms></lockstep_queue_ms>\n""")
    stderr = run_standalone(slot)
    assert re.findall(r"ignoring the preference (\w+)", stderr) == [
        "lockstep_sync", "lockstep_kernel_ms"]
    assert "blocking (default)" in stderr and (slot / "result").exists()


def test_standalone_checkpoints_on_a_signal(slot):
    write_workunit(slot, ENDLESS, "workunit")
    with Standalone(slot, *CPU) as task:
        task.wait_until_computing()
        task.process.terminate()
        task.wait_for_exit(128 + signal.SIGTERM)
    assert (slot / "result.ckpt").exists()


def test_under_a_client_a_signal_kills_so_that_the_task_is_restarted(slot):
    write_workunit(slot, ENDLESS, "workunit")
    with Episode(slot) as episode:
        episode.wait_until_computing()
        episode.process.terminate()
        episode.wait_for_exit(-signal.SIGTERM)


@pytest.mark.parametrize("sync", ["blocking", "spin", "yield", "driver"])
@pytest.mark.parametrize("kind", DEVICES)
def test_quit_is_answered_in_the_middle_of_a_long_product(slot, kind, sync):
    init_data = assignment(slot, kind)
    size = 32768 if init_data and find_device(kind)["memory_bytes"] > 2 ** 35 else 4096
    write_workunit(slot, f"""A = ones({size}, {size}, f32)
        repeat 1000
          A = A @ A / {size}
          output total = sum(A)
        end""", "workunit")
    with Episode(slot, "--sync", sync, **init_data) as episode:
        episode.wait_for_progress()
        episode.quit()
        # PoCL compiles a kernel inside its first launch, which can hold the task up.
        assert kind == "opencl-cpu" or "the client asked it to quit" in episode.stderr()
    assert not (slot / "boinc_finish_called").exists()


def test_quit_is_answered_while_an_input_is_still_being_read(slot):
    write_workunit(slot, 'output x = load("slow.csv")', "workunit")
    os.mkfifo(slot / "pipe")
    soft_link(slot, "slow.csv", "pipe")
    writer = os.open(slot / "pipe", os.O_RDWR)
    with Episode(slot) as episode:
        episode.wait_until(lambda: "version" in episode.stderr())
        episode.quit()
        assert "exiting at once" in episode.stderr()
    os.close(writer)


def test_progress_is_reported_stands_still_in_suspension_and_is_restored(slot):
    write_workunit(slot, chain(64, 10 ** 7), "workunit")
    with Episode(slot, checkpoint_period=1) as episode:
        episode.wait_until(lambda: episode.status()["checkpoint_cpu_time"] > 0)
        episode.send("suspend")
        episode.wait_until(episode.is_idle)
        episode.forget_status()
        episode.quit()
        reported = episode.status()["fraction_done"]
    saved = place_of(slot / "result.ckpt")["fraction_done"]
    assert reported == float(f"{saved:e}")  # a message has seven digits
    with Episode(slot) as episode:
        episode.wait_until_computing()
        episode.forget_status()
        assert episode.status()["fraction_done"] >= reported > 0
        assert episode.starting_percent() == round(100 * saved, 3)


def test_a_task_killed_while_finishing_does_not_start_over(slot, tmp_path):
    for expected in ("computing from", "is already the result"):
        with Episode(slot) as episode:
            episode.wait_until_finished()
            assert expected in episode.stderr()
    assert (slot / "result").read_bytes() == result_of_run(slot / "workunit", tmp_path)


def test_one_task_moves_through_every_device(slot, tmp_path):
    """From CUDA to OpenCL to the CPU. The matrices are small, so that all go at a like pace."""
    opencl = "opencl-gpu" if find_device("opencl-gpu") else "opencl-cpu"
    kinds = [kind for kind in ("cuda", opencl, "cpu") if find_device(kind)]
    if len(kinds) < 2:
        pytest.skip("only one device here")
    first = find_device(kinds[0])
    workunit, expected = lasting_job(
        tmp_path, 4, ["--backend", first["backend"], "--device", first["index"]], 32, first["gpu"])
    shutil.copy(workunit, slot / "workunit")
    starts = []
    for kind in kinds:
        with Episode(slot, **assignment(slot, kind)) as episode:
            episode.wait_until_computing()
            if kind == kinds[-1]:
                episode.wait_until_finished()
            else:
                episode.wait_for_progress()
                episode.quit()
            print(episode.stderr())
            assert f"using {find_device(kind)['backend']}" in episode.stderr()
            starts.append(episode.starting_percent())
    assert starts == sorted(set(starts))
    assert (slot / "result").read_bytes() == expected
