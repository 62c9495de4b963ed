"""Each test runs outside the checkout, with neither Rust nor ilion on the path."""

import os
import shutil
from pathlib import Path

import pytest
from commands import find_package, run_command


def pytest_addoption(parser):
    parser.addoption("--python2", help="a Python 2.7 that the wheel is installed into")


@pytest.fixture(autouse=True)
def _isolate_from_checkout(tmp_path, monkeypatch):
    # A directory that has one of these may have other programs too, so the rest are linked.
    hidden_names = {"cargo", "rustc", "rustup", "ilion"}
    directories = []
    for index, directory in enumerate(map(Path, os.get_exec_path())):
        if any((directory / name).exists() for name in hidden_names):
            links = tmp_path / f"path-{index}"
            links.mkdir()
            for program in directory.iterdir():
                if program.name not in hidden_names:
                    (links / program.name).symlink_to(program)
            directory = links
        directories.append(str(directory))
    monkeypatch.setenv("PATH", os.pathsep.join(directories))
    monkeypatch.delenv("ILION_BINARY", raising=False)
    monkeypatch.chdir(tmp_path)
    assert not any(map(shutil.which, hidden_names))


@pytest.fixture
def prefix(tmp_path):
    """The archive, unpacked as docs/installation.md says."""
    prefix = tmp_path / "prefix"
    prefix.mkdir()
    run_command("tar", "-xf", find_package("*.tar.gz"), "-C", prefix, "--strip-components", "1")
    return prefix
