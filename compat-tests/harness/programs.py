"""Runs client programs."""

import subprocess
from pathlib import Path

from harness.paths import JAVA_8

TIMEOUT_SECONDS = 120


class ProgramFailed(Exception):
    """A program exited with a status other than 0."""


def output_of(*command: object, timeout_seconds: int = TIMEOUT_SECONDS) -> str:
    """Returns the stdout of a program that succeeds. Its stderr goes to this process's."""
    words = [str(word) for word in command]
    finished = subprocess.run(
        words, stdout=subprocess.PIPE, encoding="utf-8", timeout=timeout_seconds, check=False
    )
    if finished.returncode != 0:
        raise ProgramFailed(f"exit status {finished.returncode} after:\n{finished.stdout}")
    return finished.stdout


def play(*command: object) -> dict[str, str]:
    """Returns the answers that a scenario program prints, by step."""
    return dict(line.split(": ", 1) for line in output_of(*command).splitlines())


def java(project: Path, *arguments: str) -> list[str]:
    """The `java` command, with the class path of a compiled Maven project."""
    target = project / "target"
    libraries = (target / "classpath").read_text()
    return ["java", "-cp", f"{target / 'classes'}:{libraries}", *arguments]


def java_8(project: Path, *arguments: str) -> list[str]:
    """As `java`, for a client that needs Java 8."""
    return [str(JAVA_8 / "java"), *java(project, *arguments)[1:]]
