//! Rewrites old forms of certificates into the form that webpki checks.
//!
//! webpki takes only X.509 v3, and names only from `subjectAltName`. It is given a copy in that form, and signature
//! algorithms that check the issuer's signature against the original bytes. So its checks of dates, paths, key usage and
//! name constraints hold for these certificates as for any other.

use std::net::IpAddr;

use der::asn1::AnyRef;
use der::{Decode, Encode, Tag, TagNumber, Tagged};
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};

const VERSION_3: &[u8] = &[0xa0, 3, 2, 1, 2];
/// Serial number, signature algorithm, issuer, validity, subject and public key.
const VERSION_1_FIELD_COUNT: usize = 6;
const SUBJECT_ALT_NAME_OID: &[u8] = &[6, 3, 0x55, 0x1d, 0x11];
const EXTENSIONS_TAG: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(3) };
const DNS_NAME_TAG: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(2) };
const IP_ADDRESS_TAG: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(7) };

/// An end-entity certificate as X.509 v3. It is only for checks, and is never sent.
pub struct NormalizedCertificate {
    pub der: CertificateDer<'static>,
    /// The `tbsCertificate` of `der`.
    signed_part: Vec<u8>,
    /// The `tbsCertificate` that the issuer signed.
    original_signed_part: Vec<u8>,
}

/// Checks a signature on `signed_part` against `original_signed_part`, and any other signature as `algorithm` does.
#[derive(Debug)]
pub struct OriginalSignatureCheck<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    signed_part: &'a [u8],
    original_signed_part: &'a [u8],
}

impl NormalizedCertificate {
    pub fn new(original: &[u8]) -> der::Result<Self> {
        Self::rewrite(original, None)
    }

    /// Also makes the common name the `subjectAltName`, if `original` does not have that extension.
    pub fn with_common_name(original: &[u8]) -> der::Result<Self> {
        Self::rewrite(original, find_sole_name(original).as_deref())
    }

    fn rewrite(original: &[u8], name: Option<&str>) -> der::Result<Self> {
        let Ok([tbs, algorithm, signature]) = <[_; 3]>::try_from(Vec::<AnyRef>::from_der(original)?) else {
            return Err(Tag::Sequence.value_error().into());
        };
        let original_signed_part = tbs.to_der()?;
        let mut fields = Vec::<AnyRef>::from_der(&original_signed_part)?;
        let is_version_1 = fields.len() == VERSION_1_FIELD_COUNT && fields[0].tag() == Tag::Integer;
        let mut content = if is_version_1 { VERSION_3.to_vec() } else { Vec::new() };
        let old_extensions = fields.pop_if(|field| name.is_some() && field.tag() == EXTENSIONS_TAG);
        for field in fields {
            content.extend(field.to_der()?);
        }
        if let Some(name) = name {
            let old_extensions = old_extensions.map(|field| AnyRef::from_der(field.value())).transpose()?;
            let extensions = [old_extensions.map_or(&[][..], AnyRef::value), &encode_name_extension(name)?].concat();
            content.extend(encode_element(EXTENSIONS_TAG, &encode_element(Tag::Sequence, &extensions)?)?);
        }
        let signed_part = encode_element(Tag::Sequence, &content)?;
        let parts = [&signed_part[..], &algorithm.to_der()?, &signature.to_der()?].concat();
        Ok(Self { der: encode_element(Tag::Sequence, &parts)?.into(), signed_part, original_signed_part })
    }

    pub fn wrap_algorithm<'a>(
        &'a self,
        algorithm: &'a dyn SignatureVerificationAlgorithm,
    ) -> OriginalSignatureCheck<'a> {
        OriginalSignatureCheck {
            algorithm,
            signed_part: &self.signed_part,
            original_signed_part: &self.original_signed_part,
        }
    }
}

/// Returns the most specific common name, unless the certificate has a `subjectAltName` of any kind.
fn find_sole_name(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let name = certificate.subject().iter_common_name().last()?.as_str().ok()?;
    matches!(certificate.subject_alternative_name(), Ok(None)).then(|| name.to_owned())
}

fn encode_name_extension(name: &str) -> der::Result<Vec<u8>> {
    let general_name = match name.parse::<IpAddr>() {
        Ok(IpAddr::V4(address)) => encode_element(IP_ADDRESS_TAG, &address.octets()),
        Ok(IpAddr::V6(address)) => encode_element(IP_ADDRESS_TAG, &address.octets()),
        Err(_) => encode_element(DNS_NAME_TAG, name.as_bytes()),
    }?;
    let value = encode_element(Tag::OctetString, &encode_element(Tag::Sequence, &general_name)?)?;
    encode_element(Tag::Sequence, &[SUBJECT_ALT_NAME_OID, &value].concat())
}

fn encode_element(tag: Tag, content: &[u8]) -> der::Result<Vec<u8>> {
    AnyRef::new(tag, content)?.to_der()
}

impl SignatureVerificationAlgorithm for OriginalSignatureCheck<'_> {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let message = if message == self.signed_part { self.original_signed_part } else { message };
        self.algorithm.verify_signature(public_key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
