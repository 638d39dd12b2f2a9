"""What `plot` draws, and the cell magic."""
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure

import lockstep
from support import LOCKSTEP


@pytest.fixture(autouse=True)
def own_program(monkeypatch, tmp_path):
    monkeypatch.setenv("LOCKSTEP_PROGRAM", str(LOCKSTEP))
    monkeypatch.chdir(tmp_path)


def drawn(statement, **options):
    result = lockstep.run(f"lockstep 1\ntrials 50 by 5\n{statement}\nend", backend="cpu")
    ax = result.plot(ax=Figure().subplots(), **options)
    return result["y"], ax.lines, [band.get_paths()[0].vertices for band in ax.collections]


def test_the_band_is_two_standard_errors():
    y, (line,), (band,) = drawn("output y = normal(1, 3)", x=[1, 2, 4])
    mean, error = y.mean(axis=0)[0], y.std(axis=0, ddof=1)[0] / 50 ** 0.5
    assert line.get_xydata() == pytest.approx(np.c_[[1, 2, 4], mean])
    assert np.unique(band[band[:, 0] == 2, 1]) == pytest.approx(mean[1] + [-2, 2] * error[[1, 1]])


def test_a_line_for_each_column():
    y, lines, bands = drawn("repeat 4\noutput y = normal(1, 2)\nend")
    assert len(bands) == 2 and lines[1].get_ydata() == pytest.approx(y.mean(axis=0)[:, 0, 1])


@pytest.mark.parametrize("summary", ["", "mean"])
def test_one_number_gives_its_running_mean(summary):
    y, (line,), (band,) = drawn(f"output {summary} y = 1e8 + sum(normal(1, 1))", errors=1)
    assert line.get_xydata()[-1] == pytest.approx([50, y.mean()], abs=1e-6)
    assert np.ptp(band[band[:, 0] == 50, 1]) == pytest.approx(2 * y.std(ddof=1) / len(y) ** 0.5,
                                                              abs=1e-6)


def test_too_much_for_lines():
    with pytest.raises(ValueError, match=r"shape \(30, 30\)"):
        drawn("output y = normal(30, 30)")


@pytest.fixture
def shell():
    shell = InteractiveShell.instance()
    lockstep.load_ipython_extension(shell)
    yield shell
    shell.reset()


CELL = 'lockstep 1\nparam k = 1  # load("Z")\noutput y = k * load("X")'


def test_a_cell_takes_variables_and_options(shell, tmp_path):
    shell.user_ns.update(X=np.eye(2), Z=1, k=3)
    shell.run_cell_magic("lockstep", "r --backend cpu -o 'my y.npz' --set k={k}", CELL)
    assert np.array_equal(shell.user_ns["r"]["y"], 3 * np.eye(2))
    assert lockstep.load("my y.npz") == shell.user_ns["r"]


def test_a_name_of_both_a_variable_and_a_file_is_refused(shell, tmp_path):
    shell.user_ns["X"] = np.eye(2)
    (tmp_path / "X").write_text("5\n")
    with pytest.raises(lockstep.Error, match="both a variable and a file"):
        shell.run_cell_magic("lockstep", "", CELL)
    assert shell.run_cell_magic("lockstep", "--backend cpu", CELL.replace('"X', '"./X'))["y"] == 5
