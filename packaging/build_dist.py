"""Builds the binary, and replaces dist/ with this platform's packages of it."""

import argparse
import configparser
import gzip
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from notices import format_notices, read_output

PACKAGING = Path(__file__).resolve().parent
REPOSITORY = PACKAGING.parent
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]
IS_LINUX = sys.platform == "linux"
MACHINE = platform.machine().replace("arm64", "aarch64")
PLATFORM = f"{'macos' if sys.platform == 'darwin' else sys.platform}-{MACHINE}"

# A static binary runs on glibc and musl alike. The pip of Python 2.7 knows only the older tags.
WHEEL_TAGS = {
    "linux-x86_64": "manylinux1_x86_64.manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux-aarch64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "macos-x86_64": "macosx_10_12_x86_64",
    "macos-aarch64": "macosx_11_0_arm64",
}
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
COMPLETION_PATHS = {
    "bash": "share/bash-completion/completions/ilion",
    "fish": "share/fish/vendor_completions.d/ilion.fish",
    "zsh": "share/zsh/site-functions/_ilion",
}


@dataclass
class Build:
    work_directory: Path
    output_directory: Path

    @property
    def prefix(self) -> Path:
        """The files of an installation, as they lie under /usr/local."""
        return self.work_directory / "prefix"

    @property
    def binary(self) -> Path:
        return self.prefix / "bin/ilion"

    @property
    def notices(self) -> Path:
        return self.prefix / "share/doc/ilion/THIRD-PARTY-NOTICES"


def run_command(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def write_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)


def compile_static_nss() -> Path:
    """The object's name has its source's hash, so that Cargo links again after a change."""
    source = PACKAGING / "static_nss.c"
    output = PACKAGING / f".tools/static_nss-{hashlib.sha256(source.read_bytes()).hexdigest()}.o"
    run_command("cc", "-Wall", "-Wextra", "-Werror", "-O2", "-fPIC", "-c", source, "-o", output)
    return output


def compile_binary(profile: str) -> Path:
    """The flags apply to the last crate only, so Cargo reuses the rest of a usual build."""
    flags = ["-Cstrip=symbols"]
    if IS_LINUX:
        flags += ["-Ctarget-feature=+crt-static", f"-Clink-arg={compile_static_nss()}"]
    messages = read_output(
        *("cargo", "rustc", "--locked", "--bin=ilion", f"--profile={profile}"),
        *("--message-format=json-render-diagnostics", "--", *flags),
    )
    [path] = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    return Path(path)


def populate_prefix(build: Build, binary: Path) -> None:
    write_file(build.binary, binary.read_bytes(), mode=0o755)
    for shell, path in COMPLETION_PATHS.items():
        script = read_output(str(build.binary), "completions", shell)
        write_file(build.prefix / path, f"{script}\n".encode())
    man_directory = build.prefix / "share/man/man1"
    man_directory.mkdir(parents=True)
    run_command(build.binary, "man-pages", man_directory)
    write_file(build.notices, format_notices().encode())
    for pattern in "LICENSE", "README.md", "CHANGELOG.md", "docs/*.*":
        for document in Path().glob(pattern):
            write_file(build.notices.parent / document, document.read_bytes())
    if IS_LINUX:
        unit = (PACKAGING / "ilion.service").read_bytes()
        write_file(build.prefix / "lib/systemd/system/ilion.service", unit)


def list_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_file())


def build_archive(build: Build) -> None:
    """It has no directory entries, which would change the owners of those in /usr/local."""
    name = f"ilion-{VERSION}-{PLATFORM}"
    with tarfile.open(build.output_directory / f"{name}.tar.gz", "w:gz") as archive:
        for path in list_files(build.prefix):
            archive.add(
                path,
                name / path.relative_to(build.prefix),
                filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False),
            )


