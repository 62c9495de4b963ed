//! Checks a peer's certificate against the trusted ones, on either side of a connection.

use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, RootCertStore, SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage};

use super::certificate::NormalizedCertificate;

#[derive(Debug)]
pub struct TrustVerifier {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    subjects: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Client,
    Server,
}

type SignatureCheck = fn(
    &[u8],
    &CertificateDer<'_>,
    &DigitallySignedStruct,
    &WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, Error>;

impl TrustVerifier {
    pub fn new(certificates: Vec<CertificateDer<'static>>, provider: &CryptoProvider) -> Result<Arc<Self>, Error> {
        let mut roots = RootCertStore::empty();
        certificates.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
        let (subjects, algorithms) = (roots.subjects(), provider.signature_verification_algorithms);
        Ok(Arc::new(Self { certificates, roots, subjects, algorithms }))
    }

    fn verify_chain(
        &self,
        peer: Peer,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<NormalizedCertificate, CertificateError> {
        let (normalized, usage) = match peer {
            Peer::Client => (NormalizedCertificate::new(end_entity), KeyUsage::client_auth()),
            Peer::Server => (NormalizedCertificate::with_common_name(end_entity), KeyUsage::server_auth()),
        };
        let normalized = normalized.map_err(|_| CertificateError::BadEncoding)?;
        if self.certificates.iter().any(|trusted| trusted == end_entity) {
            return check_trusted_certificate(peer, end_entity, now).map(|()| normalized);
        }
        let checks: Vec<_> = self.algorithms.all.iter().map(|&one| normalized.wrap_algorithm(one)).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> = checks.iter().map(|check| check as _).collect();
        let certificate = EndEntityCert::try_from(&normalized.der).map_err(convert_error)?;
        certificate
            .verify_for_usage(&algorithms, &self.roots.roots, intermediates, now, usage, None, None)
            .map_err(convert_error)?;
        Ok(normalized)
    }

    fn verify_handshake(
        &self,
        check: SignatureCheck,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let normalized = NormalizedCertificate::new(certificate).map_err(|_| CertificateError::BadEncoding)?;
        check(message, &normalized.der, signature, &self.algorithms)
    }
}

/// As in Java, a certificate that is itself trusted needs no issuer, so its signature and `CA` flag do not matter.
fn check_trusted_certificate(peer: Peer, certificate: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    let usage = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?.map(|usage| usage.value);
    if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if usage.is_some_and(|usage| !if peer == Peer::Client { usage.client_auth } else { usage.server_auth }) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

/// The variant selects the alert that the peer gets.
fn convert_error(error: webpki::Error) -> CertificateError {
    match error {
        webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer,
        webpki::Error::CertExpired { .. } => CertificateError::Expired,
        webpki::Error::CertNotValidYet { .. } => CertificateError::NotValidYet,
        webpki::Error::InvalidSignatureForPublicKey => CertificateError::BadSignature,
        webpki::Error::RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        other => CertificateError::Other(OtherError(Arc::new(other))),
    }
}

/// The methods that the traits of both sides declare.
macro_rules! implement_signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.verify_handshake(crypto::verify_tls12_signature, message, certificate, signature)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.verify_handshake(crypto::verify_tls13_signature, message, certificate, signature)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for TrustVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let normalized = self.verify_chain(Peer::Server, end_entity, intermediates, now)?;
        verify_server_name(&ParsedCertificate::try_from(&normalized.der)?, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    implement_signature_checks!();
}

impl ClientCertVerifier for TrustVerifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.subjects
    }

    fn verify_client_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify_chain(Peer::Client, end_entity, intermediates, now)?;
        Ok(ClientCertVerified::assertion())
    }

    implement_signature_checks!();
}
