//! TLS for clients, from the flags' PEM files or from cassandra.yaml's `client_encryption_options`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
pub use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, ClientConfig, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion};

use super::Security;
use super::certificate::NormalizedCertificate;
use super::keystore::{Identity, Keystore};
use super::security::load;
use super::trust::TrustVerifier;

/// `client_encryption_options`, with Cassandra's defaults.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientEncryption {
    pub enabled: bool,
    /// From 2.1: whether plain connections are taken too.
    optional: bool,
    #[serde(deserialize_with = "super::config::read_single")]
    keystore: PathBuf,
    keystore_password: String,
    require_client_auth: bool,
    /// From 3.10. Cassandra applies it only between nodes.
    #[serde(rename = "require_endpoint_verification")]
    _require_endpoint_verification: bool,
    #[serde(deserialize_with = "super::config::read_single")]
    truststore: PathBuf,
    truststore_password: String,
    protocol: String,
    algorithm: String,
    store_type: String,
    cipher_suites: Option<Vec<String>>,
}

impl Default for ClientEncryption {
    fn default() -> Self {
        Self {
            enabled: false,
            optional: false,
            keystore: "conf/.keystore".into(),
            keystore_password: "cassandra".into(),
            require_client_auth: false,
            _require_endpoint_verification: false,
            truststore: "conf/.truststore".into(),
            truststore_password: "cassandra".into(),
            protocol: "TLS".into(),
            algorithm: "SunX509".into(),
            store_type: "JKS".into(),
            cipher_suites: None,
        }
    }
}

/// Leaves out the passwords.
impl fmt::Debug for ClientEncryption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientEncryption").field("keystore", &self.keystore).finish_non_exhaustive()
    }
}

impl ClientEncryption {
    fn version(&self) -> anyhow::Result<Option<&'static SupportedProtocolVersion>> {
        match self.protocol.to_ascii_uppercase().as_str() {
            "TLS" => Ok(None),
            "TLSV1.2" => Ok(Some(&rustls::version::TLS12)),
            "TLSV1.3" => Ok(Some(&rustls::version::TLS13)),
            _ => bail!("the protocol {:?} is not supported; use TLS, TLSv1.2 or TLSv1.3", self.protocol),
        }
    }

    /// Keeps the suites that the file allows, and so only their versions of the protocol.
    fn restrict(&self, suites: &mut Vec<SupportedCipherSuite>) -> anyhow::Result<()> {
        ensure!(!self.optional, "optional is not supported: a port takes either TLS or plain connections");
        if let Some(version) = self.version()? {
            suites.retain(|suite| suite.version() == version);
        }
        let Some(allowed) = &self.cipher_suites else { return Ok(()) };
        let java_name = |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
        let supported: Vec<_> = suites.iter().map(java_name).collect();
        suites.retain(|suite| allowed.contains(&java_name(suite)));
        ensure!(!suites.is_empty(), "none of the cipher_suites is supported; add one of {}", supported.join(", "));
        Ok(())
    }

    fn open(&self, file: &[u8], password: &str) -> anyhow::Result<Keystore> {
        let Self { store_type, algorithm, .. } = self;
        let is_known = ["JKS", "PKCS12"].iter().any(|name| name.eq_ignore_ascii_case(store_type));
        ensure!(is_known, "the store_type {store_type:?} is not supported; use JKS or PKCS12");
        let is_x509 =
            ["SunX509", "NewSunX509", "IbmX509", "PKIX"].iter().any(|name| name.eq_ignore_ascii_case(algorithm));
        ensure!(is_x509, "the algorithm {algorithm:?} is not supported; use SunX509");
        Keystore::open(file, password)
    }
}

fn pem_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    load(path, |pem| {
        let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
        ensure!(!found.is_empty(), "it holds no certificate in PEM; only cassandra.yaml can name a Java keystore");
        Ok(found)
    })
}

fn pem_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    load(path, |pem| PrivateKeyDer::from_pem_slice(pem).context("it holds no unencrypted private key in PEM"))
}

