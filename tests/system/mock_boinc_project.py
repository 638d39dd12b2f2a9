"""A BOINC project without a server: its folders and files, and mock_boinc_tool.py for its tools.

The hooks are called as BOINC's daemons call them: by a shell in PROJECT/tmp_HOST, as ../bin/NAME,
on PROJECT/upload/HEX/WORKUNIT_REPLICA_rRANDOM_0.
"""
import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path
from xml.etree import ElementTree

from support import BUILD, CPU, call, lockstep

SERVER = BUILD / "lockstep-server"
DIST = BUILD / "dist"
TOOLS = ["mysql", "xadd", "update_versions", "stage_file_native", "create_work", "cancel_jobs"]

CONFIG = """<?xml version="1.0" ?>
<boinc>
    <config>
        <long_name>Zürich@home</long_name>
        <db_user>boincadm</db_user>
        <db_name>test</db_name>
        <db_passwd>p&amp;ss word</db_passwd>
        <db_host>db:3307</db_host>
        <!-- was: <one_result_per_user_per_wu>1</one_result_per_user_per_wu> </daemons> -->
        <one_result_per_user_per_wu>0</one_result_per_user_per_wu>
        <dont_generate_upload_certificates>1</dont_generate_upload_certificates>
        <ignore_upload_certificates>1</ignore_upload_certificates>
    </config>
    <daemons>
        <daemon>
            <cmd>feeder -d 3 </cmd>
        </daemon>
    </daemons>
</boinc>
"""

SCHEMA = """
create table platform (id integer primary key, name);
create table app (id integer primary key, name, deprecated default 0, target_nresults default 0,
                  min_version default 0);
create table app_version (id integer primary key, appid, version_num, platformid, plan_class,
                          deprecated default 0, beta default 0,
                          unique (appid, version_num, platformid, plan_class));
create table workunit (id integer primary key, name unique, app, credit, input_template,
                       output_template, files, batch, priority, appid, rsc_memory_bound,
                       rsc_disk_bound, canonical_resultid default 0, error_mask default 0,
                       need_validate default 0, assimilate_state default 0);
create table result (server_state, xml_doc_in, name, workunitid, userid default 0, hostid,
                     create_time, sent_time default 0, validate_state default 0, app_version_id,
                     app_version_num);
create table host (userid, rpc_time, m_nbytes, d_free, p_ngpus);
create table batch (id integer primary key check (id > 0), user_id, create_time, logical_start_time,
                    logical_end_time, est_completion_time, njobs, fraction_done, nerror_jobs, state,
                    completion_time, credit_estimate, credit_canonical, credit_total, name, app_id,
                    project_state, description, expire_time);
"""


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def edit_manifest(dist, **values):
    """With the hashes and back ends of the files that are there now."""
    path = dist / "manifest.json"
    files = sorted(set(dist.iterdir()) - {path})
    path.write_text(json.dumps(json.loads(path.read_text()) | values | {
        "sha256": {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files},
        "backends": [file.name[8:] for file in files if file.name.startswith("backend_")]}))


def small_dist(folder, program="lockstep", **values):
    """With every back end, and a small file for the program, which install only copies."""
    shutil.copytree(DIST, folder, ignore=shutil.ignore_patterns("lockstep"))
    (folder / program).write_text(f"the program in {folder.name}")
    (folder / "backend_cuda").write_text("cuda\n")
    edit_manifest(folder, **{"program": program, "least_glibc": "2.99", "least_cuda": "13.0",
                             "least_compute_capability": "7.5", **values})
    return folder


class MockProject:
    def __init__(self, root):
        self.root = root
        self.environment = {"MOCK_PROJECT": str(root), "PATH": os.pathsep.join(
            [str(root / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])}

    def create(self):
        for name in "apps bin download keys pid_host templates tmp_host upload".split():
            (self.root / name).mkdir(parents=True)
        (self.root / "config.xml").write_text(CONFIG, "utf-8")
        (self.root / "project.xml").write_text("<boinc>\n</boinc>\n")
        for name in "keys/code_sign_private", "bin/script_validator", "bin/script_assimilator":
            (self.root / name).touch()
        source = Path(__file__).with_name("mock_boinc_tool.py").read_text()
        for name in TOOLS:
            write_program(self.root / "bin" / name, f"#!{sys.executable} -S\n{source}")
        for statement in SCHEMA.split(";"):
            self.sql(statement)
        return self

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.root / "database")) as database, database:
            database.execute("pragma synchronous = off")
            return database.execute(statement).fetchall()

    def xml(self, name):
        return ElementTree.parse(self.root / name).getroot()

    def contents(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def install(self, *options, dist=DIST, code=0):
        return call(SERVER, "install", "--project", self.root, dist, *options, code=code,
                    env=self.environment)

    def server(self, *arguments, code=0, env=None):
        return call("bin/lockstep-server", *arguments, code=code, cwd=self.root,
                    env={**self.environment, **(env or {})})

    def hook(self, name, *arguments, code=0):
        command = " ".join(map(str, [f"../bin/lockstep_{name}", *arguments]))
        done = call("sh", "-c", command, code=code, cwd=self.root / "tmp_host",
                    env=self.environment)
        return done.stdout + done.stderr

    def workunits(self):
        return [name for name, in self.sql("select name from workunit order by name")]

    def input_template(self, workunit):
        (text,), = self.sql(f"select input_template from workunit where name = '{workunit}'")
        return ElementTree.fromstring(text)

    def compute(self, workunit, slot, options=CPU):
        """The result of a workunit, from nothing but the files that a client would download."""
        (files,), = self.sql(f"select files from workunit where name = '{workunit}'")
        slot.mkdir()
        for name, logical in zip(files.split(), self.input_template(workunit).iter("open_name")):
            (slot / logical.text).symlink_to(self.root / "download" / name)
        lockstep("run", slot / "workunit", "-o", slot / "result", *options)
        return (slot / "result").read_bytes()

    def upload(self, workunit, replica, content):
        name = f"{workunit}_{replica}_r835719422_0"
        folder = int(hashlib.md5(name.encode()).hexdigest()[1:8], 16) % 1024
        path = self.root / "upload" / f"{folder:x}" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path
