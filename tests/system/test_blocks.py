"""Summaries of blocks of trials: their bits, their checkpoints, their parts and their audit."""
import json
import signal
import zipfile

import numpy as np
import pytest

from agreement import CUT_SMALL, UNFUSED, Cases, compiles_slowly, differences
from evaluator import evaluate
from running import launched, place_of, wait_for_checkpoints
from support import (CPU, ONE_CORE, VALIDATOR, call, load_outputs, lockstep, run_workunit,
                     write_workunit)

HARD = {"f32": "f32([0.0, -0.0, 1, 1, -3e38, 3e38, 1e-45]) / f32([1, 1, 1, 1, 0.5, 0.5, 1])",
        "f64": "[0.0, -0.0, 0, 2, 2, -1e308, 5e-324] / [1.0, 1, 0, 1, 1, 1, 1]",
        "i32": "i32([0, -1, 1, 1, -2147483648, 2147483647, 7])",
        "i64": "[0, -1, 1, 1, -9223372036854775807 - 1, 9223372036854775807, 7]"}


@pytest.mark.parametrize("type", HARD)
@pytest.mark.parametrize("count, block", [(6, 1), (42, 7), (600, 300)])
def test_summaries_give_the_evaluators_bits(count, block, type, device, tmp_path):
    if compiles_slowly(device) and block != 7:
        pytest.skip("OpenCL on a CPU gets a sample of the cases")
    cases = Cases()
    cases.add(f"hard = {HARD[type]}", f"trials {count} from {2 * block} by {block} as t",
              f"x = {type}(normal(2, 3) * 1000)", "odd = hard[0, randint(1, 2, 0, 7)]",
              "output each = x", f"output top {block} ranked = t by odd[0, 0]",
              f"output top {(block + 1) // 2} states = x + {type}(uniform(1, 1) * 9) by "
              "uniform(1, 1)", "output top 1 highest = odd[0, 1]", "repeat 2", "x = x * 3",
              *(f"output {kind} {kind}_{name} = {name}" for name in ("x", "odd")
                for kind in ["sum", "min", "max"] + ["mean"] * (type[0] == "f")), "end", "end")
    cases.check(tmp_path, device, [[]] + [CUT_SMALL, UNFUSED] * (not compiles_slowly(device)))


MANY = """seed 5
trials {count} by {block} as t
  x = normal(1, {width}, f32)
  score = floor(4 * log(x[0, 0]))
  output sum total = x * 1000
  output sum count = i32(x > 1)
  output min least = x
  output top 5 winners = [t, i64(x[0, 0] * 1000)] by score
  output top 3 latest = t by i32(t) % 1000
end"""


@pytest.mark.parametrize("block, blocks, width", [(100, 3000, 1), (150001, 2, 1), (1025, 300, 1),
                                                  (30011, 5, 300)])
def test_many_trials_over_several_windows(block, blocks, width, device, tmp_path):
    """A device reduces these itself, but for the ends of each window."""
    if compiles_slowly(device) and width == 1 and block != 100:
        pytest.skip("OpenCL on a CPU gets a sample of the cases")
    body = MANY.format(count=block * blocks, block=block, width=width)
    got = run_workunit(tmp_path, body, *device)
    x = run_workunit(tmp_path, f"seed 5\ntrials {block * blocks}\n"
                               f"output x = normal(1, {width}, f32)\nend")["x"]
    rows = x.reshape(blocks, block, width)
    assert np.array_equal(got["count"][:, 0], (rows > 1).sum(axis=1))
    assert np.array_equal(got["least"][:, 0], rows.min(axis=1))
    assert (got["latest"] % 1000 == np.sort(np.arange(block * blocks).reshape(blocks, -1) % 1000)
            [:, :-4:-1]).all()
    want = evaluate(f"""X = load("x")
        trials {blocks} as b
          rows = X[b * {block} + row_index({block}, 1), :]
          output total = sum(rows * 1000, axis=0)
          output winners = b * {block} + argsort(-floor(4 * log(rows[:, 0])))[:5, :].T
        end""", inputs={"x": x[:, 0]})
    winners = got["winners"][:, :, :, 0].swapaxes(1, 2)
    assert differences({"total": got["total"], "winners": winners},
                       want) == []


def test_far_trials_have_streams_of_their_own(device, tmp_path):
    for first in 2**32 - 40, 2**33 - 2, 2**62 - 69:
        cases = Cases()
        cases.add(f"trials 70 from {first} as t", "output number = t", "repeat 2",
                  "output draws = uniform(1, 3, f32)", "end", "end")
        cases.check(tmp_path, device)
    assert len(np.unique(cases.evaluated["draws"])) == 70 * 2 * 3


