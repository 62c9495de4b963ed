//! The checksums of a data file: one for each chunk, and the digest of the whole.

use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use super::Descriptor;
use crate::cassandra_files::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub enum ChecksumType {
    Crc32,
    Adler32,
}

impl ChecksumType {
    pub fn verify(self, bytes: &[u8], expected: u32) -> std::result::Result<(), String> {
        let actual = match self {
            Self::Crc32 => crc32fast::hash(bytes),
            Self::Adler32 => simd_adler32::adler32(&bytes),
        };
        if actual == expected {
            return Ok(());
        }
        Err(format!("chunk checksum mismatch: expected {self:?} {expected:08x}, found {actual:08x}"))
    }
}

enum Hasher {
    Sha1(Sha1),
    Crc32(crc32fast::Hasher),
    /// Early releases of 2.1 left the checksums of compressed chunks out of the digest.
    Adler32 {
        whole_file: simd_adler32::Adler32,
        chunks_only: simd_adler32::Adler32,
    },
}

pub struct DigestVerifier {
    digest_path: PathBuf,
    expected: String,
    hasher: Hasher,
}

impl DigestVerifier {
    /// Returns `None` if the SSTable has no digest.
    pub fn open(descriptor: &Descriptor) -> Result<Option<Self>> {
        let create_adler32 = || Hasher::Adler32 { whole_file: Default::default(), chunks_only: Default::default() };
        let candidates = [
            ("Digest.crc32", Hasher::Crc32(crc32fast::Hasher::new())),
            ("Digest.adler32", create_adler32()),
            (
                "Digest.sha1",
                if descriptor.get_version() >= "ka" { create_adler32() } else { Hasher::Sha1(Sha1::new()) },
            ),
        ];
        for (component, hasher) in candidates {
            if let Some(digest_path) = descriptor.find_component(component)? {
                let contents = std::fs::read(&digest_path).map_err(Error::io(&digest_path))?;
                let expected = String::from_utf8_lossy(&contents).split_whitespace().next().unwrap_or_default().into();
                return Ok(Some(Self { digest_path, expected, hasher }));
            }
        }
        Ok(None)
    }

    /// `inline_checksum` is what follows a compressed chunk in the file.
    pub fn update(&mut self, chunk: &[u8], inline_checksum: &[u8]) {
        match &mut self.hasher {
            Hasher::Sha1(hasher) => [chunk, inline_checksum].into_iter().for_each(|bytes| hasher.update(bytes)),
            Hasher::Crc32(hasher) => [chunk, inline_checksum].into_iter().for_each(|bytes| hasher.update(bytes)),
            Hasher::Adler32 { whole_file, chunks_only } => {
                whole_file.write(chunk);
                whole_file.write(inline_checksum);
                chunks_only.write(chunk);
            }
        }
    }

    pub fn verify(self, data_path: &Path) -> Result<()> {
        let actual = match self.hasher {
            Hasher::Sha1(hasher) => hex::encode(hasher.finalize()),
            Hasher::Crc32(hasher) => hasher.finalize().to_string(),
            Hasher::Adler32 { chunks_only, .. } if chunks_only.finish().to_string() == self.expected => return Ok(()),
            Hasher::Adler32 { whole_file, .. } => whole_file.finish().to_string(),
        };
        if actual == self.expected {
            return Ok(());
        }
        let (digest_path, expected) = (self.digest_path.display(), self.expected);
        Err(Error::corruption(
            data_path,
            0,
            format!("the file's digest is {actual}, but {digest_path} has {expected:.40}"),
        ))
    }
}
