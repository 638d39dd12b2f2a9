"""`lockstep debug` names the first operation that makes a NaN or an infinity."""
import pytest

from support import contents, lockstep, run_workunit, write_workunit

HIDDEN_NAN = """def accepts(ratio)
  return log(ratio) < 0
end
trials 6 from 10 as t
  count = 0.0
  repeat 5 as i
    ratios = 0.5 - f64((col_index(2, 3) == 2) * (row_index(2, 3) == 1) * (t == 13) * (i == 3))
    count += sum(accepts(ratios))
  end
  output accepted = count
end"""


def debug(folder, body, *options, code=1):
    return lockstep("debug", write_workunit(folder, body), *options, code=code)


def test_a_nan_that_reaches_no_output_is_found_and_placed(tmp_path):
    assert run_workunit(tmp_path, HIDDEN_NAN)["accepted"].tolist() == [30, 30, 30, 29, 30, 30]
    before = contents(tmp_path)
    report = debug(tmp_path, HIDDEN_NAN).stdout
    assert "job.wu:3:10: log(ratio) gives NaN at element [1, 2], trial 13, round 3 of the loop " \
        "on line 7" in report
    assert "operand ratio is -0.5" in report and "'accepts' on line 9" in report
    assert contents(tmp_path) == before


def test_one_trial_alone(tmp_path):
    assert "trial 13" in debug(tmp_path, HIDDEN_NAN, "--trial", "13").stdout
    assert "No operation" in debug(tmp_path, HIDDEN_NAN, "--trial", "12", code=0).stdout
    assert "no `trials`" in debug(tmp_path, "output x = 1", "--trial", "0", code=2).stderr


@pytest.mark.parametrize("body, blamed", [
    ("x = [1.0, 800]\noutput y = 1 / exp(x)", "exp(x) gives inf at element [0, 1]"),
    ("x = [1e300]\nunused = f32(x * 2)\noutput y = x", "f32(x * 2) gives inf"),
    ("x = [3e300, 1]\noutput y = x @ x.T", "x @ x.T gives inf"),
    ("x = [1.7e308, 1.7e308]\noutput y = sum(x)", "sum(x) gives inf"),
    ("low = -f64(1) / 0\noutput y = maximum(low, [0.0]) + low * 0", "low * 0 gives NaN"),
    ("A = [[1.0, 2], [2, 4]]\noutput y = solve(A, A + 1)", "solve(A, A + 1) gives"),
    ("output y = cholesky([[-1.0]])", "cholesky([[-1.0]]) gives NaN"),
    ("A = [1e308, 0]\nA[0, [0, 0]] += 1e308\noutput y = A", "gives inf at element [0, 0]"),
])
def test_the_first_operation_is_blamed(body, blamed, tmp_path):
    assert blamed in debug(tmp_path, body).stdout


def test_what_the_library_works_out_in_passing_is_no_fault(tmp_path):
    body = "x = [0.0, 1, 900]\noutput y = sin(x) + tanh(x) + power(x, 2) + atan2(x, x) + " \
           "eigvalsh(diag(x))"
    assert "No operation" in debug(tmp_path, body, code=0).stdout


def test_watch_prints_each_assignment(tmp_path):
    body = "def f(v)\nv *= 2\nreturn v\nend\nx = [1.5, 2]\nrepeat 2\nx[0, 1] = sum(f(x))\nend"
    shown = debug(tmp_path, body, "--watch", "x", code=0).stdout
    assert [line.split(":")[0] for line in shown.splitlines() if line.startswith("line")] == [
        "line 6", "line 8, round 0 of the loop on line 7", "line 8, round 1 of the loop on line 7"]
    assert "f64 (1, 2)" in shown and "17" in shown
    assert "14" in debug(tmp_path, body, "--watch", "v", code=0).stdout
    assert "no such variable" in debug(tmp_path, body, "--watch", "x,w", code=2).stderr
