"""`lockstep-server install`: adds Lockstep to a project, or brings it up to date.

All that can be refused is refused before the first change. Each step leaves alone what is already
there, so an interrupted installation is finished by running it again.
"""
import contextlib
import filecmp
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from . import templates
from .distributions import PLATFORMS, Distribution
from .jobs import jobs_folder
from .project import Project
from .system import Failure, Refusal, counted, write_file
from .tiers import Tier, installed_tiers
from .versions import (Version, backend_of, offer_only, pending_folders, registered_versions,
                       release_versions, stage_versions)
from .web_form import add_preferences
from .xml_file import XmlFile, elements, field

PROGRAMS = ("lockstep", "lockstep-validator", "lockstep-server")
HOOKS = ("lockstep_check", "lockstep_compare", "lockstep_assimilate")
BOINC_TOOLS = ("xadd", "update_versions", "stage_file_native", "create_work", "cancel_jobs",
               "script_validator", "script_assimilator")
MOST_APPS, MOST_VERSIONS = 10, 99  # with more, BOINC's feeder does not start


@dataclass(frozen=True)
class Request:
    dists: list[Distribution]
    beta: bool
    new_tiers: list[Tier]
    validators: Optional[int]  # for each app; None leaves those that there are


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


def refuse_overflow(project: Project, versions: dict[Tier, list[Version]], beta: bool) -> None:
    ours = {tier.app for tier in versions}
    staying = registered_versions(project, "app_version.deprecated = 0 and app.deprecated = 0")
    others = {(app, name) for app, _, name in staying
              if app not in ours or (beta and not name.endswith("_beta"))}
    apps, count = len(ours | set(project.apps())), len(others) + sum(map(len, versions.values()))
    if apps > MOST_APPS or count > MOST_VERSIONS:
        raise Refusal(f"the project would have {apps} apps and {count} versions, but BOINC's "
                      f"feeder holds {MOST_APPS} and {MOST_VERSIONS}: take fewer tiers")


def edit_project(file: XmlFile, tier: Tier, dists: list[Distribution]) -> None:
    platforms = [{"name": dist.platform, "title": PLATFORMS[dist.platform].title} for dist in dists]
    text = templates.render("project.xml", {"app": tier.app, "title": tier.title},
                            platform=platforms)
    for tag in ("platform", "app"):
        for element in elements(text, tag):
            if field(element, "name") not in file.values(f"{tag}/name"):
                file.append("boinc", element)


def update_class(file: XmlFile, name: str, wanted: str, floors: dict[str, int]) -> None:
    """Keeps the operator's edits. But another build reaches other systems, cards and drivers, be
    they more or fewer, and a class from an earlier release lacks the limit on batches."""
    for element in elements(file.text, "plan_class"):
        if field(element, "name") == name:
            changed = element
            for tag, floor in floors.items():
                changed = re.sub(rf"(?<=<{tag}>)[^<]*", str(floor), changed)
            for limit in elements(wanted, "max_batch"):
                if "<max_batch>" not in element:
                    changed = changed.replace("</name>", f"</name>\n        {limit}", 1)
            file.text = file.text.replace(element, changed)


def edit_plan_classes(file: XmlFile, tier: Tier, dist: Distribution, beta: bool) -> list[Version]:
    """A beta has classes of its own, as BOINC offers only the latest version of each class."""
    platform = PLATFORMS[dist.platform]
    values = {"name": tier.app + platform.suffix + "_beta" * beta, "gpu_mib": tier.reported_mib,
              "f64": int(tier.f64)}
    text = templates.render("plan_classes.xml", values,
                            feature=[{"feature": name} for name in platform.cpu_features])
    classes = {name: element for element in elements(text, "plan_class")
               if backend_of(name := field(element, "name")) in dist.markers}
    for name, element in classes.items():
        if name not in file.values("plan_class/name"):
            file.append("plan_classes", element)
        update_class(file, name, element, dist.floors)
    return [Version(dist, name, beta) for name in classes]


def daemons_of(text: str, program: str, subject: str) -> list[str]:
    return [element for element in elements(text, "daemon")
            if {program, subject} <= set(field(element, "cmd").split())]


