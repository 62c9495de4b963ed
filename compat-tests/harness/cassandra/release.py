"""Installs a release of Cassandra, and builds its Java commands."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.paths import COMPAT_TESTS, JAVA_8, TOOLS

NODE_FILES = COMPAT_TESTS / "cassandra-node"


@dataclass(frozen=True)
class Release:
    version: str

    @property
    def series(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def library_directory(self) -> Path:
        return TOOLS / "cassandra" / self.version

    def install(self) -> None:
        """Installs Java 8 and the release's jars, unless they are present."""
        if not (JAVA_8 / "java").exists():
            create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
            subprocess.run([*create, "--prefix", str(JAVA_8.parent), "openjdk=8"], check=True)
        if self.library_directory.exists():
            return
        self.library_directory.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.library_directory.parent) as staging_directory:
            output_directory = Path(staging_directory, "lib")
            command = [
                *("mvn", "--batch-mode", "--quiet", "--file", str(NODE_FILES)),
                "dependency:copy-dependencies",
                "-DincludeScope=runtime",
                f"-Dcassandra.version={self.version}",
                f"-DoutputDirectory={output_directory}",
            ]
            if profile := self._choose_maven_profile():
                command.append(f"--activate-profiles={profile}")
            subprocess.run(command, check=True)
            output_directory.rename(self.library_directory)

    def _choose_maven_profile(self) -> str | None:
        """Returns the profile of pom.xml that completes this release's libraries."""
        match self.series:
            case (0, 7):
                return "log4j"
            case (2, 1 | 2):
                return "airline"
            case (3, _):
                return "thrift"
        return None

    def build_daemon_command(self, jvm_flags: list[str]) -> list[str]:
        lines = (NODE_FILES / "jvm.options").read_text().splitlines()
        options = [line for line in lines if line.startswith("-")]
        agents = [f"-javaagent:{jar}" for jar in self.library_directory.glob("jamm-*.jar")]
        package = "service" if self.series >= (1, 2) else "thrift"
        return self._build_command([*options, *agents, *jvm_flags], f"{package}.CassandraDaemon")

    def build_nodetool_command(self, jvm_flags: list[str]) -> list[str]:
        main_class = "tools.NodeTool" if self.series >= (2, 1) else "tools.NodeCmd"
        # Older releases put an IPv4 address in brackets, which Java 8 rejects by default.
        options = ["-Dcom.sun.jndi.rmiURLParsing=legacy", "-XX:TieredStopAtLevel=1"]
        return self._build_command([*options, *jvm_flags], main_class)

    def _build_command(self, jvm_flags: list[str], main_class: str) -> list[str]:
        class_path = f"{NODE_FILES}:{self.library_directory}/*"
        java = str(JAVA_8 / "java")
        return [java, *jvm_flags, "-cp", class_path, f"org.apache.cassandra.{main_class}"]
