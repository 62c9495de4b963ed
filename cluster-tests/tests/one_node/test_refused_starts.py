"""A gateway that cannot work says why, and does not serve."""

import subprocess

from cluster.nodes import AUTHORITY, USERNAME
from harness.programs import output_of
from harness.server import BINARY, READY_TIMEOUT_SECONDS


def refusal(*flags):
    command = [BINARY, "serve", "--port", "0", *flags]
    ended = subprocess.run(
        command, capture_output=True, text=True, timeout=READY_TIMEOUT_SECONDS, check=False
    )
    assert ended.returncode > 0
    assert ended.stdout == ""
    return ended.stderr


def test_another_partitioner(cluster):
    reason = refusal(*cluster.flags, "--partitioner", "RandomPartitioner")
    assert "RandomPartitioner" in reason
    assert "Murmur3Partitioner" in reason


def test_wrong_password(cluster, monkeypatch):
    monkeypatch.setenv("ILION_CLUSTER_PASSWORD", "not-this-one")
    reason = refusal(*cluster.flags)
    assert "password are incorrect" in reason
    assert "not-this-one" not in reason


def test_no_credentials(cluster):
    reason = refusal("--cluster", cluster.addresses, "--cluster-tls-ca", AUTHORITY)
    assert "authentication" in reason.lower()


def test_node_whose_certificate_is_from_another_authority(cluster, tmp_path):
    other = tmp_path / "other.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=other"]
    output_of(*request, "-keyout", tmp_path / "other.key", "-out", other)
    flags = ["--cluster-username", USERNAME, "--cluster-tls-ca", other]
    assert "certificate" in refusal("--cluster", cluster.addresses, *flags)
