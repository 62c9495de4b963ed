//! Who may log in, and what each user may do.

mod access_rules;
mod accounts;
mod passwords;
mod permissions;

use java_properties::{LineContent, PropertiesIter};

pub use self::access_rules::{AccessLevel, AccessRules, RequiredPermission};
pub use self::accounts::{Accounts, Role, Roles};
pub use self::passwords::{PasswordMode, Passwords, hash_password};
pub use self::permissions::{EffectivePermissions, Permission, Resource};

pub enum Logins {
    /// The files of Cassandra's `SimpleAuthenticator` and `SimpleAuthority`. Without rights, a user
    /// who has logged in may do everything.
    Files { passwords: Passwords, access_rules: Option<AccessRules> },
    /// The [`Accounts`] in the catalog.
    Accounts { checks_grants: bool },
}

/// Gives each entry of a Java properties file to `visit`. An error names its line.
fn read_properties(file: &[u8], mut visit: impl FnMut(&str, &str) -> Result<(), String>) -> Result<(), String> {
    for line in PropertiesIter::new_with_encoding(file, encoding_rs::UTF_8) {
        let line = line.map_err(|error| error.to_string())?;
        let outcome = match line.content() {
            LineContent::Comment(_) => Ok(()),
            LineContent::KVPair(key, value) if key.contains('\u{fffd}') || value.contains('\u{fffd}') => {
                Err("it is not UTF-8; save the file as UTF-8, or use \\u escapes".into())
            }
            LineContent::KVPair(key, value) => visit(key, value),
        };
        outcome.map_err(|cause| format!("line {}: {cause}", line.line_number()))?;
    }
    Ok(())
}
