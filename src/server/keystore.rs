//! Java's keystores: JKS, which keytool wrote by default up to Java 8, and PKCS12.

use anyhow::{Context, anyhow, bail, ensure};
use der::{Reader, SliceReader};
use jks::{KeyStoreError, KeyStoreOptions};
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

pub type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

const JKS_MAGIC: &[u8] = &[0xfe, 0xed, 0xfe, 0xed];
/// The tag of a DER sequence.
const PKCS12_MAGIC: &[u8] = &[0x30];
const WRONG_PASSWORD: &str = "the password is wrong, or the file is damaged";

/// The entries, in the order of their aliases.
pub struct Keystore(Vec<Entry>);

struct Entry {
    /// A trusted certificate, or the chain of `private_key`.
    certificates: Vec<Vec<u8>>,
    /// In PKCS #8. A key that cannot be decrypted is an error only when it is used.
    private_key: Option<anyhow::Result<Vec<u8>>>,
}

impl Keystore {
    /// As in Java 8, the content decides the format, whichever of the two `store_type` names.
    pub fn open(file: &[u8], password: &str) -> anyhow::Result<Self> {
        if file.starts_with(JKS_MAGIC) {
            read_jks(file, password).map(Self)
        } else if file.starts_with(PKCS12_MAGIC) {
            read_pkcs12(file, password).map(Self)
        } else {
            bail!("it is not a JKS or PKCS12 keystore; `keytool -importkeystore -deststoretype PKCS12` converts others")
        }
    }

    /// Returns each private key with its chain.
    pub fn into_identities(self) -> anyhow::Result<Vec<Identity>> {
        let convert_entry = |Entry { certificates, private_key }| {
            let chain = certificates.into_iter().map(Into::into).collect();
            Some(private_key?.map(|key| (chain, PrivatePkcs8KeyDer::from(key).into())))
        };
        self.0.into_iter().filter_map(convert_entry).collect()
    }

    /// As in Java, the certificate of a private key is trusted too.
    pub fn into_trusted_certificates(self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let certificates = self.0.into_iter().filter_map(|entry| entry.certificates.into_iter().next());
        let certificates: Vec<_> = certificates.map(Into::into).collect();
        ensure!(!certificates.is_empty(), "it holds no trusted certificate; `keytool -importcert` adds one");
        Ok(certificates)
    }
}

fn read_jks(file: &[u8], password: &str) -> anyhow::Result<Vec<Entry>> {
    // Java hashes two bytes for each character, and the crate supplies a zero for the first.
    let password = password.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>();
    let password = password.ok().context("its password must be within Latin-1")?;
    let options = KeyStoreOptions { ordered_aliases: true, case_exact_aliases: true, ..Default::default() };
    let mut store = jks::KeyStore::with_options(options);
    match store.load(file, &password) {
        Ok(()) => {}
        Err(KeyStoreError::InvalidDigest) => bail!(WRONG_PASSWORD),
        Err(cause) => bail!("it is damaged: {cause}"),
    }
    let read_entry = |alias: String| {
        if let Ok(entry) = store.get_trusted_certificate_entry(&alias) {
            return Some(Entry { certificates: vec![entry.certificate.content], private_key: None });
        }
        let chain = store.get_private_key_entry_certificate_chain(&alias).ok()?;
        let private_key = (store.get_private_key_entry(&alias, &password).map(|entry| entry.private_key))
            .map_err(|_| anyhow!("the key {alias:?} must have the same password as the keystore"));
        Some(Entry { certificates: chain.into_iter().map(|one| one.content).collect(), private_key: Some(private_key) })
    };
    Ok(store.aliases().into_iter().filter_map(read_entry).collect())
}

fn read_pkcs12(file: &[u8], password: &str) -> anyhow::Result<Vec<Entry>> {
    // As Java does, it ignores what follows the sequence, such as a line end that a deployment tool added.
    let file = SliceReader::new(file).and_then(|mut reader| reader.tlv_bytes()).unwrap_or(file);
    let store = match p12_keystore::KeyStore::from_pkcs12(file, password, Pkcs12ImportPolicy::Strict) {
        Ok(store) => store,
        Err(p12_keystore::error::Error::MacError(_)) => bail!(WRONG_PASSWORD),
        Err(cause) => {
            bail!("it cannot be read as PKCS12 ({cause}); if Java reads it, `keytool -importkeystore` rewrites it")
        }
    };
    let read_entry = |(_, entry): (_, &KeyStoreEntry)| match entry {
        KeyStoreEntry::PrivateKeyChain(chain) => Some(Entry {
            certificates: chain.certs().iter().map(|certificate| certificate.as_der().into()).collect(),
            private_key: Some(Ok(chain.key().as_der().into())),
        }),
        KeyStoreEntry::Certificate(one) => Some(Entry { certificates: vec![one.as_der().into()], private_key: None }),
        KeyStoreEntry::Secret(_) => None,
    };
    Ok(store.entries().filter_map(read_entry).collect())
}
