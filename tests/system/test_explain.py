"""What `lockstep check` tells of the compiled program, with fusion and without."""
import json
import re

from support import lockstep, write_workunit

JOB = """# a comment, and a statement on two lines
trials 6
  x = uniform(2,
              2)

  repeat 50
    x = x / 2
    x = x + uniform(2, 2)
  end
  output y = x
end"""


def test_explain_names_the_source_lines(tmp_path):
    shown = lockstep("check", write_workunit(tmp_path, JOB), "--explain", "--no-fusion").stdout
    lines = re.findall(r"line (\d+): kernel", shown)
    assert set(lines) == {"4", "8", "9", "11"}


def test_steps_count_batches_and_a_loop_inside_a_kernel_once(tmp_path):
    def steps(*options):
        workunit = write_workunit(tmp_path, JOB)
        return json.loads(lockstep("check", workunit, "--json", *options).stdout)["steps"]

    assert 1 <= steps() <= 3 and steps("--no-fusion") >= 6 * 50 * 2


def test_explain_has_no_json(tmp_path):
    workunit = write_workunit(tmp_path, JOB)
    assert "one of" in lockstep("check", workunit, "--explain", "--json", code=2).stderr
