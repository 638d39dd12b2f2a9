"""The files of `make dist` as a task of the real BOINC client. Results equal those of `run`."""
import os
import re
import shutil
import signal

import pytest

from boinc_client import Client, element
from boinc_slot import DIST, NVIDIA_NAMES, lasting_job
from support import CPU, EXAMPLES, device_options, find_device, lockstep

# The client looks at its tasks once a second. It can take five looks to see a checkpoint and pass
# on an order, and a job must outlast that also if it runs faster than when it was sized.
JOB_SECONDS = 10


@pytest.fixture
def client(tmp_path):
    client = Client(tmp_path)
    client.configure()
    yield client
    client.close()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return lasting_job(tmp_path_factory.mktemp("job"), JOB_SECONDS, CPU, size=256)


def start_and_reach_a_checkpoint(client, workunit):
    client.add_task(workunit)
    client.start()
    client.wait_until(lambda: "checkpointed" in client.log())
    return client.app_pid()


def starting_points(client):
    """The percentage at which each process of the task began."""
    return [float(text) for text in re.findall(r"computing from ([\d.]+)%", client.stderr())]


def assert_resumed_once(client):
    first, second = starting_points(client)
    assert first == 0 < second


def test_a_full_task_with_an_input_and_preferences(client, tmp_path):
    workunit = EXAMPLES / "image_flip.wu"
    lockstep("run", workunit, "-o", tmp_path / "expected.npz", *CPU)
    client.configure(preferences="<lockstep_sync>yield</lockstep_sync>")
    client.add_task(workunit, inputs=[EXAMPLES / "letter_f.csv"])
    client.start()
    assert os.readlink(f"/proc/{client.process.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert client.finish() == (tmp_path / "expected.npz").read_bytes()
    assert "using cpu device 0" in client.stderr()
    assert re.search("yield.*project preferences", client.stderr())


def test_the_volunteers_files_as_they_are_shipped(client, tmp_path):
    workunit = EXAMPLES / "even_odd.wu"
    lockstep("run", workunit, "-o", tmp_path / "expected.npz", *CPU)
    shutil.copytree(DIST, client.project, dirs_exist_ok=True)
    settings = client.project / "app_config.xml"
    settings.write_text(re.sub(r"\w+_lockstep", "mt_lockstep", settings.read_text())
                        .replace("<cmdline>", "<cmdline>--sync spin"))
    client.add_task(workunit, backend=None)
    client.start()
    assert client.finish() == (tmp_path / "expected.npz").read_bytes()
    assert re.search("spin.*--sync", client.stderr())
    assert not re.search("Unknown|Unparsed|[Ee]rror|does not exist", client.log())


def test_suspend_and_resume(client, job):
    pid = start_and_reach_a_checkpoint(client, job[0])
    client.order("suspend")
    client.wait_until(lambda: "left in memory" in client.log())
    client.order("resume")
    assert client.app_pid() == pid
    assert client.finish() == job[1]
    assert starting_points(client) == [0]


def test_quit_and_restart(client, job):
    start_and_reach_a_checkpoint(client, job[0])
    client.quit()
    assert "the client asked it to quit" in client.stderr()
    client.start()
    assert client.fraction_done() > 0
    assert client.finish() == job[1]
    assert_resumed_once(client)


def test_a_killed_app(client, job):
    os.kill(start_and_reach_a_checkpoint(client, job[0]), signal.SIGKILL)
    assert client.finish() == job[1]
    assert_resumed_once(client)


def test_a_killed_client(client, job):
    """The API takes 10 s to miss the client. Suspension keeps the job from ending before that."""
    start_and_reach_a_checkpoint(client, job[0])
    client.order("suspend")
    client.wait_until(lambda: "left in memory" in client.log())
    client.process.kill()
    client.process.wait()
    client.wait_until(lambda: "the client is gone" in client.stderr())
    client.start()
    client.order("resume")
    assert client.finish() == job[1]
    assert_resumed_once(client)
    assert "Can't acquire lockfile" not in client.stderr()


def test_abort(client, job):
    client.add_task(job[0])
    client.start()
    client.wait_until(lambda: starting_points(client))
    client.order("abort")
    client.wait_until(lambda: "ABORTED" in client.log())
    client.quit()
    assert "the client aborted it" in client.stderr()
    assert not client.result.exists()


def test_a_missing_gpu_postpones_the_task_with_the_reason(client):
    """Declares an AMD card: under OpenCL, a task for any declared NVIDIA card takes the first."""
    client.configure(coproc=element("coproc", type="ATI", count=1, device_nums=30))
    client.add_task(EXAMPLES / "even_odd.wu", backend="opencl", plan_class="card", gpu="ATI")
    client.start()
    client.wait_until(lambda: "postponed for 60 seconds: no usable device" in client.log())
    assert "given 0.05 CPUs and ATI GPU 30" in client.stderr()
    assert not starting_points(client)


def suspend_a_gpu_task_midway(client):
    """The client ends a suspended GPU task, so only the checkpoint of the stop can save it."""
    client.start()
    client.wait_until(lambda: starting_points(client) and client.fraction_done() > 0)
    client.order("suspend")
    client.wait_until(lambda: "QUIT_PENDING" in client.log() and "UNINITIALIZED" in client.log())
    client.order("resume")
    result = client.finish()
    assert "removed from memory" in client.log()
    assert_resumed_once(client)
    return result


def test_a_coprocessor_task_is_suspended_and_resumed(client, tmp_path, monkeypatch):
    """A declared coprocessor stands in for a GPU. Its number picks the second of two devices."""
    device = find_device("opencl-cpu") or pytest.skip("no opencl-cpu device here")
    workunit, expected = lasting_job(tmp_path, JOB_SECONDS, device_options("opencl-cpu"), size=256)
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    number = device["index"] + 1
    client.configure(600, coproc=element("coproc", type="card", count=1, device_nums=number))
    client.add_task(workunit, backend="opencl", plan_class="card", gpu="card")
    assert suspend_a_gpu_task_midway(client) == expected
    assert client.stderr().count(f"using opencl device {number}") == 2


@pytest.mark.parametrize("kind, plan_class", [("cuda", "cuda_lockstep"),
                                              ("opencl-gpu", "opencl_nvidia_lockstep")])
def test_an_nvidia_gpu_task_is_suspended_and_resumed(client, tmp_path, kind, plan_class):
    device = find_device(kind)
    if not device or not re.search(NVIDIA_NAMES, device["name"]):
        pytest.skip(f"no {kind} device of NVIDIA's here")
    workunit, expected = lasting_job(tmp_path, JOB_SECONDS, device_options(kind), 2048, gpu=True)
    client.configure(600)
    client.add_task(workunit, backend=device["backend"], plan_class=plan_class, gpu="NVIDIA")
    assert suspend_a_gpu_task_midway(client) == expected
    assert client.stderr().count(f"using {device['backend']} device") == 2
    print(client.stderr())
