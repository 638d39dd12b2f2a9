"""A call means its function's body in that place, and the new words are free for variables."""
import json
import signal

import numpy as np
import pytest

from running import launched, wait_for_checkpoints
from support import CPU, ONE_CORE, load_outputs, lockstep, run_workunit, write_workunit

STEP = "def step(x, v, dt)\n  v -= dt * x\n  return x + dt * v, v\nend\n"


def checked(folder, body):
    return json.loads(lockstep("check", write_workunit(folder, body), "--json").stdout)


@pytest.mark.parametrize("called, pasted", [
    (STEP + "x = [1.0, 2]\nv = x * 0\nrepeat 9\nx, v = step(x, v, 0.1)\nend\noutput y = x - v",
     "x = [1.0, 2]\nv = x * 0\nrepeat 9\nv = v - 0.1 * x\nx = x + 0.1 * v\nend\noutput y = x - v"),
    # Arguments are worked out once, and draws are numbered as they are executed.
    ("def f(a, b)\nreturn b - a * a + uniform(1, 3)\nend\n"
     "output y = uniform(1, 3) / f(uniform(1, 3), f(1, uniform(1, 3))) - uniform(1, 3)",
     "p = uniform(1, 3)\na = uniform(1, 3)\nb = uniform(1, 3) - 1 + uniform(1, 3)\n"
     "output y = p / (b - a * a + uniform(1, 3)) - uniform(1, 3)"),
    # By value
    ("def f(A)\nA[0, 0] = 5\nreturn A\nend\nA = [1, 2]\noutput y = f(A) * A", "output y = [5, 4]"),
    ("def f(a, b)\nreturn b, a\nend\na = [1]\nb = [2]\na, b = f(a, b)\noutput y = hstack(a, b)",
     "output y = [2, 1]"),
    # Types and constants pass in, and constants out.
    ("def f(n, T)\nreturn ones(1, n, T)\nend\ndef g(n)\nreturn 2 * n\nend\n"
     "output y = f(g(g(1)), f(1, i32).dtype)", "output y = ones(1, 4, i32)"),
    ("n = 1\nn = 2\nparam k = 3\ndef f()\nn = k\nreturn zeros(n, n)\nend\noutput y = f()",
     "output y = zeros(3, 3)"),
    # A def hides a built-in from there on, but not from the library.
    ("a = sum([1, 2])\ndef sum(A)\nreturn 7\nend\ndef mean(A)\nreturn 0\nend\n"
     "output y = [f64(a), sum(1), var([1.0, 5])]", "output y = [3.0, 7, 4]"),
    ("def = 1\nreturn = 2\nby = [3]\ntop = 4\nsort = 5\ndtype = 6\nreturn += 1\n"
     "output y = def + return + sort(by) + top + sort + dtype", "output y = [22]"),
    ("x = 10.0\nx -= 3 - 1\nx /= 1 + 1\nx *= 2 + 1\noutput y = x", "output y = 12.0"),
    ("output y = [1 | 2 ^ 3 & 6 << 1 + 1, ~5 + 1, -9 >> 1, floor(-2.5), ceil(2.1), rint(2.5)]",
     f"output y = {[1 | 2 ^ 3 & 6 << 1 + 1, ~5 + 1, -9 >> 1, -3, 3, 2]}"),
])
def test_same_meaning(called, pasted, tmp_path):
    got, want = run_workunit(tmp_path, called)["y"], run_workunit(tmp_path, pasted)["y"]
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def test_an_error_names_the_body_and_each_call(tmp_path):
    body = "def f(A)\nreturn A @ A\nend\ndef g(A)\nreturn f(A)\nend\nx = g([1])\ny = g([1, 2])"
    message = lockstep("check", write_workunit(tmp_path, body), code=2).stderr
    assert "job.wu:3:10: " in message
    assert message.endswith("in the call of 'f' on line 6\n  in the call of 'g' on line 9\n")


def test_calls_that_double_are_refused_at_once(tmp_path):
    body = "def g0(x)\nreturn x + 1\nend\n" + "".join(
        f"def g{n + 1}(x)\nreturn g{n}(g{n}(x))\nend\n" for n in range(60)) + "output y = g60([1])"
    assert "limit" in lockstep("check", write_workunit(tmp_path, body), code=2, timeout=60).stderr


def test_a_call_counts_as_its_body(tmp_path):
    called = checked(tmp_path, STEP + "x, v = step(ones(1, 50), ones(1, 50), 0.1)\noutput y = x")
    assert called["flops"] == 4 * 50


def test_a_job_resumes_inside_a_call_and_show_opens_its_checkpoint(tmp_path):
    workunit = write_workunit(tmp_path, """
        def walk(x, steps)
          repeat steps as i
            x[i % 5, :] += sort(uniform(1, 3000))
          end
          return x
        end
        output y = walk(walk(zeros(5, 3000), 1500), 1500)""")
    lockstep("run", workunit, "-o", tmp_path / "whole.npz", *CPU)
    result, checkpoint = tmp_path / "job.npz", tmp_path / "job.npz.ckpt"
    with launched(workunit, "-o", result, *ONE_CORE, "--checkpoint-seconds", "0.01") as process:
        wait_for_checkpoints(process, checkpoint, 2)
        process.send_signal(signal.SIGTERM)
        process.wait()
    assert not result.exists() and ".x" in lockstep("show", checkpoint).stdout
    assert "resum" in lockstep("run", workunit, "-o", result, *CPU, "--no-fusion").stderr
    assert result.read_bytes() == (tmp_path / "whole.npz").read_bytes()


def test_parts_of_a_job_with_defs_merge_to_the_whole(tmp_path):
    np.save(tmp_path / "w", np.arange(3.0))
    workunit = write_workunit(tmp_path, """
        def twice(n)
          return 2 * n
        end
        param count = twice(3)
        def weighted(x)
          return sum(x * load("w.npy"))
        end
        trials twice(count) from twice(1)
          output y = weighted(sort(normal(1, 3)))
        end""")
    lockstep("run", workunit, "-o", tmp_path / "whole.npz", *CPU)
    lockstep("split", workunit, "--parts", "3", "-o", tmp_path / "parts")
    for part in (tmp_path / "parts").glob("*.wu"):
        lockstep("run", part, "-o", part.with_suffix(".npz"), *CPU)
    lockstep("merge", tmp_path / "parts", "-o", tmp_path / "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()
    assert load_outputs(tmp_path / "merged.npz")["y"].shape == (12,)


def test_updating_a_row_touches_only_that_row(tmp_path):
    workunit = write_workunit(tmp_path, """
        A = zeros(10000, 10000, f32)
        repeat 1000 as i
          A[i, :] = A[i - 1, :] + 1
          A[i + 1, :] += A[i, :]
        end
        output total = sum(A)""")
    listing = lockstep("check", workunit, "--explain").stdout
    loop = listing[listing.index("1000 rounds"):listing.index("line 8")]
    assert "for each of 1 x 10000" in loop and "for each of 10000 x 10000" not in loop
