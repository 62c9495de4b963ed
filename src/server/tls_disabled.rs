//! Replaces `tls.rs` without the `tls` feature, and rejects every setting that enables TLS.

use anyhow::ensure;

use super::{DisabledFeature, Security};

/// It has no value, so a listener cannot have one.
pub enum TlsAcceptor {}

/// `client_encryption_options`. Its other keys are ignored.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct ClientEncryption {
    #[serde(default)]
    pub enabled: bool,
}

impl Security {
    pub(super) fn tls(&self) -> anyhow::Result<Option<TlsAcceptor>> {
        ensure!(self.tls_cert.is_none(), DisabledFeature { setting: "--tls-cert", feature: "tls" });
        ensure!(self.encryption.is_none(), DisabledFeature { setting: "client_encryption_options", feature: "tls" });
        Ok(None)
    }
}
