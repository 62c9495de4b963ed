"""TLS from cassandra.yaml, with the keytool and the clients of Java 8."""

import os
import subprocess
from contextlib import chdir

import pytest

from harness.paths import CLIENTS, JAVA_8, OPENSSL
from harness.programs import ProgramFailed, java_8, output_of
from harness.server import BINARY, ilion

pytestmark = pytest.mark.ilion_only

GCM = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
TRUST = "-Djavax.net.ssl.trustStore=node.trust"
# The flags of keytool for Triple DES and RC2, and for AES.
PKCS12_ENCRYPTIONS = {
    "pbes1": ["-J-Dkeystore.pkcs12.legacy"],
    "pbes2": [
        "-J-Dkeystore.pkcs12.keyProtectionAlgorithm=PBEWithHmacSHA256AndAES_256",
        "-J-Dkeystore.pkcs12.certProtectionAlgorithm=PBEWithHmacSHA256AndAES_256",
        "-J-Dkeystore.pkcs12.macAlgorithm=HmacPBESHA256",
    ],
}


def keytool(*flags):
    output_of(JAVA_8 / "keytool", "-noprompt", "-storepass", "cassandra", *flags)


@pytest.fixture(scope="module", autouse=True)
def keystores(tmp_path_factory):
    """In the working directory, NAME.jks has a key, and NAME.trust its certificate."""
    with chdir(tmp_path_factory.mktemp("keystores")):
        for name, algorithm in {
            "node": "RSA",
            "app": "RSA",
            "stranger": "EC",
            "old": "DSA",
        }.items():
            own = ["-alias", name, "-keystore", f"{name}.jks", "-keypass", "cassandra"]
            keytool("-genkeypair", "-keyalg", algorithm, "-dname", f"CN={name}", *own)
            if name in {"node", "app"}:
                keytool("-exportcert", "-file", "certificate", *own)
                keytool("-importcert", "-file", "certificate", "-keystore", f"{name}.trust")
        yield


@pytest.fixture
def flags(tmp_path):
    def with_options(options):
        config = tmp_path / "cassandra.yaml"
        config.write_text(f"client_encryption_options: {{enabled: true, {options}}}")
        return ["--ephemeral", "--config", config]

    return with_options


def run_client(project, *arguments):
    return output_of(*java_8(CLIENTS / "jvm" / project, *arguments))


def cluster_name(server, *properties):
    return run_client(
        "tls", TRUST, *properties, "ilion.compat.TlsClient", *map(str, server.address)
    )


def key_of(name, extension="jks"):
    keystore = f"-Djavax.net.ssl.keyStore={name}.{extension}"
    return keystore, "-Djavax.net.ssl.keyStorePassword=cassandra"


def get_start_error(flags):
    command = [BINARY, "serve", "--port", "0", *flags]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert finished.returncode == 1
    return finished.stderr


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_only_a_trusted_client_certificate_is_taken(flags, protocol, capfd):
    options = "keystore: node.jks, require_client_auth: true, truststore: app.trust"
    version = f"-Djdk.tls.client.protocols={protocol}"
    with ilion(*flags(options)) as server:
        assert cluster_name(server, version, *key_of("app")) == "Test Cluster\n"
        with pytest.raises(ProgramFailed):
            cluster_name(server, version, *key_of("stranger"))
    assert "certificate" in capfd.readouterr().err


@pytest.fixture(scope="module")
def version_1_keystores(keystores):
    """v1-NAME.p12 has a key with an X.509 v1 certificate, and v1.trust their v1 authority."""
    for name in ("ca", "localhost", "app"):
        request = ["-newkey", "rsa:2048", "-noenc", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        signer = [] if name == "ca" else ["-CA", "ca.pem", "-CAkey", "ca.key"]
        # The default configuration adds extensions, which need X.509 v3.
        version = ["-x509v1", "-config", os.devnull]
        output_of(OPENSSL, "req", *version, "-subj", f"/CN={name}", *request, *signer)
        assert "Version: 1 " in output_of(OPENSSL, "x509", "-text", "-in", f"{name}.pem")
        entry = ["-in", f"{name}.pem", "-inkey", f"{name}.key", "-certfile", "ca.pem"]
        output = ["-out", f"v1-{name}.p12", "-passout", "pass:cassandra"]
        output_of(OPENSSL, "pkcs12", "-export", *entry, *output)
    keytool("-importcert", "-file", "ca.pem", "-keystore", "v1.trust")


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_both_sides_can_have_x509_v1_certificates(flags, version_1_keystores, protocol):
    options = "keystore: v1-localhost.p12, require_client_auth: true, truststore: v1.trust"
    properties = [f"-Djdk.tls.client.protocols={protocol}", "-Djavax.net.ssl.trustStore=v1.trust"]
    with ilion(*flags(options)) as server:
        assert cluster_name(server, *properties, *key_of("v1-app", "p12")) == "Test Cluster\n"


@pytest.mark.parametrize("encryption", PKCS12_ENCRYPTIONS)
def test_pkcs12_stores_of_keytool_are_read(flags, encryption):
    keystore, truststore = f"{encryption}.p12", f"{encryption}.trust"
    own = ["-alias", "own", "-keystore", keystore]
    pkcs12 = ["-storetype", "PKCS12", *PKCS12_ENCRYPTIONS[encryption]]
    # Java 6 signed with SHA-1, and OpenSSL sets the CA flag on a self-signed certificate.
    old_form = ["-keyalg", "RSA", "-sigalg", "SHA1withRSA", "-ext", "BasicConstraints=ca:true"]
    keytool("-genkeypair", "-dname", "CN=localhost", *old_form, *own, *pkcs12)
    keytool("-exportcert", "-file", "certificate", *own)
    keytool("-importcert", "-file", "certificate", "-keystore", truststore, *pkcs12)
    with open(truststore, "ab") as file:
        file.write(b"\n")

    options = f"store_type: PKCS12, keystore: {keystore}, truststore: {truststore}"
    trust = [f"-Djavax.net.ssl.trustStore={truststore}"]
    trust += ["-Djavax.net.ssl.trustStorePassword=cassandra"]
    with ilion(*flags(f"{options}, require_client_auth: true")) as server:
        assert cluster_name(server, *trust, *key_of(encryption, "p12")) == "Test Cluster\n"
        with pytest.raises(ProgramFailed):
            cluster_name(server, *trust, *key_of("app"))
    assert "password is wrong" in get_start_error(flags(f"{options}, keystore_password: other"))


def test_the_cipher_list_is_kept_to(flags):
    with ilion(*flags(f"keystore: node.jks, cipher_suites: [{GCM}]")) as server:
        assert cluster_name(server) == "Test Cluster\n"
        with pytest.raises(ProgramFailed):
            cluster_name(
                server, "-Djdk.tls.client.cipherSuites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
            )


def test_the_stock_cli_connects_with_its_default_settings(flags, tmp_path):
    script = tmp_path / "script.txt"
    script.write_text("show cluster name;")
    with ilion(*flags("keystore: node.jks")) as server:
        cli = [f"-Duser.home={tmp_path}", "org.apache.cassandra.cli.CliMain", "-f", str(script)]
        cli += ["-h", server.address.host, "-p", str(server.address.port)]
        cli += ["-tf", "org.apache.cassandra.cli.transport.SSLTransportFactory"]
        cli += ["-ts", "node.trust", "-tspw", "cassandra"]
        assert "\nTest Cluster\n" in run_client("cli", *cli)


def test_the_dsa_key_that_keytool_made_by_default_stops_the_start(flags):
    assert "old.jks: the key must be RSA" in get_start_error(flags("keystore: old.jks"))
