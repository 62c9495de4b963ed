"""Collects the licence texts of everything that is linked into the binary."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from html import unescape
from pathlib import Path
from typing import Any

LICENCE_FILE_NAME = re.compile(r"(licen[cs]e|unlicense|copying|copyright|notice)", re.IGNORECASE)
# Debian's paths, then Fedora's.
GLIBC_LICENCE_PATTERNS = ["doc/libc6/copyright", "common-licenses/LGPL-2.1", "licenses/glibc/*"]
GLIBC_NOTICE = """\
The Linux binary is statically linked with the GNU C Library ({version}), whose licence is
the LGPL 2.1 or later, and whose source is at https://sourceware.org/glibc/. To link ilion with a
modified library, install the library and run packaging/build-dist in ilion's source."""


def read_output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def list_linked_crates() -> list[dict[str, Any]]:
    """Returns Cargo's metadata for each dependency, but not those of builds and tests."""
    tree = read_output(
        *(
            "cargo",
            "tree",
            "--locked",
            "--edges=normal,no-proc-macro",
            "--prefix=none",
            "--color=never",
        )
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = read_output(
        "cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"
    )
    return [
        crate
        for crate in json.loads(metadata)["packages"]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def list_licence_texts() -> Iterator[tuple[str, str]]:
    """Yields the name of a component and one of its texts."""
    for crate in list_linked_crates():
        name = f"{crate['name']} {crate['version']} ({crate['license']})"
        # Subdirectories have the licences of bundled C libraries.
        paths = [
            path
            for path in sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            if LICENCE_FILE_NAME.match(path.name) and path.is_file() and path.suffix != ".rs"
        ]
        for path in paths:
            yield name, path.read_text(errors="replace")
        if not paths:
            authors = ", ".join(crate["authors"]) or "its authors"
            yield name, f"Copyright {authors}. The licence text is at {crate['repository']}."

    sysroot = Path(read_output("rustc", "--print=sysroot"))
    html = (sysroot / "share/doc/rust/COPYRIGHT-library.html").read_text()
    text = unescape(re.sub(r"<[^>]*>", "", html))
    yield "The Rust standard library", re.sub(r"\n\s*\n", "\n\n", text)

    if sys.platform == "linux":
        share = Path("/usr/share")
        paths = [path for pattern in GLIBC_LICENCE_PATTERNS for path in sorted(share.glob(pattern))]
        if not paths:
            sys.exit(f"glibc's licence is in none of {GLIBC_LICENCE_PATTERNS} under {share}")
        notice = GLIBC_NOTICE.format(version=read_output("getconf", "GNU_LIBC_VERSION"))
        yield "The GNU C Library", "\n\n".join([notice, *(path.read_text() for path in paths)])


def format_notices() -> str:
    """Returns each distinct text once, under the names of the components that it covers."""
    names_by_text = defaultdict[str, set[str]](set)
    for name, text in list_licence_texts():
        names_by_text[text.strip()].add(name)
    rule = "=" * 80
    return "".join(
        "\n".join([rule, *sorted(names), rule, "", text, "", ""])
        for text, names in names_by_text.items()
    )