def build_wheel(build: Build) -> None:
    source = build.work_directory / "wheel"
    shutil.copytree(REPOSITORY / "rigs/pytest/pytest_ilion", source / "pytest_ilion")
    write_file(source / "pytest_ilion/bin/ilion", build.binary.read_bytes(), mode=0o755)
    for path in REPOSITORY / "rigs/pytest/pyproject.toml", REPOSITORY / "LICENSE", build.notices:
        shutil.copy(path, source)

    config = configparser.ConfigParser()
    config.read(REPOSITORY / "rigs/pytest/setup.cfg")
    config["metadata"].update(version=VERSION, license_files=f"LICENSE, {build.notices.name}")
    config["options.package_data"]["pytest_ilion"] += ", bin/ilion"
    config["options.entry_points"]["console_scripts"] = "\nilion = pytest_ilion.binary:exec_binary"
    with (source / "setup.cfg").open("w") as file:
        config.write(file)

    run_command(
        *(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"),
        *("--wheel-dir", build.output_directory, source),
    )
    [wheel] = build.output_directory.glob("*.whl")
    run_command(
        *(sys.executable, "-m", "wheel", "tags", "--remove", "--python-tag=py2.py3"),
        *(f"--platform-tag={WHEEL_TAGS[PLATFORM]}", wheel),
    )


def build_jars(build: Build) -> None:
    run_command(
        *(REPOSITORY / "rigs/build-jars", "--notices", build.notices),
        *(build.output_directory / "maven", f"{PLATFORM}={build.binary}"),
    )


def build_deb(build: Build) -> None:
    root = build.work_directory / "deb"
    share = root / "usr/share"
    shutil.copytree(build.prefix, root / "usr")
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    (share / "doc/ilion/LICENSE").rename(share / "doc/ilion/copyright")
    for page in list_files(share / "man"):
        write_file(page.with_suffix(".1.gz"), gzip.compress(page.read_bytes()))
        page.unlink()

    files = list_files(root)
    control = (PACKAGING / "debian/control").read_text()
    control = control.format(
        version=VERSION,
        architecture=DEBIAN_ARCHITECTURES[MACHINE],
        installed_kibibytes=sum(path.stat().st_size for path in files) // 1024,
    )
    write_file(root / "DEBIAN/control", control.encode())
    for name in "postinst", "prerm", "postrm":
        write_file(root / "DEBIAN" / name, (PACKAGING / "debian" / name).read_bytes(), mode=0o755)
    # The dpkg of Debian 11 cannot read Zstandard, which is Ubuntu's default.
    run_command("dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, build.output_directory)


def main() -> None:
    builders = {"archive": build_archive, "wheel": build_wheel, "jars": build_jars}
    if IS_LINUX and shutil.which("dpkg-deb"):
        builders["deb"] = build_deb
    parser = argparse.ArgumentParser(prog="packaging/build-dist", description=__doc__)
    parser.add_argument("packages", nargs="*", choices=builders, help="default: all")
    parser.add_argument("--profile", default="dist", help="Cargo's profile (default: dist)")
    arguments = parser.parse_args()
    if PLATFORM not in WHEEL_TAGS:
        parser.error(f"the platform is {PLATFORM}; expected one of {', '.join(WHEEL_TAGS)}")
    packages = [name for name in builders if name in (arguments.packages or builders)]
    if "jars" in packages and not shutil.which("mvn"):
        parser.error("the jars need Java 25 and Maven 3.10; name the other packages to omit them")

    os.chdir(REPOSITORY)
    os.umask(0o022)
    binary = compile_binary(arguments.profile)
    with tempfile.TemporaryDirectory() as directory:
        build = Build(Path(directory), Path(directory, "dist"))
        build.output_directory.mkdir()
        populate_prefix(build, binary)
        for name in packages:
            builders[name](build)
        shutil.rmtree("dist", ignore_errors=True)
        shutil.copytree(build.output_directory, "dist")
    print(*sorted(Path("dist").iterdir()), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with exit status {error.returncode}")
