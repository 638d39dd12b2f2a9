"""The package as users get it: in a fresh virtual environment, outside the checkout."""
import json
import re
import shutil
import sys
import zipfile

import pytest

from support import BUILD, EXAMPLES, ROOT, call

WHEELS = BUILD / "wheels"
README_JOB = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]


def install(folder, *requirements):
    """The programs of a new environment. The build from git spares CUDA's slow kernels."""
    call(sys.executable, "-m", "venv", folder / "environment")
    programs = folder / "environment/bin"
    call(programs / "pip", "install", "--quiet", *requirements, cwd=folder,
         env={"NVCC": "", "MAKEFLAGS": "", "MAKELEVEL": "0"}, timeout=1200)
    return programs


def runs_the_job_of_the_readme(programs, folder):
    printed = call(programs / "python", "-W", "error", "-c", README_JOB, cwd=folder).stdout
    assert len(README_JOB.splitlines()) <= 10 and f"# {printed.strip()} " in README_JOB
    assert call(programs / "lockstep", "--version").stdout.startswith("lockstep ")
    program, = programs.parent.glob("lib/*/site-packages/lockstep/bin/lockstep")
    assert "boinc" not in call("ldd", program).stdout
    assert program.parent.with_name("py.typed").exists()


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    wheel, = WHEELS.glob("*linux*x86_64.whl")
    return install(tmp_path_factory.mktemp("wheel"), f"{wheel}[plot]", "scipy", "nbclient",
                   "ipykernel")


def test_from_a_wheel(from_wheel, tmp_path):
    runs_the_job_of_the_readme(from_wheel, tmp_path)


def test_from_a_git_url_that_is_then_deleted(tmp_path):
    call("git", "-c", "safe.directory=*", "clone", "--quiet", "--bare", ROOT, "clone.git",
         cwd=tmp_path)
    programs = install(tmp_path, f"git+file://{tmp_path}/clone.git")
    shutil.rmtree(tmp_path / "clone.git")
    runs_the_job_of_the_readme(programs, tmp_path)


@pytest.mark.parametrize("platform, program, mark", [
    ("manylinux_2_17_x86_64", "lockstep", (18, b"\x3e\0")),  # ELF's number for the processor
    ("manylinux_2_17_aarch64", "lockstep", (18, b"\xb7\0")),
    ("win_amd64", "lockstep.exe", (0, b"MZ"))])
def test_each_wheel_has_its_own_program(platform, program, mark):
    wheel, = WHEELS.glob(f"lockstep-*-py3-none-{platform}.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read(f"lockstep/bin/{program}").startswith(mark[1], mark[0])
        assert "lockstep/bin/LICENSES.txt" in archive.namelist()


def execute(programs, notebook):
    """The outputs of each cell, as they stand at the end."""
    call(programs / "jupyter", "execute", "--inplace", notebook, cwd=notebook.parent,
         env={"HOME": str(notebook.parent), "TMPDIR": str(notebook.parent)})
    return [cell.get("outputs", []) for cell in json.loads(notebook.read_text())["cells"]]


def test_the_notebook_runs(from_wheel, tmp_path):
    shutil.copy(EXAMPLES / "coverage.ipynb", tmp_path)
    outputs = sum(execute(from_wheel, tmp_path / "coverage.ipynb"), [])
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert any("image/png" in output["data"] for output in outputs)
    assert "trials 0 to 99999" in "".join(outputs[-1]["data"]["text/html"])


WATCH_THE_BAR = '''
import os, signal, lockstep
shown = []
publish = get_ipython().display_pub.publish

def interrupt_at_the_third(data, **others):
    shown.append(data)
    publish(data, **others)
    if len(shown) == 3:
        os.kill(os.getpid(), signal.SIGINT)

get_ipython().display_pub.publish = interrupt_at_the_third
try:
    lockstep.run("lockstep 1\\nx = ones(1, 1)\\nrepeat 10 ** 12\\nx = cospi(x)\\nend\\n"
                 "output x = x", output="long.npz", backend="cpu")
except KeyboardInterrupt:
    print(sum("<progress" in data.get("text/html", "") for data in shown), shown[-1],
          os.path.exists("long.npz.ckpt"))
'''


def test_a_kernel_shows_a_bar_and_survives_an_interrupt(from_wheel, tmp_path):
    notebook = json.loads((EXAMPLES / "coverage.ipynb").read_text())
    notebook["cells"] = [{**notebook["cells"][1], "source": WATCH_THE_BAR}]
    (tmp_path / "bar.ipynb").write_text(json.dumps(notebook))
    outputs, = execute(from_wheel, tmp_path / "bar.ipynb")
    assert "".join(outputs[-1]["text"]) == "3 {'text/plain': ''} True\n"