def edit_daemons(config: XmlFile, tier: Tier, validators: Optional[int]) -> None:
    count = validators or 1
    text = templates.render("daemons.xml", {"app": tier.app}, validator=[
        {"app": tier.app, "share": f" --mod {count} {number}" * (count > 1),
         "number": str(number or "")} for number in range(count)])
    present = daemons_of(config.text, "script_validator", tier.app)
    for element in present if validators and len(present) != count else []:
        config.remove(element)
    for kind in [("script_validator", tier.app), ("script_assimilator", tier.app),
                 ("lockstep-server", "audit")]:
        for element in [] if daemons_of(config.text, *kind) else daemons_of(text, *kind):
            config.append("daemons", element)


def order_by_priority(config: XmlFile) -> None:
    """Without an order the feeder ignores priorities. One that the operator chose is kept."""
    for element in elements(config.text, "cmd"):
        if field(element, ".").split()[:1] == ["feeder"] and "_order" not in element:
            ordered = element.replace("feeder", "feeder --priority_order_create_time", 1)
            config.text = config.text.replace(element, ordered)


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


def has_same_server(project: Project, programs: Path) -> bool:
    installed = project.root / "bin/lockstep-server"
    return installed.exists() and filecmp.cmp(programs / installed.name, installed, shallow=False)


def offer_versions(project: Project, versions: dict[Tier, list[Version]], beta: bool) -> None:
    folders = {tier: stage_versions(project, tier.app, versions[tier]) for tier in versions}
    release_versions(project, sum(folders.values(), []))
    for tier in versions:
        offer_only(project, folders[tier], beta)
        print(f"App {tier.app}, version {folders[tier][0].parent.name}: "
              + ", ".join(version.plan_class for version in versions[tier]))
    (project.root / "reread_db").touch()


def switch_over(project: Project, programs: Path) -> None:
    """Puts the server's programs and settings into effect.

    No daemon may run while `lockstep-server` is replaced. Python reopens that archive for each
    module, so a hook that was starting would look for the old file's modules in the new one.
    """
    # Without the first, one host could take both replicas and confirm itself.
    change_setting(project, "one_result_per_user_per_wu", "1")
    change_setting(project, "dont_generate_upload_certificates", "0")
    must_stop = project.config.changed() or not has_same_server(project, programs)
    with project.stopped() if must_stop else contextlib.nullcontext():
        copy_programs(project, programs)
        # This setting needs no restart: the upload handler reads config.xml for every request.
        enforce_upload_certificates(project)
        project.config.save()
    if not project.has_running_daemons():
        print("The project is not running: start it with bin/start.")


def install(project: Project, programs: Path, request: Request) -> None:
    refuse_missing(programs, PROGRAMS)
    refuse_missing(project.root / "bin", BOINC_TOOLS)
    refuse_harm_to_other_apps(project)
    present = installed_tiers(project.apps())
    sizes = {tier.gib for tier in [*request.new_tiers, *present]}
    if request.beta and (sizes != {tier.gib for tier in present} or request.validators):
        raise Refusal("--beta only adds versions to the apps that there are: install without it "
                      "first")
    tiers = present if request.beta else [Tier(gib, f64) for gib in sorted(sizes)
                                          for f64 in (False, True)]
    listing = XmlFile(project.root / "project.xml", "<boinc>\n</boinc>\n")
    plans = XmlFile(project.root / "plan_class_spec.xml", "<plan_classes>\n</plan_classes>\n")
    versions = {tier: [version for dist in request.dists
                       for version in edit_plan_classes(plans, tier, dist, request.beta)]
                for tier in tiers}
    for tier in tiers:
        edit_project(listing, tier, request.dists)
        edit_daemons(project.config, tier, request.validators)
    order_by_priority(project.config)
    refuse_overflow(project, versions, request.beta)

    if not request.beta:
        add_preferences(project)
    listing.save()
    plans.save()
    for tier in tiers:
        register_app(project, tier)
    offer_versions(project, versions, request.beta)
    if not request.beta:  # or else jobs are still checked and judged by the release
        switch_over(project, programs)
