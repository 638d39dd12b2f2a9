"""App versions: the folder from `make dist`, laid out as bin/update_versions wants it."""
import json
import re
import shutil
from pathlib import Path

from . import templates
from .project import Project
from .system import Failure, Refusal, fingerprint, write_file

PLATFORM = "x86_64-pc-linux-gnu"
BACKENDS = ("cpu", "cuda", "opencl")


def backend_of(plan_class: str) -> str:
    prefix = plan_class.partition("_")[0]
    return "cpu" if prefix == "mt" else prefix


def read_manifest(path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(f"cannot read {path} ({error}): give the folder from `make dist`") from error


def cuda_floors(manifest: dict[str, object]) -> dict[str, int]:
    """The oldest card and driver that a build reaches, by the tags and units of a plan class."""
    match = re.fullmatch(r"([0-9]+)\.([0-9]) ([0-9]+)\.0",
                         f"{manifest.get('least_compute_capability')} {manifest.get('least_cuda')}")
    if not match:
        raise Refusal("the manifest does not say what the build reaches: give the folder from "
                      "`make dist`")
    return {"min_nvidia_compcap": 100 * int(match[1]) + int(match[2]),
            "min_cuda_version": 1000 * int(match[3])}


class Distribution:
    def __init__(self, folder: Path):
        manifest = read_manifest(folder / "manifest.json")
        if manifest.get("platform") != PLATFORM:
            raise Refusal(f"{folder} is not for {PLATFORM}, the only platform that this installs")
        for name in ("lockstep", "api_version", "LICENSES.txt", "backend_cpu"):
            if not (folder / name).is_file():
                raise Refusal(f"{folder} has no file '{name}': give the folder from `make dist`")
        self.program = folder / "lockstep"
        self.libraries = sorted(folder.glob("lib*.so*"))
        self.companions = [*self.libraries, folder / "LICENSES.txt"]
        self.markers = {backend: marker for backend in BACKENDS
                        if (marker := folder / f"backend_{backend}").is_file()}
        self.cuda_floors = cuda_floors(manifest) if "cuda" in self.markers else {}
        self.api_version = (folder / "api_version").read_text().strip()
        if not re.fullmatch(r"[0-9]+(\.[0-9]+){2}", self.api_version):
            raise Refusal(f"{folder / 'api_version'} does not hold a version such as 7.20.5")
        for library in self.libraries:
            if not re.fullmatch(r"[A-Za-z0-9._+-]+", library.name):
                raise Refusal(f"BOINC cannot carry a file named {library.name!r}")

    def libc_version(self) -> int:
        """The newest glibc that any of the files names, in BOINC's units."""
        return max(200 + int(minor) for path in (self.program, *self.libraries)
                   for minor in [b"0", *re.findall(rb"\0GLIBC_2\.([0-9]+)", path.read_bytes())])

    def files(self, plan_class: str) -> dict[Path, str]:
        """The physical name of each file of a version."""
        paths = [self.program, self.markers[backend_of(plan_class)], *self.companions]
        return {path: f"lockstep_{fingerprint(path)}_{path.name}" for path in paths}

    def version_xml(self, plan_class: str) -> bytes:
        names = self.files(plan_class)
        values = {"api_version": self.api_version, "program": names[self.program],
                  "backend": names[self.markers[backend_of(plan_class)]]}
        each = [{"physical_name": names[path], "logical_name": path.name}
                for path in self.companions]
        return templates.render("version.xml", values, each).encode()


def version_number(name: str) -> int:
    """BOINC's number for a folder: 1.02 is 102."""
    match = re.fullmatch(r"([0-9]+)(?:\.([0-9]+))?", name)
    return 100 * int(match[1]) + int(match[2] or 0) if match else -1


def folder_name(plan_class: str) -> str:
    return f"{PLATFORM}__{plan_class}"


def registered_versions(project: Project) -> set[tuple[str, int, str]]:
    """(app, number, name of the folder) for all that the database has."""
    rows = project.query(
        "select app.name, version_num, platform.name, plan_class from app_version "
        "join app on app.id = appid join platform on platform.id = platformid")
    return {(app, int(number), f"{platform}__{plan_class}" if plan_class else platform)
            for app, number, platform, plan_class in rows}


def pending_folders(project: Project) -> list[Path]:
    """The folders that bin/update_versions would release."""
    apps = project.column("select name from app")
    platforms = project.column("select name from platform")
    registered = registered_versions(project)
    return [folder for app in apps for folder in sorted(project.root.glob(f"apps/{app}/*/*/"))
            if (number := version_number(folder.parent.name)) >= 0
            and folder.name.partition("__")[0] in platforms
            and (app, number, folder.name) not in registered]


def choose_folder(project: Project, app: str, classes: dict[str, bytes]) -> Path:
    """The newest version's, if it holds these same files, and otherwise the next."""
    home = project.root / "apps" / app
    numbers = [number for name, number, _ in registered_versions(project) if name == app]
    numbers += [version_number(path.name) for path in home.glob("*")]
    number = max([100, *numbers])

    def folder(number: int) -> Path:
        return home / f"{number // 100}.{number % 100:02}"

    written = {name: path.read_bytes() for name in classes
               if (path := folder(number) / folder_name(name) / "version.xml").exists()}
    is_same = bool(written) and all(classes[name] == text for name, text in written.items())
    return folder(number if is_same or number not in numbers else number + 1)


def stage_version(project: Project, app: str, dist: Distribution, classes: list[str]) -> Path:
    texts = {name: dist.version_xml(name) for name in classes}
    version = choose_folder(project, app, texts)
    for name in classes:
        folder = version / folder_name(name)
        folder.mkdir(parents=True, exist_ok=True)
        for path, physical_name in dist.files(name).items():
            shutil.copyfile(path, folder / physical_name)
            (folder / physical_name).chmod(0o755 if path == dist.program else 0o644)
        write_file(folder / "version.xml", texts[name])
    return version


def release_versions(project: Project, folders: list[Path]) -> None:
    """All at once, so that one round of signing elsewhere serves every app."""
    said = project.tool("update_versions", "--noconfirm")
    registered = registered_versions(project)
    for folder in folders:
        version = folder.parent
        if (version.parent.name, version_number(version.name), folder.name) not in registered:
            raise Failure(f"update_versions did not add {version}:\n{said.strip()}\nIf the signing "
                          "key is kept elsewhere, put FILE.sig beside each file and install again.")
