"""Runs the packages' programs."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
DIST = REPOSITORY / "dist"
SCHEMA = REPOSITORY / "examples/schema.txt"


def find_package(pattern):
    paths = list(DIST.glob(pattern))
    assert len(paths) == 1, f"expected one dist/{pattern}, from packaging/build-dist"
    return paths[0]


def run_command(*command, **options):
    result = subprocess.run(
        command, check=False, capture_output=True, text=True, timeout=600, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def run_server(*command):
    """Yields the process of an `ilion serve` command, and its Thrift host and port."""
    with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("ilion ready thrift="), line
            yield process, *line.split()[2].removeprefix("thrift=").rsplit(":", 1)
        finally:
            process.terminate()


def assert_write_survives_restart(binary, serve_command):
    def run_script(script):
        with run_server(*serve_command, "--schema", SCHEMA) as (_, _, port):
            flags = ["-h", "localhost", "-p", port, "-k", "Shop", "-B", "-v"]
            return run_command(binary, "cli", *flags, input=script)

    run_script("set Sessions[ann][phone] = 'open';")
    assert "name=phone, value=open" in run_script("get Sessions[ann];")
