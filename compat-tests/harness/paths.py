"""Where things are in the repository."""

from pathlib import Path

COMPAT_TESTS = Path(__file__).resolve().parents[1]
REPOSITORY = COMPAT_TESTS.parent
CLIENTS = COMPAT_TESTS / "clients"
LOGBACK_FLAG = f"-Dlogback.configurationFile={CLIENTS / 'jvm/logback.xml'}"
TOOLS = COMPAT_TESTS / ".tools"
JAVA_8 = TOOLS / "java8/bin"
OPENSSL = TOOLS / "openssl/bin/openssl"
