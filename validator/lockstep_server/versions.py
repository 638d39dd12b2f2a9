"""App versions: laid out as bin/update_versions wants them, released, and withdrawn."""
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import templates
from .distributions import Distribution
from .project import Project
from .system import Failure, fingerprint, write_file


def backend_of(plan_class: str) -> str:
    prefix = plan_class.partition("_")[0]
    return "cpu" if prefix == "mt" else prefix


@dataclass(frozen=True)
class Version:
    """Of an app, for one platform and plan class."""
    dist: Distribution
    plan_class: str
    beta: bool

    @property
    def folder_name(self) -> str:
        return f"{self.dist.platform}__{self.plan_class}"

    def files(self) -> dict[Path, str]:
        """The physical name of each."""
        dist = self.dist
        paths = [dist.program, dist.markers[backend_of(self.plan_class)], *dist.companions]
        return {path: f"lockstep_{fingerprint(path)}_{path.name}" for path in paths}

    def xml(self) -> bytes:
        (_, program), (_, backend), *companions = self.files().items()
        values = {"api_version": self.dist.api_version, "program": program, "backend": backend}
        return templates.render(
            "version.xml", values, beta=[{}] * self.beta,
            companion=[{"physical_name": name, "logical_name": path.name}
                       for path, name in companions]).encode()


def version_number(name: str) -> int:
    """BOINC's number for a folder: 1.02 is 102."""
    match = re.fullmatch(r"([0-9]+)(?:\.([0-9]+))?", name)
    return 100 * int(match[1]) + int(match[2] or 0) if match else -1


def registered_versions(project: Project, condition: str = "1") -> dict[tuple[str, int, str], str]:
    """The id in the database of each (app, number, name of the folder)."""
    rows = project.query(
        "select app_version.id, app.name, version_num, platform.name, plan_class from app_version "
        f"join app on app.id = appid join platform on platform.id = platformid where {condition}")
    return {(app, int(number), f"{platform}__{plan_class}" if plan_class else platform): key
            for key, app, number, platform, plan_class in rows}


def pending_folders(project: Project) -> list[Path]:
    """The folders that bin/update_versions would release."""
    apps = project.column("select name from app")
    platforms = project.column("select name from platform")
    registered = registered_versions(project)
    return [folder for app in apps for folder in sorted(project.root.glob(f"apps/{app}/*/*/"))
            if (number := version_number(folder.parent.name)) >= 0
            and folder.name.partition("__")[0] in platforms
            and (app, number, folder.name) not in registered]


def choose_folder(project: Project, app: str, texts: dict[str, bytes]) -> Path:
    """The newest version's, if it holds these same files, and otherwise the next."""
    home = project.root / "apps" / app
    numbers = [number for name, number, _ in registered_versions(project) if name == app]
    numbers += [version_number(path.name) for path in home.glob("*")]
    number = max([100, *numbers])

    def folder(number: int) -> Path:
        return home / f"{number // 100}.{number % 100:02}"

    written = {name: path.read_bytes() for name in texts
               if (path := folder(number) / name / "version.xml").exists()}
    is_same = bool(written) and all(texts[name] == text for name, text in written.items())
    return folder(number if is_same or number not in numbers else number + 1)


def stage_versions(project: Project, app: str, versions: list[Version]) -> list[Path]:
    texts = {version.folder_name: version.xml() for version in versions}
    home = choose_folder(project, app, texts)
    for version in versions:
        folder = home / version.folder_name
        folder.mkdir(parents=True, exist_ok=True)
        for path, physical_name in version.files().items():
            shutil.copyfile(path, folder / physical_name)
            (folder / physical_name).chmod(0o755 if path == version.dist.program else 0o644)
        write_file(folder / "version.xml", texts[version.folder_name])
    return [home / name for name in texts]


def key_of(folder: Path) -> tuple[str, int, str]:
    return folder.parent.parent.name, version_number(folder.parent.name), folder.name


def release_versions(project: Project, folders: list[Path]) -> None:
    """All at once, so that one round of signing elsewhere serves every app."""
    said = project.tool("update_versions", "--noconfirm")
    registered = registered_versions(project)
    for folder in folders:
        if key_of(folder) not in registered:
            raise Failure(f"update_versions did not add {folder.parent}:\n{said.strip()}\nIf the "
                          "signing key is kept elsewhere, put FILE.sig beside each file and "
                          "install again.")


def offer_only(project: Project, folders: list[Path], beta: bool) -> None:
    """Withdraws the app's other versions, or for a beta its other betas.

    The least version also stops the builds that volunteers run in place of the project's.
    """
    app, number, _ = key_of(folders[0])
    rivals = f"app.name = '{app}'" + (" and app_version.beta != 0" if beta else "")
    ours = set(map(key_of, folders))
    offered = registered_versions(project, f"{rivals} and app_version.deprecated = 0")
    for name in sorted({key[2] for key in offered} - {folder.name for folder in folders}):
        print(f"App {app} no longer has {name}.")
    for key, row in registered_versions(project, rivals).items():
        if (key in ours) != (key in offered):
            project.query(f"update app_version set deprecated = {int(key not in ours)} "
                          f"where id = {row}")
    if not beta:
        project.query(f"update app set min_version = {number} "
                      f"where name = '{app}' and min_version < {number}")
