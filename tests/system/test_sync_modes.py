"""How the sync mode is chosen, and that no way of waiting changes the result."""
import json

import pytest

from support import CPU, lockstep, write_workunit

MODES = ["blocking", "spin", "yield", "driver"]

# Many short launches whose draws, indices and outputs move with three loops. The product is too
# large for a generated kernel, which keeps the loops out of one.
LOOPS = """
seed 7
A = uniform(72, 72, f32) / 72
trials 3 as t
  X = uniform(72, 72, f32)
  repeat 4
    repeat 25 as i
      X = A @ X + uniform(1, 72, f32) * A[:, i + t]
    end
    output total = sum(X)
  end
  output last = X
end"""


def test_every_mode_and_queue_gives_the_same_file(device, tmp_path):
    workunit = write_workunit(tmp_path, LOOPS)
    lockstep("run", workunit, "-o", tmp_path / "plain.npz", *CPU)
    for mode in MODES:
        for queue in ["0", "0.2", "90", "500"] if mode == "blocking" else ["0", "90"]:
            result = tmp_path / f"{mode}{queue}.npz"
            done = lockstep("run", workunit, "-o", result, *device, "--sync", mode,
                            "--queue-ms", queue, "--json")
            report = json.loads(done.stdout)
            assert report["sync"] == mode and report["launches"] >= 200
            assert result.read_bytes() == (tmp_path / "plain.npz").read_bytes(), (mode, queue)


def run_small(folder, options, env, code=0):
    return lockstep("run", write_workunit(folder, "output x = sum(ones(2, 2))"),
                    "-o", folder / "job.npz", "--json", *CPU, *options, env=env, code=code)


@pytest.mark.parametrize("options, env, mode, source", [
    ([], {}, "blocking", "default"),
    ([], {"SWAN_SYNC": "1"}, "spin", "SWAN_SYNC"),
    ([], {"SWAN_SYNC": "0"}, "blocking", "SWAN_SYNC"),
    ([], {"LOCKSTEP_SYNC": "yield"}, "yield", "LOCKSTEP_SYNC"),
    ([], {"LOCKSTEP_SYNC": "driver", "SWAN_SYNC": "1"}, "driver", "LOCKSTEP_SYNC"),
    ([], {"LOCKSTEP_SYNC": "", "SWAN_SYNC": "1"}, "spin", "SWAN_SYNC"),
    (["--sync", "blocking"], {"LOCKSTEP_SYNC": "spin", "SWAN_SYNC": "1"}, "blocking", "--sync"),
])
def test_the_log_names_the_mode_and_its_source(options, env, mode, source, tmp_path):
    done = run_small(tmp_path, options, env)
    assert json.loads(done.stdout)["sync"] == mode
    assert any(mode in line and source in line for line in done.stderr.splitlines()), done.stderr


@pytest.mark.parametrize("options, env", [
    (["--sync", "fast"], {}), ([], {"LOCKSTEP_SYNC": "fast"})])
def test_an_unknown_mode_is_refused_with_the_list(options, env, tmp_path):
    message = run_small(tmp_path, options, env, code=2).stderr
    assert all(word in message for word in ["fast", *env, *MODES])
    assert not (tmp_path / "job.npz").exists()