LONG = """seed 9
param rounds = 300
trials 3000 by 1000 as t
  x = uniform(1, 40)
  output top 7 early = x by max(x)
  repeat 3
    repeat rounds
      x = sinpi(x + uniform(1, 40))
    end
    output mean history = x
  end
  output each = sum(x)
  output top 2 late = t by x[0, 0]
end"""


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("straight")
    lockstep("run", write_workunit(folder, LONG), "-o", folder / "job.npz", *CPU)
    return folder / "job.npz"


def test_a_job_resumes_in_mid_block_on_another_device(straight, device, tmp_path):
    workunit, result = write_workunit(tmp_path, LONG), tmp_path / "job.npz"
    checkpoint, places = tmp_path / "job.npz.ckpt", []
    foretold = json.loads(lockstep("check", workunit, "--json").stdout)["checkpoint_bytes"]
    while not any(place["rounds"][0] % 1000 and place["lanes"] for place in places):
        with launched(workunit, "-o", result, *ONE_CORE, "--checkpoint-seconds", 0, "--queue-ms", 0,
                      "--kernel-ms", 1) as process:
            wait_for_checkpoints(process, checkpoint, 20)
            process.send_signal(signal.SIGKILL)
        assert not result.exists()
        if checkpoint.exists():
            places.append(place_of(checkpoint))
            assert checkpoint.stat().st_size <= foretold
    assert "block.history" in lockstep("show", checkpoint).stdout
    done = lockstep("run", workunit, "-o", result, *device, "--json")
    assert json.loads(done.stdout)["resumed"] and result.read_bytes() == straight.read_bytes()


def test_split_cuts_between_blocks(straight, tmp_path):
    report = json.loads(lockstep("split", write_workunit(tmp_path, LONG), "--parts", 2, "--json",
                                 "-o", tmp_path / "parts").stdout)
    assert [(part["first"], part["count"]) for part in report["parts"]] == [(0, 2000), (2000, 1000)]
    lockstep("run", tmp_path / "parts", *CPU)
    lockstep("merge", tmp_path / "parts", "-o", tmp_path / "job.npz")
    assert (tmp_path / "job.npz").read_bytes() == straight.read_bytes()


def forged(honest, path, name, index):
    with zipfile.ZipFile(honest) as members:
        manifest = members.read("lockstep.json")
    arrays = load_outputs(honest)
    arrays[name][index] += 1
    np.savez(path, **arrays)
    with zipfile.ZipFile(path, "a") as members:
        members.writestr("lockstep.json", manifest)
    return path


@pytest.mark.parametrize("name, index", [("history", (1, 2, 0, 39)), ("late", (2, 1)),
                                         ("each", 1999)])
def test_an_audit_catches_a_forgery(name, index, straight, tmp_path):
    result = forged(straight, tmp_path / "forged.npz", name, index)
    verdict = call(VALIDATOR, "check", write_workunit(tmp_path, LONG), result, *CPU, code=1).stdout
    assert name in verdict and str(np.ravel(index)[0]) in verdict


def test_a_sample_states_its_odds_in_blocks(tmp_path):
    run_workunit(tmp_path, MANY.format(count=5000, block=50, width=2))
    verdict = json.loads(call(VALIDATOR, "check", tmp_path / "job.wu", tmp_path / "job.npz", *CPU,
                              "--trials", 480, "--json").stdout)
    assert "recomputed 10 of 100 blocks" in verdict["reason"]
    assert "wrong blocks" in verdict["reason"]
    assert (verdict["block"], verdict["audited"], verdict["chance_of_one"]) == (50, 500, 0.1)


def test_a_campaign_needs_little_memory_and_gives_a_small_result(tmp_path):
    facts = json.loads(lockstep("check", "--json", write_workunit(tmp_path, """
        trials 10000000000 by 10000000 as t
          x = normal(1, 4, f32)
          output sum counts = histogram(x, 64, -4, 4)
          output top 10 winners = t by max(x)
        end""")).stdout)
    assert facts["result_bytes"] < 2e6 and facts["memory_bytes"] < 2**30


def test_the_words_of_summaries_are_free_for_names(tmp_path):
    assert run_workunit(tmp_path, """by = 2
        trials by by by as top
          output sum = top
          output top by mean = by by top
          output max top = top
        end""")["top"].tolist() == [1]
