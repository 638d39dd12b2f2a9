"""A real BOINC client with one task and no server, cut off from every network.

LOCKSTEP_BOINC names a folder with `boinc` and `boinccmd`, if they are not on the PATH.
"""
import functools
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from boinc_slot import DIST, wait_until
from support import call

URL = "http://127.0.0.1/lockstep/"
URL_AS_NAME = "127.0.0.1_lockstep"
TASK = "job_0"
PLATFORM = "x86_64-pc-linux-gnu"
FINISHED = f"Computation for task {TASK} finished"
UPLOADING = 4  # the state of a task that has computed its result


@functools.cache
def isolation():
    """The command prefix for a new network namespace, and the reason if there is none."""
    if not shutil.which("unshare"):
        return None, "unshare is not installed"
    for prefix in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        done = call(*prefix, "true", code=None)
        if done.returncode == 0:
            return prefix, ""
    return None, done.stderr.strip()


def find_program(name):
    return (shutil.which(name, path=os.environ.get("LOCKSTEP_BOINC"))
            or pytest.skip(f"{name} is not installed, and LOCKSTEP_BOINC does not name its folder"))


def element(tag, *children, **fields):
    """XML with one element on each line, as the client's parser wants it."""
    lines = [f"<{name}/>" if value is True else f"<{name}>{value}</{name}>"
             for name, value in fields.items()]
    return "\n".join([f"<{tag}>", *lines, *children, f"</{tag}>"])


class Client:
    def __init__(self, folder):
        self.prefix, reason = isolation()
        if not self.prefix:
            pytest.skip(f"no network namespace can be made, and the client calls out: {reason}")
        self.boinc, self.boinccmd = find_program("boinc"), find_program("boinccmd")
        self.folder = folder
        self.project = folder / "projects" / URL_AS_NAME
        self.slot = folder / "slots" / "0"
        self.result = self.project / f"{TASK}_r1_0"
        self.process = None
        self.project.mkdir(parents=True)

    def configure(self, checkpoint_seconds=1, preferences="", coproc=""):
        options = element("options", coproc, no_info_fetch=1, dont_contact_ref_site=1,
                          allow_multiple_clients=1, skip_cpu_benchmarks=1, dont_use_vbox=1,
                          no_priority_change=1, ncpus=4)
        log_flags = element("log_flags", cpu_sched=1, task_debug=1, checkpoint_debug=1,
                            coproc_debug=1)
        files = {
            "cc_config.xml": element("cc_config", log_flags, options),
            "global_prefs_override.xml": element(
                "global_preferences", disk_interval=checkpoint_seconds, suspend_cpu_usage=0,
                run_if_user_active=1, run_gpu_if_user_active=1, run_on_batteries=1,
                leave_apps_in_memory=1),
            f"account_{URL_AS_NAME}.xml": element(
                "account", element("project_preferences", element("project_specific", preferences)),
                master_url=URL, authenticator="none"),
            "gui_rpc_auth.cfg": "test",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text + "\n")

    def stage(self, source, name):
        shutil.copy(source, self.project / name)
        return element("file", name=name, nbytes=source.stat().st_size, status=1,
                       **({"executable": True} if os.access(source, os.X_OK) else {}))

    def app_version(self, backend, plan_class, gpu):
        """The files of `make dist`, under other names, as a server would send them."""
        references = {"lockstep": {"main_program": True},
                      f"backend_{backend}": {"open_name": "backend"},
                      **{path.name: {"open_name": path.name, "copy_file": True}
                         for path in DIST.glob("lib*")}}
        return [*(self.stage(DIST / name, f"v100_{name}") for name in references), element(
            "app_version",
            *(element("file_ref", file_name=f"v100_{name}", **fields)
              for name, fields in references.items()),
            element("coproc", type=gpu, count=1) if gpu else "",
            app_name="lockstep", version_num=100, platform=PLATFORM, plan_class=plan_class,
            avg_ncpus=0.05 if gpu else 1, flops=1e9,
            api_version=(DIST / "api_version").read_text().strip())]

    def add_task(self, workunit, inputs=(), backend="cpu", plan_class="mt_lockstep", gpu=None):
        """With no `backend`, the app version is left to an app_info.xml."""
        logical = {"workunit": workunit, **{path.name: path for path in inputs}}
        physical = {name: f"input_{number}" for number, name in enumerate(logical)}
        state = element(
            "client_state",
            element("project", master_url=URL, project_name="Test", dont_request_more_work=True),
            element("app", name="lockstep"),
            *(self.stage(path, physical[name]) for name, path in logical.items()),
            element("file", name=self.result.name, max_nbytes=1e9, status=0, upload_url=URL),
            *(self.app_version(backend, plan_class, gpu) if backend else []),
            element("workunit",
                    *(element("file_ref", file_name=physical[name], open_name=name)
                      for name in logical),
                    name="job", app_name="lockstep", version_num=100, rsc_fpops_est=1e11,
                    rsc_fpops_bound=1e15, rsc_memory_bound=1e8, rsc_disk_bound=1e9),
            element("result", element("file_ref", file_name=self.result.name, open_name="result"),
                    name=TASK, wu_name="job", platform=PLATFORM, version_num=100,
                    plan_class=plan_class, state=2, report_deadline=time.time() + 1e6),
            platform_name=PLATFORM, user_run_request=1, user_gpu_request=1, user_network_request=3)
        (self.folder / "client_state.xml").write_text(state + "\n")

    def start(self):
        """The client is driven through a socket file in its folder."""
        environment = {name: value for name, value in os.environ.items()
                       if name not in ("DISPLAY", "LOCKSTEP_CACHE")}
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, self.boinc, "--dir", self.folder, "--gui_rpc_unix_domain"],
                cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True)
        self.wait_until(lambda: self.task().get("name") == TASK)

    def command(self, *words, code=0):
        return call(self.boinccmd, "--unix_domain", *words, cwd=self.folder, code=code).stdout

    def order(self, operation):
        self.command("--task", URL, TASK, operation)

    def task(self):
        """What `boinccmd --get_tasks` says; empty while the client does not answer."""
        return dict(re.findall(r"^ +([^:\n]+): (.*)$", self.command("--get_tasks", code=None),
                               re.MULTILINE))

    def fraction_done(self):
        return float(self.task().get("fraction done", 0))

    def app_pid(self):
        return int(self.task().get("PID", 0))

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def state(self):
        return (self.folder / "client_state.xml").read_text(errors="replace")

    def stderr(self):
        """The app's: in the slot while the task lasts, and then in what goes to the server."""
        try:
            return (self.slot / "stderr.txt").read_text(errors="replace")
        except FileNotFoundError:
            return "".join(re.findall("<stderr_txt>(.*)</stderr_txt>", self.state(), re.DOTALL))

    def wait_until(self, condition):
        def hopeless():
            return self.process.poll() not in (None, -signal.SIGKILL) or re.search(
                f"{FINISHED}|postponed|Missing coprocessor for task", self.log())
        return wait_until(condition, hopeless, lambda: self.log() + self.stderr(), pause=0.1)

    def quit(self):
        self.command("--quit")
        self.process.wait(60)

    def finish(self):
        """Waits for the task to end well, ends the client, and gives the bytes of the result."""
        self.wait_until(lambda: FINISHED in self.log())
        self.quit()
        outcome = self.state().partition("<result>")[2]
        assert f"<state>{UPLOADING}</state>" in outcome, self.log() + self.stderr()
        assert "<exit_status>0</exit_status>" in outcome
        return self.result.read_bytes()

    def close(self):
        """A terminated client ends its app first."""
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()
