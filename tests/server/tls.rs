use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use jks::{Certificate, KeyStore, PrivateKeyEntry, TrustedCertificateEntry};
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::client::*;
use crate::config::Site;
use crate::cql::native::Native;
use crate::process::Server;

type Identity = CertifiedKey<KeyPair>;

/// The stock client wants its two directions apart.
#[derive(Clone)]
struct Shared(Arc<Mutex<StreamOwned<ClientConnection, TcpStream>>>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().read(buffer)
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.lock().unwrap().flush()
    }
}

fn connect(server: &Server, trusted: &Identity, own: Option<&Identity>) -> Client {
    let stream = Shared(Arc::new(Mutex::new(encrypt(server.socket(), trusted, own))));
    framed(stream.clone(), stream)
}

fn encrypt(socket: TcpStream, trusted: &Identity, own: Option<&Identity>) -> StreamOwned<ClientConnection, TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.cert.der().clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match own {
        None => builder.with_no_client_auth(),
        Some(own) => {
            let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
            builder.with_client_auth_cert(vec![own.cert.der().clone()], key).unwrap()
        }
    };
    let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    StreamOwned::new(connection, socket)
}

#[test]
fn tls_is_required_and_client_certificates_can_be() {
    let [host, user, anonymous_client] =
        [(); 3].map(|()| generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let directory = tempfile::tempdir().unwrap();
    let [cert, key, authority] =
        [("cert", host.cert.pem()), ("key", host.signing_key.serialize_pem()), ("ca", user.cert.pem())].map(
            |(name, pem)| {
                let path = directory.path().join(name);
                std::fs::write(&path, pem).unwrap();
                path.to_str().unwrap().to_owned()
            },
        );

    let server = Server::ephemeral(&["--tls-cert", &cert, "--tls-key", &key]);
    assert!(server.connect().describe_version().is_err());
    let mut client = connect(&server, &host, None);
    use_schema(&mut client);
    let large = "v".repeat(5 << 20);
    client.set("Std", "k", column("c", &large, 1)).unwrap();
    assert!(client.value("Std", "k", "c") == Some(large));

    let server = Server::ephemeral(&["--tls-cert", &cert, "--tls-key", &key, "--tls-client-ca", &authority]);
    let accepted =
        [None, Some(&anonymous_client), Some(&user)].map(|own| connect(&server, &host, own).describe_version().is_ok());
    assert_eq!(accepted, [false, false, true]);

    assert!(Native::over(server.native_socket(), 4).start(&[]).is_err());
    let native = |own| Native::over(encrypt(server.native_socket(), &host, own), 4);
    assert_eq!(
        [None, Some(&anonymous_client), Some(&user)].map(|own| native(own).start(&[]).is_ok()),
        [false, false, true]
    );
}

pub fn keystores(host: &Identity, user: &Identity) -> [Vec<u8>; 2] {
    let certificate = |owner: &Identity| Certificate { cert_type: "X.509".into(), content: owner.cert.der().to_vec() };
    let (mut keys, mut trusted) = (KeyStore::new(), KeyStore::new());
    let private_key = host.signing_key.serialize_der();
    let entry = PrivateKeyEntry { creation_time: UNIX_EPOCH, private_key, certificate_chain: vec![certificate(host)] };
    keys.set_private_key_entry("node", entry, b"cassandra").unwrap();
    let entry = TrustedCertificateEntry { creation_time: UNIX_EPOCH, certificate: certificate(user) };
    trusted.set_trusted_certificate_entry("user", entry).unwrap();
    [keys, trusted].map(|store| {
        let mut bytes = Vec::new();
        store.store(&mut bytes, b"cassandra").unwrap();
        bytes
    })
}

#[test]
fn client_encryption_options_give_tls_from_java_keystores() {
    let [host, user, anonymous_client] =
        [(); 3].map(|()| generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let site = |setting: &str| {
        let site = Site::new(&format!("client_encryption_options:\n  enabled: true\n  {setting}"));
        let [keystore, truststore] = keystores(&host, &user);
        site.write("conf/.keystore", keystore);
        site.write("conf/.truststore", truststore);
        site
    };
    let accepted = |server: Server, host: &Identity| {
        assert!(server.connect().describe_version().is_err());
        [None, Some(&anonymous_client), Some(&user)].map(|own| connect(&server, host, own).describe_version().is_ok())
    };
    let suites = "cipher_suites: [TLS_RSA_WITH_AES_256_CBC_SHA, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]";
    assert_eq!(accepted(site(suites).start(&[]), &host), [true; 3]);

    let strict = site("require_client_auth: true\n  require_endpoint_verification: false");
    assert_eq!(accepted(strict.start(&[]), &host), [false, false, true]);
    // The flags replace the key, and nothing else.
    strict.write("cert", anonymous_client.cert.pem());
    strict.write("key", anonymous_client.signing_key.serialize_pem());
    assert_eq!(accepted(strict.start(&["--tls-cert=cert", "--tls-key=key"]), &anonymous_client), [false, false, true]);

    for (setting, cause) in [
        ("keystore_password: another", "the password is wrong"),
        ("keystore: conf/.truststore", "no private key"),
        ("keystore: [conf/.truststore]", "no private key"),
        ("store_type: PKCS11", "is not supported"),
        ("cipher_suites: [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384]", "works with its ECDSA key"),
    ] {
        assert_has(&site(setting).get_start_error(&[]), cause);
    }
}
