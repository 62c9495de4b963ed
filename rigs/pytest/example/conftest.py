import os

import pytest

SCHEMA = os.path.join(os.path.dirname(__file__), "../../../examples/schema.txt")


@pytest.fixture(scope="session")
def ilion_flags():
    return ["--schema", SCHEMA]
