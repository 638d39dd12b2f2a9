"""A BOINC task on a host with two cards that may fail: PoCL behind the mock OpenCL driver."""
import pytest

from boinc_slot import Episode, run_standalone, run_until_postponed, write_init_data
from support import CPU, find_device, lockstep, write_workunit
from system.test_drivers import (AS_GPU, EACH_ROUND, F32_CONFIG, LARGEST_BUFFER, MID_RUN, VENDOR,
                                 VERSION, listing, mocked)

TWO_AMD_CARDS = {**AS_GPU, VENDOR: "Advanced Micro Devices, Inc.",
                 "POCL_DEVICES": "pthread pthread"}
SECOND_CARD = {"gpu_type": "ATI", "gpu_device_num": 1, "gpu_opencl_dev_index": 1}
COUNTING = "A = ones(9, 9, i32)\nrepeat {}\nA = A + 1\nend\noutput x = A"


def cards(**faults):
    return mocked({**TWO_AMD_CARDS, **faults})


@pytest.fixture
def slot(tmp_path):
    if not find_device("opencl-cpu"):
        pytest.skip("no opencl-cpu device here")
    write_workunit(tmp_path, COUNTING.format(3 * MID_RUN), "workunit")
    write_init_data(tmp_path, **SECOND_CARD)
    return tmp_path


def test_the_task_lands_on_the_card_that_it_was_given(slot):
    assert "using opencl device 1" in run_standalone(slot, "--device", 0, env=cards())


@pytest.mark.parametrize("init_data, reason", [
    ({**SECOND_CARD, "gpu_type": "intel_gpu"}, "the assigned GPU"),
    ({"gpu_device_num": -1}, "given no GPU")])
def test_a_card_that_it_was_not_given_is_left_alone(slot, init_data, reason):
    write_init_data(slot, **init_data)
    assert reason in run_until_postponed(slot, "--backend", "opencl", env=cards())[1]


def test_a_platform_may_hold_two_vendors(slot):
    """The client's OpenCL index counts the Intel GPU too."""
    write_init_data(slot, gpu_type="ATI", gpu_device_num=0, gpu_opencl_dev_index=1)
    environment = cards(MOCK_FIRST_102C="Intel", POCL_DEVICES="pthread pthread pthread")
    assert "using opencl device 1" in run_standalone(slot, env=environment)


def test_a_cuda_task_on_too_old_a_card_runs_there_with_opencl(slot):
    if "cuda" in listing({})["absent"]:
        pytest.skip("this build has no CUDA kernels")
    (slot / "backend").write_text("cuda\n")
    write_init_data(slot, gpu_type="NVIDIA", gpu_device_num=1, gpu_opencl_dev_index=1)
    environment = cards(**{VENDOR: "NVIDIA"}, MOCK_CUDA_DEVICES=2, MOCK_CUDA_GENERATION=52)
    assert "using opencl device 1" in run_standalone(slot, env=environment)


@pytest.mark.parametrize("lack, reason", [({F32_CONFIG: 0xbe}, "subnormals"),
                                          ({VERSION: "OpenCL 1.1"}, "older than"),
                                          ({LARGEST_BUFFER: 1 << 20}, "in one piece")])
def test_a_lack_for_good_fails_the_task_at_once(slot, lack, reason):
    write_workunit(slot, "output x = uniform(600, 600, f32)", "workunit")
    assert reason in run_standalone(slot, env=cards(**lack), code=3)
    assert not (slot / "boinc_temporary_exit").exists()


def test_short_video_memory_postpones(slot):
    environment = cards(MOCK_FAIL_CALL="clCreateBuffer", MOCK_FAIL_AT=1, MOCK_LACKS_MEMORY=1)
    assert "out of device memory" in run_until_postponed(slot, env=environment)[1]


def test_a_lasting_fault_fails_the_task_at_the_fifth_try(slot):
    environment = cards(MOCK_ABORT_AT=MID_RUN)
    delays = [run_until_postponed(slot, EACH_ROUND, env=environment)[0] for _ in range(4)]
    assert delays == [30, 60, 120, 240]
    assert "giving up after 5" in run_standalone(slot, EACH_ROUND, env=environment, code=1)
    assert not (slot / "result").exists()


def test_a_passing_fault_keeps_the_work(slot):
    write_workunit(slot, COUNTING.format(1000 * MID_RUN), "workunit")
    lockstep("run", slot / "workunit", "-o", slot / "expected.npz", *CPU)
    with Episode(slot, EACH_ROUND, "--queue-ms", 0, env=cards(), **SECOND_CARD) as episode:
        episode.wait_for_progress()
        episode.quit()
    (slot / "boinc_mmap_file").unlink()
    assert run_until_postponed(slot, EACH_ROUND, env=cards(MOCK_ABORT_AT=MID_RUN))[0] == 30
    stderr = run_standalone(slot, env=cards())
    assert "computing from" in stderr and "computing from 0.000%" not in stderr
    assert (slot / "result").read_bytes() == (slot / "expected.npz").read_bytes()


def test_quit_is_answered_while_a_launch_hangs(slot):
    with Episode(slot, EACH_ROUND, env=cards(MOCK_HANG_AT=MID_RUN), **SECOND_CARD) as episode:
        episode.wait_until(lambda: "a launch hangs" in episode.stderr())
        episode.quit()
        assert "exiting at once" in episode.stderr()
