//! `passwd.properties`: a line `user=password` for each user.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use md5::Md5;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::read_properties;

const BCRYPT_COST: u32 = 10;

/// What the entries are that are not bcrypt hashes, as Cassandra's `passwd.mode` says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PasswordMode {
    #[default]
    Plain,
    Md5,
}

/// No password is kept in memory, only digests under a salt that is new at each start. Comparing
/// those also tells nothing by how long it takes.
pub struct Passwords {
    salt: Uuid,
    users: BTreeMap<String, Secret>,
}

type Salted = [u8; 32];

enum Secret {
    Plain(Salted),
    Md5(Salted),
    /// A pool logs in on each of its connections, so the slow check is made only once.
    Bcrypt {
        hash: String,
        verified: OnceLock<Salted>,
    },
}

pub fn hash_password(password: &str) -> Result<String, String> {
    // Any user may change their own password, so hashing is limited to one core.
    static HASHING: Mutex<()> = Mutex::new(());
    let _guard = HASHING.lock();
    bcrypt::non_truncating_hash(password, BCRYPT_COST).map_err(|error| error.to_string())
}

impl Passwords {
    pub fn parse(file: &[u8], mode: PasswordMode) -> Result<Self, String> {
        let mut passwords = Self { salt: Uuid::new_v4(), users: BTreeMap::new() };
        read_properties(file, |user, entry| {
            let secret = passwords.secret(entry, mode).map_err(|cause| format!("the password of {user:?} {cause}"))?;
            passwords.users.insert(user.to_owned(), secret);
            Ok(())
        })?;
        if passwords.users.is_empty() { Err("it names no user".into()) } else { Ok(passwords) }
    }

    pub(super) fn of_hashes<'a>(users: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let secret = |hash: &String| Secret::Bcrypt { hash: hash.clone(), verified: OnceLock::new() };
        Self { salt: Uuid::new_v4(), users: users.map(|(name, hash)| (name.clone(), secret(hash))).collect() }
    }

    fn secret(&self, entry: &str, mode: PasswordMode) -> Result<Secret, &'static str> {
        let hash = entry.trim();
        if ["$2a$", "$2b$", "$2y$"].iter().any(|prefix| hash.starts_with(prefix)) {
            hash.parse::<bcrypt::HashParts>().map_err(|_| "is not a whole bcrypt hash")?;
            return Ok(Secret::Bcrypt { hash: hash.to_owned(), verified: OnceLock::new() });
        }
        match mode {
            PasswordMode::Plain if entry.is_empty() => Err("is empty"),
            PasswordMode::Plain if entry.trim_end() != entry => Err("ends in a space; remove it, or store a hash"),
            PasswordMode::Plain => Ok(Secret::Plain(self.salted(entry.as_bytes()))),
            PasswordMode::Md5 => match hex::decode(hash) {
                Ok(digest) if digest.len() == 16 => Ok(Secret::Md5(self.salted(&digest))),
                _ => Err("is not an MD5 digest in hex"),
            },
        }
    }

    fn salted(&self, bytes: &[u8]) -> Salted {
        Sha256::new().chain_update(self.salt).chain_update(bytes).finalize().into()
    }

    pub fn users(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    /// How many entries a reader of the file could use or quickly guess.
    pub fn weak_entries(&self) -> usize {
        self.users.values().filter(|secret| !matches!(secret, Secret::Bcrypt { .. })).count()
    }

    /// Whether [`Self::verify`] would compute a bcrypt hash.
    pub fn needs_bcrypt(&self, user: &str, password: &str) -> bool {
        match self.users.get(user) {
            Some(Secret::Bcrypt { verified, .. }) => verified.get() != Some(&self.salted(password.as_bytes())),
            Some(_) => false,
            None => matches!(self.users.values().next(), Some(Secret::Bcrypt { .. })),
        }
    }

    pub fn verify(&self, user: &str, password: &str) -> bool {
        // An unknown user takes as long as a wrong password does.
        let known = self.users.get(user);
        let salted = self.salted(password.as_bytes());
        let is_right = known.or(self.users.values().next()).is_some_and(|secret| match secret {
            Secret::Plain(expected) => salted == *expected,
            Secret::Md5(expected) => self.salted(&Md5::digest(password)) == *expected,
            Secret::Bcrypt { verified, .. } if known.is_some() && verified.get() == Some(&salted) => true,
            Secret::Bcrypt { hash, verified } => {
                bcrypt::non_truncating_verify(password, hash).unwrap_or(false).then(|| verified.set(salted)).is_some()
            }
        });
        is_right && known.is_some()
    }
}
