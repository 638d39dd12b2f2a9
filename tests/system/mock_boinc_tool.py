"""Stands in for `mysql` and for BOINC's server tools, by the name that it is called under.

Each keeps the habits of the real one that matter to Lockstep, exit code 0 on some failures among
them. SQLite is the database. $MOCK_PROJECT is the project; $MOCK_BREAK names a workunit that
create_work is to drop without an error.
"""
import os
import sqlite3
import sys

root = os.environ["MOCK_PROJECT"]
database = sqlite3.connect(f"{root}/database", isolation_level=None)
database.execute("pragma synchronous = off")


def read_xml(path):
    from xml.etree import ElementTree
    return ElementTree.parse(path).getroot()


def find_id(table, name):
    return next((row[0] for row in database.execute(
        f"select id from {table} where name = ?", [name])), None)


def publish(path, name):
    with open(path, "rb") as file:
        content = file.read()
    target = f"download/{name}"
    if os.path.exists(target):
        with open(target, "rb") as file:
            if file.read() != content:
                sys.exit(f"{name}: BOINC files are immutable")
    else:
        with open(target, "wb") as file:
            file.write(content)


def mysql(*options):
    assert os.environ["MYSQL_PWD"] == "p&ss word"
    assert {"--host=db", "--port=3307", "--user=boincadm", "--database=test"} <= set(options)
    for row in database.execute(sys.stdin.read()):
        print(*row, sep="\t")


def xadd():
    for element in read_xml("project.xml"):
        if not find_id(element.tag, element.findtext("name")):
            database.execute(f"insert into {element.tag} (name) values (?)",
                             [element.findtext("name")])


def update_versions(option):
    import glob
    assert option == "--noconfirm"
    for folder in glob.glob("apps/*/*/*"):
        _, app, version, target = folder.split("/")
        platform, _, plan_class = target.partition("__")
        for name in set(os.listdir(folder)) - {"version.xml"}:
            if not name.endswith(".sig"):
                if not any(map(os.path.exists, ["keys/code_sign_private", f"{folder}/{name}.sig"])):
                    print(f"Error: no .sig file for {name}, and no code signing private key")
                    return
                publish(f"{folder}/{name}", name)
        database.execute("insert or ignore into app_version values (null, ?, ?, ?, ?, 0, ?)", [
            find_id("app", app), round(100 * float(version)), find_id("platform", platform),
            plan_class, int(read_xml(f"{folder}/version.xml").findtext("beta", "0"))])


def stage_file_native(folder):
    for name in os.listdir(folder):
        publish(f"{folder}/{name}", name)
        open(f"download/{name}.md5", "w").close()


def create_workunit(options, name, template_path, own_files):
    template = read_xml(template_path)
    files = [info.findtext("physical_name") or own_files.pop(0)
             for info in template.iter("file_info")]
    assert not own_files and all(os.path.exists(f"download/{name}") for name in files)
    with open(template_path) as file:
        database.execute(
            "insert into workunit values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0)",
            [name, options["--appname"], float(options["--credit"]), file.read(),
             options["--result_template"], " ".join(files), int(options["--batch"]),
             int(options["--priority"]), find_id("app", options["--appname"]),
             *(int(template.findtext(f"*/rsc_{kind}_bound")) for kind in ("memory", "disk"))])


def create_work(*words):
    options = dict(zip(words[:-1:2], words[1::2]))
    assert words[-1] == "--stdin"
    assert find_id("app", options["--appname"]) and os.path.exists(options["--result_template"])
    for line in sys.stdin:
        _, name, _, template_path, *own_files = line.split()
        if name != os.environ.get("MOCK_BREAK"):
            create_workunit(options, name, template_path, own_files)


def cancel_jobs(first, last):
    database.execute("update workunit set error_mask = error_mask | 16 where id between ? and ?",
                     [int(first), int(last)])


globals()[os.path.basename(sys.argv[0])](*sys.argv[1:])
