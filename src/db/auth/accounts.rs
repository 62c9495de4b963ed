//! The roles that CQL manages, as under Cassandra's `PasswordAuthenticator`, `CassandraRoleManager` and
//! `CassandraAuthorizer`. A user is a role that can log in. They are part of the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{EffectivePermissions, Passwords, Permission, Resource};

pub type Roles = BTreeMap<String, Role>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    /// The password's bcrypt hash, or empty if there is no password.
    pub hash: String,
    pub is_superuser: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_login_disabled: bool,
    /// The roles that are granted to this one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub member_of: BTreeSet<String>,
    pub grants: BTreeSet<(Resource, Permission)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Accounts {
    roles: Arc<Roles>,
    #[serde(skip)]
    passwords: Arc<OnceLock<Passwords>>,
    /// Each role's entry is computed at its first use.
    #[serde(skip)]
    permissions: Arc<OnceLock<BTreeMap<String, OnceLock<EffectivePermissions>>>>,
}

impl Role {
    /// Adds every permission that `resource` supports.
    pub fn grant_all(&mut self, resource: &Resource) {
        let permissions = Permission::ALL.into_iter().filter(|&permission| resource.supports(permission));
        self.grants.extend(permissions.map(|permission| (resource.clone(), permission)));
    }
}

impl Accounts {
    pub fn get_roles(&self) -> &Roles {
        &self.roles
    }

    /// Drops each membership and grant that names a missing role, which a later role of that name must not get.
    pub fn set_roles(&mut self, mut roles: Roles) {
        let names: BTreeSet<_> = roles.keys().cloned().collect();
        for role in roles.values_mut() {
            role.member_of.retain(|name| names.contains(name));
            role.grants.retain(|(on, _)| !matches!(on, Resource::Role { role: Some(name) } if !names.contains(name)));
        }
        // It remembers the passwords that have been verified.
        if !iterate_hashes(&roles).eq(iterate_hashes(&self.roles)) {
            self.passwords = Arc::default();
        }
        (self.roles, self.permissions) = (roles.into(), Arc::default());
    }

    pub fn is_empty(&self) -> bool {
        self.roles.is_empty()
    }

    pub fn passwords(&self) -> &Passwords {
        self.passwords.get_or_init(|| Passwords::of_hashes(iterate_hashes(&self.roles)))
    }

    /// Returns `name` and every role that is granted to it, directly or not. Imported roles can have a cycle.
    pub fn collect_roles(&self, name: &str) -> BTreeMap<&str, &Role> {
        let (mut collected, mut pending_names) = (BTreeMap::new(), vec![name]);
        while let Some(name) = pending_names.pop() {
            if let Some((name, role)) = self.roles.get_key_value(name)
                && collected.insert(name.as_str(), role).is_none()
            {
                pending_names.extend(role.member_of.iter().map(String::as_str));
            }
        }
        collected
    }

    /// Returns `None` if there is no such role.
    #[inline]
    pub fn get_permissions(&self, name: &str) -> Option<&EffectivePermissions> {
        let cache =
            self.permissions.get_or_init(|| self.roles.keys().map(|name| (name.clone(), OnceLock::new())).collect());
        Some(cache.get(name)?.get_or_init(|| self.compute_permissions(name)))
    }

    fn compute_permissions(&self, name: &str) -> EffectivePermissions {
        let mut permissions = EffectivePermissions::default();
        for role in self.collect_roles(name).into_values() {
            permissions.is_superuser |= role.is_superuser;
            role.grants.iter().for_each(|(resource, permission)| permissions.insert(resource, *permission));
        }
        permissions
    }

    /// Superuser status is inherited.
    pub fn is_superuser(&self, name: &str) -> bool {
        self.collect_roles(name).values().any(|role| role.is_superuser)
    }

    /// Whether a superuser can log in.
    pub fn has_superuser(&self) -> bool {
        let mut users = self.roles.iter().filter(|(_, role)| !role.is_login_disabled && !role.hash.is_empty());
        users.any(|(name, _)| self.is_superuser(name))
    }
}

fn iterate_hashes(roles: &Roles) -> impl Iterator<Item = (&String, &String)> {
    roles.iter().map(|(name, role)| (name, &role.hash)).filter(|(_, hash)| !hash.is_empty())
}
