"""The meaning of constants, names, params and loops, and workunits as people type them."""
import json

import numpy as np
import pytest

from agreement import difference
from support import CPU, lockstep, run_workunit


def assert_outputs(got, **want):
    assert got.keys() == want.keys()
    assert {name: difference(got[name], np.asarray(want[name])) for name in want} == \
        dict.fromkeys(want)


def test_constants_follow_python(tmp_path):
    texts = ["-2 ** 2", "2 ** 3 ** 2", "7 // -2", "-7 // 2", "7 % -2", "-7 % 2", "1 / 4", "6 / 3",
             "2 * 3 + 4 * 5 - 6 // 4 % 3", "1 - 2 - 3", "0 ** 0", "(-2) ** 63", "2 + 0.5", "-0.0",
             "-9223372036854775808", "-9223372036854775808 % -1", "9007199254740993 + 0.0",
             "abs(-3)", "5e-324 * 2", "1e-300 / 1e20", ".5 + 5. + 1E2", "--3"]
    got = run_workunit(tmp_path, "\n".join(f"output x{i} = {x}" for i, x in enumerate(texts)))
    assert_outputs(got, **{f"x{i}": eval(text) for i, text in enumerate(texts)})


def test_constants_have_the_bits_of_the_kernels(tmp_path):
    points = np.random.default_rng(5).uniform(0.001, 30, 200).tolist() + [0.5, 1.0, 5e-324]
    forms = ["exp({})", "log({})", "sinpi({})", "cospi(-{})", "sqrt({})", "{} ** 7", "3 / ({} + 1)",
             "minimum(0.0, -0.0 * {})", "maximum(-0.0 * {}, 0.0)"]
    got = run_workunit(tmp_path, "\n".join(
        f"output folded{i} = [{', '.join(map(form.format, points))}]\n"
        f"output computed{i} = {form.format(points)}" for i, form in enumerate(forms)))
    for i, form in enumerate(forms):
        assert difference(got[f"folded{i}"], got[f"computed{i}"]) is None, form


def test_constants_take_the_type_beside_them(tmp_path):
    got = run_workunit(tmp_path, """
        tenth = 0.1
        output single = tenth * ones(1, 1, f32)
        output rounded_once = 9007199791611905 * ones(1, 1, f32)
        output narrow = -2147483648 + zeros(1, 1, i32)
        output chosen = where([0.5, 0], 1, 2)
        output mixed = where([1, 0], 1, 2.5)
        output truth = 1 < 2.0
        output wrapped = i32([4294967297])""")
    assert_outputs(got, single=np.float32([[0.1]]), rounded_once=np.float32([[2**53 + 2**30]]),
                   narrow=np.int32([[-2**31]]), chosen=[[1, 2]], mixed=[[1, 2.5]], truth=1.0,
                   wrapped=np.int32([[1]]))


def test_subnormals_survive_constants_and_inputs(tmp_path):
    """The BOINC library sets flush-to-zero as it loads, which the host's own casts would obey."""
    (tmp_path / "tiny.csv").write_text("1e-40\n")
    got = run_workunit(tmp_path, 'output a = f32(1e-40)\noutput b = load("tiny.csv", f32)')
    assert_outputs(got, a=np.float32(1e-40), b=np.float32([[1e-40]]))


def test_a_condition_is_judged_in_its_own_type(tmp_path):
    got = run_workunit(tmp_path, """
        output a = where([1e-300, 0], ones(1, 1, f32), 2)
        output b = where([4294967296, 0], ones(1, 1, i32), 2)
        output c = where(f32([0.5, -0.0, 0]) / f32([1, 1, 0]), [1], 2)
        output d = where(0.5, [1, 1], [[2], [2]])""")
    assert_outputs(got, a=np.float32([[1, 2]]), b=np.int32([[1, 2]]), c=[[1, 2, 1]],
                   d=[[1, 1], [1, 1]])


