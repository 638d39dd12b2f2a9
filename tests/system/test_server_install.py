"""`lockstep-server install`, on a mock project."""
import fcntl
import re

import pytest

from mock_boinc_project import CONFIG, SERVER, MockProject, edit_manifest, small_dist, write_program
from support import call, lockstep

PLATFORM = "x86_64-pc-linux-gnu"
CLASSES = {"mt": "cpu", "cuda": "cuda", "opencl_nvidia": "opencl", "opencl_ati": "opencl",
           "opencl_intel_gpu": "opencl"}
APPS = ["lockstep", "lockstep_f64"]


@pytest.fixture
def project(tmp_path):
    return MockProject(tmp_path / "project").create()


@pytest.fixture
def dist(tmp_path):
    return small_dist(tmp_path / "dist")


def rebuild(dist, **values):
    (dist / "lockstep").write_bytes(b"a later release")
    edit_manifest(dist, **values)


def offered(project, app="lockstep"):
    return set(project.sql("select version_num, plan_class from app_version join app on app.id = "
                           f"appid where app.name = '{app}' and app_version.deprecated = 0"))


def texts(root, path):
    return [element.text for element in root.iterfind(path)]


def add_other_app(project, plan_class):
    project.sql("insert into app (name) values ('other')")
    project.sql(f"insert into platform (name) values ('{PLATFORM}')")
    project.sql(f"insert into app_version values (1, 1, 100, 1, '{plan_class}', 0, 0)")


def test_each_class_gets_a_version_that_names_its_back_end(project, dist):
    project.install(dist=dist)
    plans = project.xml("plan_class_spec.xml")
    assert texts(plans, "*/name") == [f"{name}_{app}" for app in APPS for name in CLASSES]
    assert set(texts(plans, "*/min_libc_version")) == {"299"}
    assert texts(plans, "*/gpu_type") == ["nvidia", "nvidia", "amd", "intel_gpu"] * 2
    assert not re.search("ati|amd|cuda|nvidia|opencl", plans.findtext("*/name"))
    assert len(project.sql("select * from app_version")) == 2 * len(CLASSES)

    for name, backend in CLASSES.items():
        version = project.xml(f"apps/lockstep/1.00/{PLATFORM}__{name}_lockstep/version.xml")
        assert version.findtext("api_version") == (dist / "api_version").read_text().strip()
        sent = {file.findtext("logical_name", "lockstep"):
                (project.root / "download" / file.findtext("physical_name")).read_bytes()
                for file in version.iter("file")}
        assert sent.pop("backend").split() == [backend.encode()]
        copied = {"LICENSES.txt", *(path.name for path in dist.glob("lib*"))}
        assert sent == {name: (dist / name).read_bytes() for name in {"lockstep", *copied}}
        assert set(texts(version, "file[copy_file]/logical_name")) == copied


def test_a_build_without_cuda_gets_no_cuda_class(project, dist):
    (dist / "backend_cuda").unlink()
    edit_manifest(dist)
    project.install(dist=dist)
    assert "cuda" not in (project.root / "plan_class_spec.xml").read_text()
    assert len(project.sql("select * from app_version")) == 2 * (len(CLASSES) - 1)


def test_config_gets_the_daemons_and_settings_and_keeps_all_else(project, dist):
    (project.root / "config.xml").chmod(0o640)
    project.install(dist=dist)
    config = project.xml("config.xml")
    assert config.findtext("config/one_result_per_user_per_wu") == "1"
    assert config.findtext("config/dont_generate_upload_certificates") == "0"
    assert config.findtext("config/ignore_upload_certificates") == "0"
    feeder, validator, assimilator, checker, _, _ = texts(config, "daemons/daemon/cmd")
    assert validator.endswith("--credit_from_wu --init_script lockstep_check "
                              "--compare_script lockstep_compare")
    assert feeder.split() == ["feeder", "--priority_order_create_time", "-d", "3"]
    assert checker.startswith("lockstep-server audit")
    assert assimilator.endswith("--script lockstep_assimilate")
    assert project.sql("select name, target_nresults from app") == [(app, 2) for app in APPS]
    lines = (project.root / "config.xml").read_text("utf-8").splitlines()
    assert len([line for line in CONFIG.splitlines() if line not in lines]) == 4
    assert (project.root / "config.xml").stat().st_mode & 0o777 == 0o640


