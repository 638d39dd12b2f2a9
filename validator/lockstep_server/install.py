"""`lockstep-server install`: adds Lockstep to a project, or brings it up to date.

All that can be refused is refused before the first change. Each step leaves alone what is already
there, so an interrupted installation is finished by running it again.
"""
import re
from pathlib import Path

from . import templates
from .jobs import jobs_folder
from .project import Project
from .system import Failure, Refusal, counted, write_file
from .tiers import Tier, installed_tiers
from .versions import (PLATFORM, Distribution, backend_of, folder_name, pending_folders,
                       release_versions, stage_version)
from .xml_file import XmlFile, elements, field

PROGRAMS = ("lockstep", "lockstep-validator", "lockstep-server")
HOOKS = ("lockstep_check", "lockstep_compare", "lockstep_assimilate")
BOINC_TOOLS = ("xadd", "update_versions", "stage_file_native", "create_work", "script_validator",
               "script_assimilator")


def refuse_missing(folder: Path, names: tuple[str, ...]) -> None:
    missing = [name for name in names if not (folder / name).is_file()]
    if missing:
        raise Refusal(f"{folder} lacks {', '.join(missing)}")


def refuse_harm_to_other_apps(project: Project) -> None:
    for folder in pending_folders(project):
        if not installed_tiers([folder.parent.parent.name]):
            raise Refusal(f"bin/update_versions would also release {folder}: "
                          "release it yourself, or move it away")
    if not (project.root / "plan_class_spec.xml").exists():
        in_use = project.column("select distinct plan_class from app_version where deprecated = 0 "
                                "and plan_class != '' and plan_class not like '%lockstep%'")
        if in_use:
            raise Refusal("Lockstep needs a plan_class_spec.xml, which turns off the scheduler's "
                          f"built-in plan classes. First write one that has {', '.join(in_use)}.")


def edit_project(file: XmlFile, tier: Tier) -> None:
    text = templates.render("project.xml",
                            {"app": tier.app, "title": tier.title, "platform": PLATFORM})
    for tag in ("platform", "app"):
        element, = elements(text, tag)
        if field(element, "name") not in file.values(f"{tag}/name"):
            file.append("boinc", element)


def raise_libc_floor(file: XmlFile, plan_class: str, libc: int) -> None:
    """A later build may need a later glibc, and would not start on hosts without it."""
    for element in elements(file.text, "plan_class"):
        floor = field(element, "min_libc_version")
        if field(element, "name") == plan_class and floor.isdigit() and int(floor) < libc:
            raised = re.sub(r"(?<=<min_libc_version>)[^<]*", str(libc), element)
            file.text = file.text.replace(element, raised)


def set_cuda_floors(file: XmlFile, plan_class: str, floors: dict[str, int]) -> None:
    """A build with another toolkit reaches other cards and drivers, be they more or fewer."""
    for element in elements(file.text, "plan_class"):
        if field(element, "name") == plan_class:
            changed = element
            for tag, floor in floors.items():
                changed = re.sub(rf"(?<=<{tag}>)[^<]*", str(floor), changed)
            file.text = file.text.replace(element, changed)


def edit_plan_classes(file: XmlFile, tier: Tier, dist: Distribution) -> list[str]:
    """Returns the classes that the distribution has a back end for."""
    libc = dist.libc_version()
    text = templates.render("plan_classes.xml",
                            {"app": tier.app, "gpu_mib": tier.reported_mib, "libc": libc,
                             "f64": int(tier.f64)})
    classes = {name: element for element in elements(text, "plan_class")
               if backend_of(name := field(element, "name")) in dist.markers}
    for name, element in classes.items():
        if name not in file.values("plan_class/name"):
            file.append("plan_classes", element)
        raise_libc_floor(file, name, libc)
        set_cuda_floors(file, name, dist.cuda_floors)
    return list(classes)


def edit_daemons(config: XmlFile, tier: Tier) -> None:
    present = [set(command.split()) for command in config.values("daemons/daemon/cmd")]
    for element in elements(templates.render("daemons.xml", {"app": tier.app}), "daemon"):
        program = field(element, "cmd").split()[0]
        if not any({program, tier.app} <= words for words in present):
            config.append("daemons", element)


def change_setting(project: Project, name: str, value: str) -> None:
    if project.setting(name) != value:
        project.config.set("config", name, value)
        print(f"config.xml: <{name}> becomes {value}, for the whole project.")


def enforce_upload_certificates(project: Project) -> None:
    """Waits for the tasks that were made without one, as their uploads would be turned away."""
    if project.setting("ignore_upload_certificates") == "0":
        return
    unsigned, = project.column("select count(*) from result where server_state in (2, 4) "
                               "and xml_doc_in not like '%<xml_signature>%'")
    if unsigned == "0":
        change_setting(project, "ignore_upload_certificates", "0")
    else:
        print("Upload certificates are not enforced yet, because of "
              f"{counted(int(unsigned), 'unfinished task')} without one. Install again later.")


def copy_programs(project: Project, programs: Path) -> None:
    for name in PROGRAMS:
        write_file(project.root / "bin" / name, (programs / name).read_bytes(), 0o775)
    for name in HOOKS:
        write_file(project.root / "bin" / name, templates.read("hook.sh").encode(), 0o775)
    jobs_folder(project.root).mkdir(exist_ok=True)


def register_app(project: Project, tier: Tier) -> None:
    said = project.tool("xadd")
    if tier.app not in project.apps():
        raise Failure(f"the app {tier.app} is deprecated, or xadd did not add it:\n{said.strip()}")
    # Adaptive replication. It acts only on the jobs that ask for a single result.
    project.query("update app set target_nresults = 2 "
                  f"where name = '{tier.app}' and target_nresults < 2")


def install(project: Project, programs: Path, dist: Distribution, new_tiers: list[Tier]) -> None:
    refuse_missing(programs, PROGRAMS)
    refuse_missing(project.root / "bin", BOINC_TOOLS)
    refuse_harm_to_other_apps(project)
    sizes = {tier.gib for tier in [*new_tiers, *installed_tiers(project.apps())]}
    tiers = [Tier(gib, f64) for gib in sorted(sizes) for f64 in (False, True)]
    listing = XmlFile(project.root / "project.xml", "<boinc>\n</boinc>\n")
    plans = XmlFile(project.root / "plan_class_spec.xml", "<plan_classes>\n</plan_classes>\n")
    classes = {}
    for tier in tiers:
        edit_project(listing, tier)
        classes[tier] = edit_plan_classes(plans, tier, dist)
        edit_daemons(project.config, tier)

    copy_programs(project, programs)
    listing.save()
    plans.save()
    for tier in tiers:
        register_app(project, tier)
    versions = {tier: stage_version(project, tier.app, dist, classes[tier]) for tier in tiers}
    release_versions(project, [versions[tier] / folder_name(name)
                               for tier in tiers for name in classes[tier]])
    for tier in tiers:
        print(f"App {tier.app}, version {versions[tier].name}: {', '.join(classes[tier])}")

    # Without the first, one host could take both replicas and confirm itself.
    change_setting(project, "one_result_per_user_per_wu", "1")
    change_setting(project, "dont_generate_upload_certificates", "0")
    if project.config.changed():
        with project.stopped():
            enforce_upload_certificates(project)
            project.config.save()
    else:  # the upload handler reads config.xml for every request
        enforce_upload_certificates(project)
        project.config.save()
    if not project.has_running_daemons():
        print("The project is not running: start it with bin/start.")
