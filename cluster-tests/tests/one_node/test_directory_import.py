"""The files of an old node can be imported through a gateway."""

import sys
import tarfile

from harness.paths import COMPAT_TESTS
from harness.programs import output_of
from harness.server import BINARY

SAMPLES = COMPAT_TESTS / "data-directories"
NAME = "1.2.19-killed"


def test_replies_match_after_a_repeated_import(gateway, tmp_path):
    with tarfile.open(SAMPLES / f"{NAME}.tar.xz") as archive:
        archive.extractall(tmp_path)
    for _ in range(2):
        output_of(BINARY, "import", "--port", gateway.port, "--from-directory", tmp_path)
    flags = ["--port", gateway.port, "--expiry", SAMPLES / f"{NAME}.json"]
    output_of(sys.executable, "-B", SAMPLES / "check.py", *flags, SAMPLES / f"{NAME}.jsonl.gz")
