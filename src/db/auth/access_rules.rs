//! `access.properties`: lines such as `Keyspace1.<rw>=ann,bob` and `<modify-keyspaces>=ann`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Permission, read_properties};
use crate::db::DbError;
use crate::db::keyspace_rules::is_word;

const ADMINISTRATORS: &str = "<modify-keyspaces>";

/// Write access includes read access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessLevel {
    Read,
    Write,
}

/// What a call needs of its user.
#[derive(Debug, Clone, Copy)]
pub enum RequiredPermission<'a> {
    /// Only to have logged in.
    Login,
    /// To operate the server.
    Administration,
    /// To create, alter or drop a keyspace.
    Keyspaces {
        keyspace: &'a str,
        permission: Permission,
    },
    /// The same for a family.
    Schema {
        keyspace: &'a str,
        family: &'a str,
        permission: Permission,
    },
    Data {
        keyspace: &'a str,
        family: &'a str,
        access_level: AccessLevel,
    },
}

type Grants = BTreeMap<String, AccessLevel>;

#[derive(Default)]
pub struct AccessRules {
    administrators: BTreeSet<String>,
    keyspaces: BTreeMap<String, KeyspaceAccess>,
}

#[derive(Default)]
struct KeyspaceAccess {
    whole: Grants,
    families: BTreeMap<String, Grants>,
}

impl AccessRules {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        // As in Java, the last line with a key is the one that counts.
        let mut lines = BTreeMap::new();
        read_properties(file, |key, users| {
            if key != ADMINISTRATORS {
                resource(key)?;
            }
            lines.insert(key.to_owned(), users.to_owned());
            Ok(())
        })?;

        let mut access_rules = Self::default();
        for (key, users) in &lines {
            let users = users.split(',').map(str::trim).filter(|user| !user.is_empty()).map(str::to_owned);
            let Ok((keyspace, family, access_level)) = resource(key) else {
                access_rules.administrators.extend(users);
                continue;
            };
            let keyspace = access_rules.keyspaces.entry(keyspace.to_owned()).or_default();
            let grants =
                family.map_or(&mut keyspace.whole, |family| keyspace.families.entry(family.to_owned()).or_default());
            // `<ro>` sorts before `<rw>`, so a user who is in both may write.
            grants.extend(users.map(|user| (user, access_level)));
        }
        Ok(access_rules)
    }

    /// Every user that the file names.
    pub fn users(&self) -> BTreeSet<&str> {
        let grants = self.keyspaces.values().flat_map(|keyspace| keyspace.families.values().chain([&keyspace.whole]));
        grants.flat_map(BTreeMap::keys).chain(&self.administrators).map(String::as_str).collect()
    }

    /// A keyspace's rights are rights to its data, unless the file names any of its families. Then
    /// each family needs a line of its own, as in Cassandra, so no old file grants more than it did.
    pub fn allow(&self, user: &str, required_permission: RequiredPermission<'_>) -> bool {
        let has =
            |grants: Option<&Grants>, access_level| grants.and_then(|grants| grants.get(user)) >= Some(&access_level);
        match required_permission {
            RequiredPermission::Login => true,
            RequiredPermission::Administration | RequiredPermission::Keyspaces { .. } => {
                self.administrators.contains(user)
            }
            RequiredPermission::Schema { keyspace, .. } => {
                has(self.keyspaces.get(keyspace).map(|access_rules| &access_rules.whole), AccessLevel::Write)
            }
            RequiredPermission::Data { keyspace, family, access_level } => {
                self.keyspaces.get(keyspace).is_some_and(|access_rules| {
                    has(
                        if access_rules.families.is_empty() {
                            Some(&access_rules.whole)
                        } else {
                            access_rules.families.get(family)
                        },
                        access_level,
                    )
                })
            }
        }
    }
}

/// The keyspace, family and right of a key.
fn resource(key: &str) -> Result<(&str, Option<&str>, AccessLevel), String> {
    let access_level =
        |text| [("<ro>", AccessLevel::Read), ("<rw>", AccessLevel::Write)].into_iter().find(|known| known.0 == text);
    let parsed = match key.split('.').collect::<Vec<_>>()[..] {
        [keyspace, text] => access_level(text).map(|(_, access_level)| (keyspace, None, access_level)),
        [keyspace, family, text] => access_level(text).map(|(_, access_level)| (keyspace, Some(family), access_level)),
        _ => None,
    };
    parsed.filter(|&(keyspace, family, _)| is_word(keyspace) && family.is_none_or(is_word)).ok_or_else(|| {
        format!("{key:?} is not {ADMINISTRATORS}, KEYSPACE.<ro> or KEYSPACE.FAMILY.<ro>, or one of those with <rw>")
    })
}

impl RequiredPermission<'_> {
    #[cold]
    pub(in crate::db) fn build_denial(self, user: &str) -> DbError {
        DbError::Unauthorized(format!("user {user} has no permission to {self}"))
    }
}

impl fmt::Display for RequiredPermission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Login => write!(f, "use this server"),
            Self::Administration => write!(f, "operate the server (a superuser's, or {ADMINISTRATORS})"),
            Self::Keyspaces { keyspace, permission } => {
                write!(f, "{permission} keyspace {keyspace:.100} (a grant, or {ADMINISTRATORS})")
            }
            Self::Schema { keyspace, family, permission } => {
                write!(f, "{permission} column family {keyspace:.100}.{family:.100}")
            }
            Self::Data { keyspace, family, access_level } => {
                write!(
                    f,
                    "{} {keyspace:.100}.{family:.100}",
                    if *access_level == AccessLevel::Read { "read" } else { "write to" }
                )
            }
        }
    }
}