def test_installing_again_changes_nothing_and_new_files_make_a_new_version(project, dist):
    project.install(dist=dist)
    plans = project.root / "plan_class_spec.xml"
    plans.write_text(plans.read_text().replace("<max_threads>8", "<max_threads>3"))
    before = project.contents()
    project.install(dist=dist)
    assert project.contents() == before

    rebuild(dist)
    assert "version 1.01" in project.install(dist=dist).stdout
    assert project.sql("select distinct version_num from app_version") == [(100,), (101,)]
    assert plans.read_bytes() == before[plans]


def test_an_upgrade_is_not_sent_to_hosts_whose_glibc_is_too_old(project, dist):
    project.install(dist=dist)
    rebuild(dist, least_glibc="2.100")
    project.install(dist=dist)
    assert set(texts(project.xml("plan_class_spec.xml"), "*/min_libc_version")) == {"300"}


def test_the_cuda_class_follows_the_build(project, dist):
    for card, cuda, expected in [("7.5", "13.0", ["705", "13000"]),
                                 ("6.1", "12.0", ["601", "12000"])]:
        edit_manifest(dist, least_compute_capability=card, least_cuda=cuda)
        project.install(dist=dist)
        plan = project.xml("plan_class_spec.xml").find("*[name='cuda_lockstep']")
        assert [plan.findtext("min_nvidia_compcap"), plan.findtext("min_cuda_version")] == expected


def test_the_cpu_class_asks_for_avx2_and_fma(project, dist):
    project.install(dist=dist)
    plan = project.xml("plan_class_spec.xml").find("*[name='mt_lockstep']")
    assert texts(plan, "cpu_feature") == ["avx2", "fma"]


def test_an_upgrade_keeps_jobs_for_gpus_from_an_older_cpu_class(project, dist):
    project.install(dist=dist)
    path = project.root / "plan_class_spec.xml"
    path.write_text(re.sub(r" *<max_batch>.*\n", "", path.read_text()))
    project.install(dist=dist)
    plans = project.xml("plan_class_spec.xml")
    assert texts(plans, "plan_class[max_batch='1000000000']/name") == [f"mt_{app}" for app in APPS]
    assert len(texts(plans, "*/max_batch")) == len(APPS)


def test_the_opencl_classes_keep_out_only_the_cards_that_cannot_do_the_work(project, dist):
    project.install(dist=dist)
    plans = project.xml("plan_class_spec.xml")
    assert texts(plans, "*/double_precision_fp") == ["0"] * 3 + ["1"] * 3
    amd = plans.find("*[name='opencl_ati_lockstep']")
    versions = range(*(int(amd.findtext(f"{end}_opencl_version")) for end in ("min", "max")))
    rocm, polaris, rusticl = 200, 102, 300
    assert rocm in versions and polaris not in versions and rusticl not in versions


def test_a_tier_has_its_own_app_classes_and_daemons(project, dist):
    project.install("--gpu-gib", "8", dist=dist)
    plans = project.xml("plan_class_spec.xml")
    assert plans.findtext("*[name='cuda_lockstep']/min_gpu_ram_mb") == "1843"
    assert plans.findtext("*[name='cuda_lockstep_8g']/min_gpu_ram_mb") == "7372"
    config = project.xml("config.xml")
    assert len(set(texts(config, "daemons/daemon/pid_file"))) == 9
    assert sum("--app lockstep_8g " in text for text in texts(config, "daemons/daemon/cmd")) == 2

    rebuild(dist)
    assert "App lockstep_8g, version 1.01" in project.install(dist=dist).stdout


def test_certificates_wait_for_tasks_that_have_none(project, dist):
    project.sql("insert into result (server_state, xml_doc_in) "
                "values (4, '<file_info></file_info>')")
    assert "1 unfinished task " in project.install(dist=dist).stdout
    assert project.xml("config.xml").findtext("config/ignore_upload_certificates") == "1"
    project.sql("update result set server_state = 5")
    project.install(dist=dist)
    assert project.xml("config.xml").findtext("config/ignore_upload_certificates") == "0"