def test_only_scalars_have_no_axes(tmp_path):
    got = run_workunit(tmp_path, """
        A = [[1, 2], [3, 4]]
        output element = A[sum(A), -1] + 1
        output wrapped = A[i64(1) + 1, i64(4) + 1]
        output window = A[:1, :1]
        output product = A[0, :] @ A[:, 0]
        output turned = sum(A).T
        output along = sum(sum(A), axis=0)""")
    assert_outputs(got, element=3, wrapped=2, window=[[1]], product=[[7]], turned=[[10]],
                   along=[[10]])


def test_names_through_loops(tmp_path):
    got = run_workunit(tmp_path, """
        sum = [1]   # no function's name is reserved
        X = 0.5     # replaced before it is read, so it may change
        a = 0
        b = 1
        repeat 5 as i
          two = 2
          X = [1, 2] * sum(sum) * i
          old = a
          a = b
          b = old + b
          sum = sum + 1
        end
        i = ones(two, 1, i64)
        output X = X
        output b = b * i
        output old = old""")
    assert_outputs(got, X=[[20, 40]], b=[[8], [8]], old=3)


def test_a_file_is_whole_at_each_load(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([[1, 2]]))
    got = run_workunit(tmp_path, """
        A = load("a.npy")
        A = A * 2
        repeat 2
          B = load("a.npy")
          repeat 2
            B = B + A
          end
          output B = B
        end
        output other = load("a.npy", i64)""")
    assert_outputs(got, B=np.float32([[[5, 10]]] * 2), other=[[1, 2]])


def test_settings_keep_the_type_and_reach_later_params(tmp_path):
    (tmp_path / "b c.csv").write_text("7\n")
    got = run_workunit(tmp_path, """
        param n = 1
        param twice = 2 * n
        param x = 0.5
        param file = "absent.csv"
        output a = twice
        output b = x * load(file)""", "--set", "n=9", "--set", "x=3", "--set", "file=b c.csv",
                       "--set", "n=-4")
    assert_outputs(got, a=-8, b=[[21.0]])
    manifest = json.loads(np.load(tmp_path / "job.npz")["lockstep.json"])
    assert repr(sorted(manifest["params"].items())) == "[('n', -4), ('twice', -8), ('x', 3.0)]"
    assert (manifest["format"], manifest["seed"], manifest["trials"]) == (1, 0, None)


CLEAN = 'lockstep 1\nA = [[1, 2],\n  [3, 4]] # a "note"\ntrials 2\n  output x = A * 2\nend\n'


@pytest.mark.parametrize("typed", [
    CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    CLEAN.replace("\n", "\r").encode(),
    CLEAN.replace(" ", "\t").rstrip().encode(),
    ("\n# Gr\u00f6\u00dfe\n\n" + CLEAN.replace("\n", "  \n\n")).encode(),
    CLEAN.replace('"note"', "\u201cGr\u00f6\u00dfe\u201d").encode("cp1252"),
], ids=["notepad", "carriage returns", "tabs and no last newline", "blank lines", "code page"])
def test_typing_habits_change_nothing(typed, tmp_path):
    for name, text in [("clean", CLEAN.encode()), ("typed", typed)]:
        (tmp_path / f"{name}.wu").write_bytes(text)
        lockstep("run", tmp_path / f"{name}.wu", "-o", tmp_path / f"{name}.npz", *CPU)
    assert (tmp_path / "typed.npz").read_bytes() == (tmp_path / "clean.npz").read_bytes()


def test_places_are_counted_alike_on_windows(tmp_path):
    (tmp_path / "job.wu").write_bytes("lockstep 1\r\n\r\n\tx = y\r\n".encode("utf-8-sig"))
    message = lockstep("check", tmp_path / "job.wu", code=2).stderr
    assert "job.wu:3:6: " in message and message.endswith("\n     x = y\n         ^\n")
