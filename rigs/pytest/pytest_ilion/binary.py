"""The ilion binary, which the wheels of packaging/build-dist carry."""

import os
import sys

BUNDLED_BINARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "ilion")


def find_binary():
    # type: () -> str
    """Returns $ILION_BINARY, or else the wheel's binary, or else a name to look up in $PATH."""
    default = BUNDLED_BINARY if os.path.exists(BUNDLED_BINARY) else "ilion"
    return os.environ.get("ILION_BINARY") or default


def exec_binary():
    # type: () -> None
    """The wheel's `ilion` command. It keeps argv[0], which can be a link such as `nodetool`."""
    os.execv(BUNDLED_BINARY, sys.argv)
