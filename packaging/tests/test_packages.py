"""Each package, once installed, runs a write and a read."""

import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from commands import (
    DIST,
    REPOSITORY,
    SCHEMA,
    assert_write_survives_restart,
    find_package,
    run_command,
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="there is no .deb")

RIG_TEST = """
import os, subprocess, sys

def test_write_and_read(ilion):
    command = [os.path.join(os.path.dirname(sys.executable), "ilion"), "cli", "-k", "Shop"]
    command += ["-p", str(ilion.address.port), "-f", "script.txt"]
    assert b"name=phone, value=open" in subprocess.check_output(command)
"""


def assert_complete_notices(text):
    components = ["tokio ", "aws-lc-sys ", "libmimalloc-sys ", "The Rust standard library"]
    if sys.platform == "linux":
        components += ["The GNU C Library", "GNU LESSER GENERAL PUBLIC LICENSE"]
    assert [component for component in components if component not in text] == []


def read_zip_entry(path, suffix):
    with zipfile.ZipFile(path) as archive:
        [name] = (name for name in archive.namelist() if name.endswith(suffix))
        return archive.read(name).decode()


def test_archive_writes_and_reads(prefix):
    binary = prefix / "bin/ilion"
    assert_write_survives_restart(binary, [binary, "serve"])
    assert_complete_notices((prefix / "share/doc/ilion/THIRD-PARTY-NOTICES").read_text())


def test_archive_has_completions_and_man_pages(prefix):
    script = """
        source "$0/share/bash-completion/completions/ilion"
        COMP_WORDS=(ilion serve --ephem) COMP_CWORD=2
        _ilion ilion --ephem serve
        echo "${COMPREPLY[@]}"
    """
    assert run_command("bash", "-c", script, prefix) == "--ephemeral\n"
    assert "--ephemeral" in (prefix / "share/zsh/site-functions/_ilion").read_text()
    assert "-l ephemeral" in (prefix / "share/fish/vendor_completions.d/ilion.fish").read_text()
    assert r"ilion\-serve(1)" in (prefix / "share/man/man1/ilion.1").read_text()
    assert r"\-\-ephemeral" in (prefix / "share/man/man1/ilion-serve.1").read_text()


@pytest.fixture(params=["python3", "python2"])
def python(request, tmp_path):
    if request.param == "python2":
        return request.config.getoption("--python2") or pytest.skip("--python2 is not given")
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def test_wheel_is_the_whole_setup_of_a_rig(python):
    wheel = find_package("*.whl")
    run_command(python, "-m", "pip", "install", wheel)
    Path("conftest.py").write_text(
        "import pytest\n"
        "@pytest.fixture(scope='session')\n"
        "def ilion_flags():\n"
        "    return ['--schema', 'schema.txt']\n"
    )
    shutil.copy(SCHEMA, "schema.txt")
    Path("script.txt").write_text("set Sessions[ann][phone] = 'open'; get Sessions[ann];")
    Path("test_rig.py").write_text(RIG_TEST)
    assert " 1 passed" in run_command(python, "-m", "pytest", "test_rig.py")
    assert_complete_notices(read_zip_entry(wheel, "THIRD-PARTY-NOTICES"))


def test_jars_run_the_example_project():
    run_command(REPOSITORY / "rigs/check-jars", DIST / "maven")
    jar = find_package("maven/ilion/ilion-junit/*/ilion-junit-*[0-9].jar")
    assert_complete_notices(read_zip_entry(jar, "THIRD-PARTY-NOTICES"))


def run_dpkg(root, *arguments):
    flags = [f"--root={root}", f"--log={root}.log", "--force-not-root", "--force-script-chrootless"]
    run_command("dpkg", *flags, *arguments)


@pytest.fixture
def root(tmp_path):
    """A file system tree that has the .deb installed."""
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    run_dpkg(root, "--install", find_package("*.deb"))
    return root


def expand_unit_command(root, **overrides):
    """Returns the unit's ExecStart with the variables in `overrides`, and paths in `root`."""
    lines = (root / "usr/lib/systemd/system/ilion.service").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if line.startswith(("Env", "Exec")))
    variables = dict(item.split("=", 1) for item in shlex.split(settings["Environment"]))
    program, *words = settings["ExecStart"].split()
    words = [(variables | overrides)[word[1:]] if word[0] == "$" else word for word in words]
    arguments = [f"{root}{word}" if word[0] == "/" else word for word in " ".join(words).split()]
    return [root / "usr/bin" / program, *arguments]


@linux_only
def test_deb_writes_and_reads_and_a_purge_keeps_the_data(root):
    assert_write_survives_restart(root / "usr/bin/ilion", expand_unit_command(root))
    assert_complete_notices((root / "usr/share/doc/ilion/THIRD-PARTY-NOTICES").read_text())
    assert (root / "usr/share/man/man1/ilion-serve.1.gz").exists()
    assert (root / "usr/share/zsh/vendor-completions/_ilion").exists()

    run_dpkg(root, "--purge", "ilion")
    assert not (root / "usr").exists()
    assert (root / "var/lib/ilion/LOCK").exists()


@linux_only
def test_unit_runs_a_gateway(root):
    with socket.create_server(("127.0.0.1", 0)) as node:
        node.settimeout(30)
        storage = f"--cluster 127.0.0.1:{node.getsockname()[1]}"
        command = expand_unit_command(root, ILION_STORAGE=storage, ILION_FLAGS="--port 0")
        with subprocess.Popen(command) as gateway:
            try:
                with node.accept()[0] as connection:
                    assert connection.recv(1) == b"\x04", "expected a frame of native protocol 4"
            finally:
                gateway.kill()
