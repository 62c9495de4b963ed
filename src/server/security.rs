//! The flags for logins and TLS, and the files that they name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use super::tls::ClientEncryption;
use crate::db::auth::{AccessRules, Logins, PasswordMode, Passwords};
use crate::db::{Db, FIRST_SUPERUSER, STOCK_PASSWORD};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Security")]
pub struct Security {
    /// Require logins, by the users of this passwd.properties
    #[arg(long, value_name = "FILE")]
    pub passwd_file: Option<PathBuf>,
    /// What its entries are, other than bcrypt hashes
    #[arg(long, value_name = "MODE", default_value = "plain", ignore_case = true, requires = "passwd_file")]
    pub passwd_mode: PasswordMode,
    /// Give users only the rights of this access.properties
    #[arg(long, value_name = "FILE", requires = "passwd_file")]
    pub access_file: Option<PathBuf>,
    /// Require logins, by the users that CQL's CREATE USER and CREATE ROLE make
    #[arg(long, conflicts_with = "passwd_file")]
    pub users: bool,
    /// Give those users only the permissions that CQL's GRANT gives
    #[arg(long, conflicts_with = "passwd_file")]
    pub grants: bool,
    /// Read the first password of the superuser `cassandra` from this file [default: cassandra]
    #[arg(long, value_name = "FILE")]
    pub superuser_password_file: Option<PathBuf>,
    /// Require TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Require client certificates, signed by an authority in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,
    /// From cassandra.yaml, if it is enabled there.
    #[arg(skip)]
    pub(super) encryption: Option<ClientEncryption>,
}

/// Reads and parses a file, with its path in any error.
pub(super) fn load<T>(path: &Path, parse: impl FnOnce(&[u8]) -> anyhow::Result<T>) -> anyhow::Result<T> {
    std::fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes)).with_context(|| path.display().to_string())
}

impl Security {
    pub(super) fn needs_login(&self) -> bool {
        self.users || self.passwd_file.is_some()
    }

    /// Sees to it that there is a superuser. Cassandra's well-known one may only serve this machine.
    pub(super) async fn prepare_users(&self, db: &Db, is_local: bool) -> anyhow::Result<()> {
        if !self.users {
            ensure!(self.superuser_password_file.is_none(), "--superuser-password-file needs --users");
            return Ok(());
        }
        let first_line = |file: &[u8]| match encoding_rs::UTF_8.decode(file) {
            (text, _, false) => Ok(text.lines().next().unwrap_or_default().to_owned()),
            _ => bail!("it is not UTF-8"),
        };
        let given = self.superuser_password_file.as_deref().map(|path| load(path, first_line)).transpose()?;
        let is_stock = !db.has_superuser() || db.check_login(FIRST_SUPERUSER, STOCK_PASSWORD).is_ok();
        let password = given.as_deref().unwrap_or(STOCK_PASSWORD);
        if is_stock && password == STOCK_PASSWORD {
            let advice = "give --superuser-password-file FILE, or change it with ALTER USER";
            ensure!(is_local, "the superuser {FIRST_SUPERUSER} would have its stock password on a network; {advice}");
            log::warn!("the superuser {FIRST_SUPERUSER} has its stock password; {advice}");
        }
        if is_stock && (given.is_some() || !db.has_superuser()) {
            db.set_first_superuser(password).await?;
        }
        Ok(())
    }

    pub(super) fn logins(&self) -> anyhow::Result<Option<Arc<Logins>>> {
        if self.users {
            return Ok(Some(Arc::new(Logins::Accounts { checks_grants: self.grants })));
        }
        let Some(path) = &self.passwd_file else { return Ok(None) };
        let passwords = load(path, |file| Passwords::parse(file, self.passwd_mode).map_err(|cause| anyhow!(cause)))?;
        if let weak @ 1.. = passwords.weak_entries() {
            log::warn!("{}: {weak} passwords are not bcrypt hashes; `ilion hash-password` makes those", path.display());
        }
        let parse_access_rules =
            |path: &PathBuf| load(path, |file| AccessRules::parse(file).map_err(|cause| anyhow!(cause)));
        let access_rules = self.access_file.as_ref().map(parse_access_rules).transpose()?;
        for user in access_rules
            .iter()
            .flat_map(AccessRules::users)
            .filter(|user| !passwords.users().any(|known| known == *user))
        {
            log::warn!("the access file names {user:?}, who is not in {}", path.display());
        }
        Ok(Some(Arc::new(Logins::Files { passwords, access_rules })))
    }
}
