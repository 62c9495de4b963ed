//! Checks logins and permissions against the catalog's roles, and keeps their grants in step with the schema.

use super::auth::{AccessLevel, Logins, Permission, RequiredPermission, Resource, hash_password};
use super::catalog::SYSTEM;
use super::{Catalog, Db, DbError, Result, Session};
use crate::bail_invalid;

pub const FIRST_SUPERUSER: &str = "cassandra";
/// The password with which Cassandra creates [`FIRST_SUPERUSER`].
pub const STOCK_PASSWORD: &str = "cassandra";

/// What the creator of a keyspace or table is granted on it. As in Cassandra 2.2, only CQL 3 grants anything.
#[derive(Clone, Copy, PartialEq)]
pub enum CreatorGrants {
    All,
    None,
}

pub(super) fn hash_new_password(password: &str) -> Result<String> {
    if password.is_empty() {
        bail_invalid!("a password cannot be empty");
    }
    hash_password(password).or_else(|cause| bail_invalid!("this password cannot be stored: {cause}"))
}

#[cold]
pub(super) fn build_denial(user: &str, permission: Permission, resource: &Resource) -> DbError {
    DbError::Unauthorized(format!("User {user} has no {permission} permission on {resource} or any of its parents"))
}

impl Catalog {
    pub(super) fn has_resource(&self, resource: &Resource) -> bool {
        match resource {
            Resource::Role { role } => role.iter().all(|name| self.accounts.get_roles().contains_key(name)),
            Resource::Data(path) => match &path[..] {
                [] => true,
                [keyspace] => self.keyspaces.contains_key(keyspace),
                // Scripts grant these. Every user may read them, and none can create one.
                [keyspace, _] if keyspace == SYSTEM => true,
                [keyspace, table] => self.keyspaces.get(keyspace).is_some_and(|one| one.families.contains_key(table)),
                _ => false,
            },
        }
    }

    /// Or a later table of the same name would be open to the users of this one.
    pub(super) fn revoke_grants_on_dropped(&mut self) {
        if self.accounts.get_roles().values().flat_map(|role| &role.grants).any(|(on, _)| !self.has_resource(on)) {
            let mut roles = self.accounts.get_roles().clone();
            roles.values_mut().for_each(|role| role.grants.retain(|(on, _)| self.has_resource(on)));
            self.accounts.set_roles(roles);
        }
    }

    /// Without `checks_grants`, only operating the server is kept from users.
    #[inline]
    pub(super) fn authorize(&self, user: &str, required: RequiredPermission<'_>, checks_grants: bool) -> Result<()> {
        let Some(permissions) = self.accounts.get_permissions(user) else { return Err(required.build_denial(user)) };
        let (permission, path): (_, &[&str]) = match required {
            RequiredPermission::Login => return Ok(()),
            _ if permissions.is_superuser => return Ok(()),
            RequiredPermission::Administration => return Err(required.build_denial(user)),
            _ if !checks_grants => return Ok(()),
            RequiredPermission::Keyspaces { keyspace, permission: Permission::Create }
                if !self.keyspaces.contains_key(keyspace) =>
            {
                (Permission::Create, &[])
            }
            RequiredPermission::Keyspaces { keyspace, permission }
            | RequiredPermission::Schema { keyspace, permission: permission @ Permission::Create, .. } => {
                (permission, &[keyspace])
            }
            RequiredPermission::Schema { keyspace, family, permission } => (permission, &[keyspace, family]),
            RequiredPermission::Data { keyspace, family, access_level } => {
                let is_read = access_level == AccessLevel::Read;
                (if is_read { Permission::Select } else { Permission::Modify }, &[keyspace, family])
            }
        };
        match permissions.allows_on_data(permission, path) {
            true => Ok(()),
            false => Err(build_denial(user, permission, &Resource::from_path(path))),
        }
    }
}

impl Db {
    /// Whether a superuser can log in. Converted or imported roles need not include one.
    pub fn has_superuser(&self) -> bool {
        self.catalog.load().accounts.has_superuser()
    }

    /// Sets the password of [`FIRST_SUPERUSER`]. If no superuser can log in, that user becomes one.
    pub async fn set_first_superuser(&self, password: &str) -> Result<()> {
        let hash = hash_new_password(password)?;
        self.change_catalog("dropped", &mut |catalog| {
            let mut roles = catalog.accounts.get_roles().clone();
            let role = roles.entry(FIRST_SUPERUSER.into()).or_default();
            role.hash.clone_from(&hash);
            if !catalog.accounts.has_superuser() {
                (role.is_superuser, role.is_login_disabled) = (true, false);
            }
            catalog.accounts.set_roles(roles);
            Ok(())
        })
        .await
    }

    /// Whether [`Self::check_login`] would compute a bcrypt hash.
    pub fn needs_bcrypt(&self, user: &str, password: &str) -> bool {
        match self.logins.as_deref() {
            None => false,
            Some(Logins::Files { passwords, .. }) => passwords.needs_bcrypt(user, password),
            Some(Logins::Accounts { .. }) => self.catalog.load().accounts.passwords().needs_bcrypt(user, password),
        }
    }

    pub fn check_login(&self, user: &str, password: &str) -> Result<()> {
        let catalog = self.catalog.load_full();
        let (passwords, role) = match self.logins.as_deref() {
            None => return Ok(()),
            Some(Logins::Files { passwords, .. }) => (passwords, None),
            Some(Logins::Accounts { .. }) => (catalog.accounts.passwords(), catalog.accounts.get_roles().get(user)),
        };
        if !passwords.verify(user, password) {
            return Err(DbError::Authentication("Username and/or password are incorrect".into()));
        }
        if role.is_some_and(|role| role.is_login_disabled) {
            return Err(DbError::Authentication(format!("{user} is not permitted to log in")));
        }
        Ok(())
    }

    pub(super) fn checks_grants(&self) -> bool {
        matches!(self.logins.as_deref(), Some(Logins::Accounts { checks_grants: true }))
    }

    pub(super) fn uses_accounts(&self) -> bool {
        matches!(self.logins.as_deref(), Some(Logins::Accounts { .. }))
    }
}

impl Session {
    /// `path` names a keyspace or table that this catalog change creates.
    pub(super) fn grant_to_creator(&self, catalog: &mut Catalog, path: &[&str], grants: CreatorGrants) {
        if let Some(user) = self.user().filter(|_| grants == CreatorGrants::All && self.db.checks_grants()) {
            let mut roles = catalog.accounts.get_roles().clone();
            roles.get_mut(user).into_iter().for_each(|role| role.grant_all(&Resource::from_path(path)));
            catalog.accounts.set_roles(roles);
        }
    }
}