/// For a connection from here, which trusts only `authorities`. The identity is a certificate chain and its key.
pub fn client_config(authorities: &Path, identity: Option<(&Path, &Path)>) -> anyhow::Result<ClientConfig> {
    let identity = identity.map(|(chain, key)| anyhow::Ok((pem_certificates(chain)?, pem_key(key)?))).transpose()?;
    build_client_config(authorities, pem_certificates(authorities)?, identity)
}

/// As [`client_config`], from keystores with their passwords.
pub fn load_keystore_client_config(
    (truststore, truststore_password): (&Path, &str),
    keystore: Option<(&Path, &str)>,
) -> anyhow::Result<ClientConfig> {
    let load_identity = |(path, password)| {
        load(path, |file| {
            Keystore::open(file, password)?.into_identities()?.into_iter().next().context("it holds no private key")
        })
    };
    let authorities = load(truststore, |file| Keystore::open(file, truststore_password)?.into_trusted_certificates())?;
    build_client_config(truststore, authorities, keystore.map(load_identity).transpose()?)
}

fn build_client_config(
    authorities_path: &Path,
    authorities: Vec<CertificateDer<'static>>,
    identity: Option<Identity>,
) -> anyhow::Result<ClientConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier =
        TrustVerifier::new(authorities, &provider).with_context(|| authorities_path.display().to_string())?;
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let Some(identity) = identity else { return Ok(builder.with_no_client_auth()) };
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certify(identity, &provider)?))))
}

fn certify((chain, key): Identity, provider: &CryptoProvider) -> anyhow::Result<CertifiedKey> {
    let signer = provider.key_provider.load_private_key(key).ok().context(
        "the key must be RSA of 2048 to 8192 bits, ECDSA or Ed25519; `keytool -genkeypair -keyalg RSA` makes one",
    )?;
    let algorithm = signer.algorithm();
    let has_suite = provider.cipher_suites.iter().any(|suite| suite.usable_for_signature_algorithm(algorithm));
    ensure!(has_suite, "none of the supported cipher_suites works with its {algorithm:?} key");
    let own_certificate = chain.first().context("the key has no certificate")?;
    let normalized = NormalizedCertificate::new(own_certificate).context("the certificate is damaged")?;
    (CertifiedKey::new(vec![normalized.der], signer.clone()).keys_match())
        .context("the certificate cannot be used with the key")?;
    Ok(CertifiedKey::new(chain, signer))
}

impl Security {
    pub(super) fn tls(&self) -> anyhow::Result<Option<TlsAcceptor>> {
        let mut provider = aws_lc_rs::default_provider();
        if let Some(encryption) = &self.encryption {
            encryption.restrict(&mut provider.cipher_suites).context("client_encryption_options")?;
        }
        let Some(identity) = self.identity(&provider)? else { return Ok(None) };
        let provider = Arc::new(provider);
        let config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(self.client_verifier(&provider)?)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        Ok(Some(Arc::new(config).into()))
    }

    fn identity(&self, provider: &CryptoProvider) -> anyhow::Result<Option<CertifiedKey>> {
        if let Some((cert, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            let identity = (pem_certificates(cert)?, pem_key(key)?);
            return certify(identity, provider).map(Some).with_context(|| key.display().to_string());
        }
        let Some(encryption) = &self.encryption else { return Ok(None) };
        load(&encryption.keystore, |file| {
            let identities = encryption.open(file, &encryption.keystore_password)?.into_identities()?;
            let outcomes = identities.into_iter().map(|identity| certify(identity, provider));
            outcomes.reduce(Result::or).context("it holds no private key")?.map(Some)
        })
    }

    fn client_verifier(&self, provider: &CryptoProvider) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
        let trusting = |certificates| -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
            Ok(TrustVerifier::new(certificates, provider)?)
        };
        match (&self.tls_client_ca, &self.encryption) {
            (Some(path), _) => trusting(pem_certificates(path)?).with_context(|| path.display().to_string()),
            (None, Some(encryption)) if encryption.require_client_auth => load(&encryption.truststore, |file| {
                trusting(encryption.open(file, &encryption.truststore_password)?.into_trusted_certificates()?)
            }),
            (None, _) => Ok(WebPkiClientVerifier::no_client_auth()),
        }
    }
}
