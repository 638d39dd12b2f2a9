"""What `show` says of trials and of blocks."""
import json

import numpy as np
import pytest

from support import lockstep, run_workunit


def shown(folder, *arguments, code=0):
    return lockstep("show", folder / "job.npz", *arguments, code=code).stdout


@pytest.mark.parametrize("trials", [2, 7, 5000])
def test_quantiles_are_exact_and_leave_out_nans(trials, tmp_path):
    outputs = run_workunit(tmp_path, f"""trials {trials} from 100 as t
          output wide = exp(normal(2, 2) * 100) * sign(normal(2, 2))
          output tied = randint(1, 3, -2, 3, i32)
          output gaps = [sqrt(f32(100 - t + 3)), f32(0) / 0]
        end""")
    for output in json.loads(shown(tmp_path, "--json"))["outputs"]:
        values = outputs[output["name"]].astype(float)
        assert output["nans"] == np.isnan(values).sum()
        assert output["median"] == output["quantiles"]["0.5"]
        for level, got in output["quantiles"].items():
            with pytest.warns() if output["nans"] else np.errstate():
                want = np.nanquantile(values, float(level), axis=0)
            assert np.array(got, float) == pytest.approx(want, rel=1e-12, nan_ok=True)


def test_text_names_the_first_trial_with_a_nan(tmp_path):
    run_workunit(tmp_path,
                 "output other = 1\ntrials 9 from 20 as t\noutput y = sqrt(f64(24 - t))\nend")
    assert shown(tmp_path, "y").splitlines() == [
        "y: f64 (9,), 4 NaN (first in trial 25), mean +/- standard error over 9 trials",
        "  nan +/- nan", "  median [2.5%, 97.5%]", "  1.4142 [0.1, 1.9732]"]
    assert json.loads(shown(tmp_path, "y", "--json"))["outputs"][0]["first_nan_trial"] == 25
    assert "it has other, y" in lockstep("show", tmp_path / "job.npz", "z", code=2).stderr


def test_blocks_are_combined_as_they_were_made(tmp_path):
    run_workunit(tmp_path, """trials 6 by 2 as t
          output sum total = [t, 9007199254740993]
          output mean average = f64(t)
          output min least = t - 3
          output max most = f32(t)
          output top 2 best = t
        end""")
    assert shown(tmp_path).partition("\n\n")[2].splitlines() == [
        "total: i64 (3, 1, 2), sum over 3 blocks of 2 trials",
        "                 15  54043195528445958",
        "average: f64 (3,), mean +/- standard error over 3 blocks of 2 trials", "  2.5 +/- 1.2",
        "least: i64 (3,), min over 3 blocks of 2 trials", "  -3",
        "most: f32 (3,), max over 3 blocks of 2 trials", "  5",
        "best: i64 (3, 2), top of each of 3 blocks of 2 trials, best first",
        "  1  0", "  3  2", "  5  4"]
    outputs = json.loads(shown(tmp_path, "--json"))["outputs"]
    assert [each["summary"] for each in outputs] == ["sum", "mean", "min", "max", "top"]
