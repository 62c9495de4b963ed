//! One connection's state. It is the only way to the catalog and the data, and
//! [`Session::authorize`] is the one place where access is checked.

use std::sync::Arc;

use super::auth::{AccessLevel, Logins, RequiredPermission};
use super::catalog::SYSTEM;
use super::keyspace_rules::check_name;
use super::{Catalog, ColumnFamily, Consistency, Db, DbError, Keyspace, Path, Result, Tracer, VirtualTable};
use crate::bail_invalid;
use crate::store::{CommitToken, Store};

#[derive(Clone)]
pub struct Session {
    pub(super) db: Arc<Db>,
    keyspace: Option<String>,
    user: Option<String>,
    is_trusted: bool,
    pub(super) tracer: Option<Arc<Tracer>>,
    /// Serves reads of the keyspace `system`, whose tables a higher layer defines.
    pub system_table_builder: Option<SystemTableBuilder>,
}

/// Takes a table's name, and returns `None` if there is no such table.
type SystemTableBuilder = fn(&Session, &str) -> Option<Result<VirtualTable>>;

impl Session {
    pub fn new(db: Arc<Db>) -> Self {
        Self { db, keyspace: None, user: None, is_trusted: false, tracer: None, system_table_builder: None }
    }

    /// A session of the server's own, which needs no login and may do everything.
    pub fn trusted(db: Arc<Db>) -> Self {
        Self { is_trusted: true, ..Self::new(db) }
    }

    pub fn db(&self) -> &Arc<Db> {
        &self.db
    }

    /// Where there are no logins, anyone is accepted.
    pub fn login(&mut self, user: Option<&str>, password: Option<&str>) -> Result<()> {
        if !self.db.needs_login() {
            return Ok(());
        }
        let report_missing = |key| DbError::Authentication(format!("Required key '{key}' is missing"));
        let user = user.ok_or_else(|| report_missing("username"))?;
        let password = password.ok_or_else(|| report_missing("password"))?;
        if let Err(error) = self.db.check_login(user, password) {
            crate::log_limited!(Warn, "a login as \"{user:.100}\" failed");
            return Err(error);
        }
        self.user = Some(user.to_owned());
        Ok(())
    }

    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    #[inline]
    pub fn authorize(&self, required_permission: RequiredPermission<'_>) -> Result<()> {
        let Some(logins) = self.db.logins.as_deref().filter(|_| !self.is_trusted) else { return Ok(()) };
        let Some(user) = &self.user else { return Err(DbError::Unauthorized("You have not logged in".into())) };
        match logins {
            Logins::Files { access_rules: Some(access_rules), .. }
                if !access_rules.allow(user, required_permission) =>
            {
                Err(required_permission.build_denial(user))
            }
            Logins::Files { .. } => Ok(()),
            Logins::Accounts { checks_grants } => {
                self.db.catalog.load().authorize(user, required_permission, *checks_grants)
            }
        }
    }

    /// The time in microseconds. It is above every earlier result, unless the clock has been set back.
    pub fn unique_micros(&self) -> i64 {
        self.db.unique_clock.next_micros()
    }

    /// The same by the clock that a test may have moved.
    pub fn unique_client_micros(&self) -> i64 {
        let micros = self.unique_micros();
        self.db.client_second(micros) * 1_000_000 + micros.rem_euclid(1_000_000)
    }

    /// A serial read must not show a write that a crash could still undo.
    #[inline]
    pub fn get_read_commit_token(&self, level: Consistency) -> Option<CommitToken> {
        level.is_serial().then(|| self.db.store.get_last_commit_token())
    }

    /// Many clients do this before they log in. They are not told whether the keyspace exists.
    pub fn set_keyspace(&mut self, name: &str) -> Result<()> {
        match self.catalog() {
            Ok(catalog) if catalog.keyspaces.contains_key(name) => {}
            Ok(_) => bail_invalid!("Keyspace '{name:.100}' does not exist"),
            Err(_) => check_name("keyspace", name)?,
        }
        self.keyspace = Some(name.to_owned());
        Ok(())
    }

    pub fn keyspace_name(&self) -> Result<&str> {
        self.keyspace
            .as_deref()
            .map_or_else(|| bail_invalid!("no keyspace has been specified: call set_keyspace first"), Ok)
    }

    /// The whole schema, which every user may see.
    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        self.authorize(RequiredPermission::Login).map(|()| self.db.catalog.load_full())
    }

    pub fn schema_version(&self) -> String {
        self.db.catalog.load().version.to_string()
    }

    /// Refuses a keyspace that has no ring. Clients ask for the ring before they log in.
    pub fn check_has_ring(&self, keyspace: &str) -> Result<()> {
        self.db.catalog.load().keyspace(keyspace)?;
        if keyspace == SYSTEM {
            bail_invalid!("there is no ring for the keyspace {keyspace}");
        }
        Ok(())
    }

    /// Returns the system table that a read names, or else `error`.
    #[cold]
    pub(super) fn build_system_family(&self, path: Path<'_>, error: DbError) -> Result<Arc<ColumnFamily>> {
        let builder = self.system_table_builder.filter(|_| path.keyspace.or(self.keyspace.as_deref()) == Some(SYSTEM));
        builder.and_then(|build| build(self, path.family)).ok_or(error)?.map(|table| table.0.into())
    }

    /// A family for a data call. Without a keyspace, it is the session's.
    #[inline]
    pub(super) fn family<'c>(
        &self,
        catalog: &'c Catalog,
        keyspace: Option<&str>,
        family: &str,
        access_level: AccessLevel,
    ) -> Result<(&'c Keyspace, &'c Arc<ColumnFamily>)> {
        let keyspace = keyspace.map_or_else(|| self.keyspace_name(), Ok)?;
        self.authorize(RequiredPermission::Data { keyspace, family, access_level })?;
        let keyspace = catalog.keyspace(keyspace)?;
        Ok((keyspace, keyspace.family(family)?))
    }
}