def test_a_running_project_is_stopped_for_the_change_and_started_after_it(project, dist):
    write_program(project.root / "bin/stop",
                  "#!/bin/sh\ncp config.xml at_stop; (sleep 0.3; rm pid_host/*) >/dev/null 2>&1 &")
    write_program(project.root / "bin/start",
                  "#!/bin/sh\ntest ! -e pid_host/feeder.lock && cp config.xml at_start")
    with open(project.root / "pid_host/feeder.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        project.install(dist=dist)
    assert (project.root / "at_stop").read_text("utf-8") == CONFIG
    assert "lockstep_check" in (project.root / "at_start").read_text("utf-8")


def test_an_upgrade_replaces_the_hooks_program_only_while_no_daemon_runs(project, dist):
    project.install(dist=dist)
    server = project.root / "bin/lockstep-server"
    new = server.read_bytes()
    server.write_bytes(b"the last release")
    write_program(project.root / "bin/stop",
                  "#!/bin/sh\ncp bin/lockstep-server at_stop; rm pid_host/*")
    write_program(project.root / "bin/start", "#!/bin/sh\ncp bin/lockstep-server at_start")
    with open(project.root / "pid_host/feeder.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        project.install(dist=dist)
    assert (project.root / "at_stop").read_bytes() == b"the last release"
    assert (project.root / "at_start").read_bytes() == new


def test_files_can_be_signed_elsewhere(project, dist):
    (project.root / "keys/code_sign_private").unlink()
    assert "FILE.sig" in project.install(dist=dist, code=1).stderr
    # The new `lockstep check` would accept jobs that the versions on offer cannot run.
    assert not (project.root / "bin/lockstep").exists()
    for path in list(project.root.glob("apps/*/*/*/lockstep_*")):
        path.with_name(f"{path.name}.sig").touch()
    assert "version 1.00" in project.install(dist=dist).stdout


def test_other_apps_keep_their_plan_classes(project, dist):
    add_other_app(project, "sse3")
    before = project.contents()
    assert "write one that has sse3" in project.install(dist=dist, code=2).stderr
    assert project.contents() == before

    (project.root / "plan_class_spec.xml").write_text(
        "<plan_classes><plan_class><name>sse3</name></plan_class></plan_classes>")
    project.install(dist=dist)
    assert texts(project.xml("plan_class_spec.xml"), "*/name")[:2] == ["sse3", "mt_lockstep"]


@pytest.mark.parametrize("spoil, message", [
    (lambda root, dist: (root / f"apps/other/1.01/{PLATFORM}").mkdir(parents=True), "also release"),
    (lambda root, dist: (root / "plan_class_spec.xml").write_text("<plan_classes>"), "well-formed"),
    (lambda root, dist: (root / "config.xml").write_text(CONFIG.replace("daemons>", "x>")),
     "no <daemons>"),
    (lambda root, dist: (root / "config.xml").unlink(), "not a BOINC project"),
    (lambda root, dist: (root / "bin/script_validator").unlink(), "lacks script_validator"),
    (lambda root, dist: (dist / "lockstep").unlink(), "make dist"),
    (lambda root, dist: edit_manifest(dist, api_version="7'; --"), "does not hold a version"),
    (lambda root, dist: edit_manifest(dist, least_cuda=None), "what the build reaches"),
    (lambda root, dist: edit_manifest(dist, platform="arm64-apple-darwin"), "is not for"),
    (lambda root, dist: edit_manifest(dist, sources="0" * 64), "different sources"),
    (lambda root, dist: (dist / "lockstep").write_text("the prog"), "missing or damaged"),
    (lambda root, dist: (dist / "manifest.json").write_text("[1]"), "cannot read"),
    (lambda root, dist: (dist / "lib$(id).so").touch() or edit_manifest(dist), "cannot carry"),
])
def test_a_refused_installation_changes_nothing(project, dist, spoil, message):
    add_other_app(project, "")
    spoil(project.root, dist)
    before = project.contents()
    assert message in project.install(dist=dist, code=2).stderr
    assert project.contents() == before


def test_each_platform_gets_the_classes_that_suit_it(project, dist, tmp_path):
    windows = small_dist(tmp_path / "w", "lockstep.exe", platform="windows_x86_64",
                         least_glibc=None)
    arm = small_dist(tmp_path / "a", platform="aarch64-unknown-linux-gnu", least_glibc="2.17")
    for backend in "cuda", "opencl":
        (arm / f"backend_{backend}").unlink()
    edit_manifest(arm)
    project.install(dist=dist)
    project.install(windows, arm, dist=dist)
    assert offered(project) == {(100, "mt_lockstep_arm"), *(
        (100, f"{name}_lockstep{suffix}") for name in CLASSES for suffix in ("", "_win"))}
    plans = project.xml("plan_class_spec.xml")
    assert [(plans.findtext(f"*[name='mt_lockstep{suffix}']/min_libc_version"),
             len(plans.findall(f"*[name='mt_lockstep{suffix}']/cpu_feature")))
            for suffix in ("", "_win", "_arm")] == [("299", 2), ("0", 2), ("217", 0)]
    version = project.xml("apps/lockstep/1.00/windows_x86_64__cuda_lockstep_win/version.xml")
    assert version.findtext("file[main_program]/physical_name").endswith(".exe")
    assert "are both for" in project.install(dist, dist=dist, code=2).stderr
    tiers = [word for gib in (4, 8, 12, 16, 24) for word in ("--gpu-gib", gib)]
    assert "12 apps" in project.install(*tiers, dist=dist, code=2).stderr


def test_an_upgrade_withdraws_all_that_is_older(project, dist):
    project.install(dist=dist)
    (dist / "backend_cuda").unlink()
    rebuild(dist)
    assert f"no longer has {PLATFORM}__cuda_lockstep." in project.install(dist=dist).stdout
    assert offered(project) == {(101, f"{name}_lockstep") for name in CLASSES if name != "cuda"}
    assert project.sql("select distinct min_version from app") == [(101,)]


def test_a_beta_stands_beside_the_release_until_the_next(project, dist):
    assert "without it first" in project.install("--beta", dist=dist, code=2).stderr
    project.install(dist=dist)
    release = offered(project)
    (project.root / "bin/lockstep").write_text("the release")
    rebuild(dist)
    project.install("--beta", dist=dist)
    assert offered(project) - release == {(101, f"{name}_lockstep_beta") for name in CLASSES}
    assert set(project.sql("select version_num, beta from app_version")) == {(100, 0), (101, 1)}
    assert release < offered(project) and project.sql("select min_version from app")[0] == (100,)
    assert (project.root / "bin/lockstep").read_text() == "the release"
    project.install(dist=dist)
    assert offered(project) == {(102, f"{name}_lockstep") for name in CLASSES}


def test_validators_share_the_workunits(project, dist):
    for options, shares in [(["--validators", 2], ["--mod 2 0", "--mod 2 1"]),
                            ([], ["--mod 2 0", "--mod 2 1"]), (["--validators", 1], [""])]:
        project.install(*options, dist=dist)
        config = project.xml("config.xml")
        assert re.findall(r"script_validator --app lockstep (.*?) ?-d",
                          "\n".join(texts(config, "daemons/daemon/cmd"))) == shares
        logs = texts(config, "daemons/daemon/output")
        assert len(set(logs)) == len(logs) == 3 + 2 * len(shares)


def test_the_form_of_preferences_is_added_once(project, dist):
    own = project.root / "html/project/project_specific_prefs.inc"
    own.parent.mkdir(parents=True)
    names = ["edit", "parse_form", "show", "parse"]
    own.write_text("<?php\n" + "".join(f"function project_specific_prefs_{name}($x) {{}}\n"
                                       for name in names))
    for _ in range(2):
        project.install(dist=dist)
        assert re.findall(r"function (\w+)", own.read_text()) == [f"own_prefs_{n}" for n in names]
        assert own.read_text().count("lockstep_prefs.inc") == 1
    ours = own.with_name("lockstep_prefs.inc").read_text()
    assert all(f"function project_specific_prefs_{name}(" in ours for name in names)


def test_help_and_version():
    assert call(SERVER, "--version").stdout.split()[1] in lockstep("--version").stdout
    assert "bin/lockstep-server submit" in call(SERVER, "--help").stdout
