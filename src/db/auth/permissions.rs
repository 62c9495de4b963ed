//! Permissions, the resources that they are granted on, and the set of them that a role holds.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Permission {
    Create,
    Alter,
    Drop,
    Select,
    Modify,
    Authorize,
    Describe,
}

/// A permission on a resource holds for all resources inside it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Resource {
    /// No name for all keyspaces, a keyspace, or a keyspace and a table.
    Data(Vec<String>),
    /// `None` is all roles.
    Role { role: Option<String> },
}

/// What a role may do, with all that it inherits.
#[derive(Default)]
pub struct EffectivePermissions {
    pub is_superuser: bool,
    data: PermissionTree,
    roles: PermissionTree,
}

#[derive(Default)]
struct PermissionTree {
    /// A bit for each [`Permission`].
    mask: u8,
    children: BTreeMap<String, Self>,
}

impl Permission {
    pub const ALL: [Self; 7] =
        [Self::Create, Self::Alter, Self::Drop, Self::Select, Self::Modify, Self::Authorize, Self::Describe];

    fn get_mask(self) -> u8 {
        1 << self as u8
    }
}

impl Resource {
    pub const ALL_ROLES: Self = Self::Role { role: None };

    pub fn from_path(path: &[&str]) -> Self {
        Self::Data(path.iter().map(|&name| name.into()).collect())
    }

    pub fn from_role(name: &str) -> Self {
        Self::Role { role: Some(name.into()) }
    }

    fn get_path(&self) -> &[String] {
        match self {
            Self::Data(path) => path,
            Self::Role { role } => role.as_slice(),
        }
    }

    /// A resource contains itself.
    pub fn contains(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && other.get_path().starts_with(self.get_path())
    }

    /// Whether `permission` has a meaning on this resource.
    pub fn supports(&self, permission: Permission) -> bool {
        match (permission, self) {
            (Permission::Alter | Permission::Drop | Permission::Authorize, _) => true,
            (Permission::Create, Self::Data(path)) => path.len() < 2,
            (Permission::Create | Permission::Describe, _) => *self == Self::ALL_ROLES,
            (Permission::Select | Permission::Modify, _) => matches!(self, Self::Data(_)),
        }
    }
}

impl EffectivePermissions {
    pub(super) fn insert(&mut self, resource: &Resource, permission: Permission) {
        let root = if matches!(resource, Resource::Data(_)) { &mut self.data } else { &mut self.roles };
        let node = resource.get_path().iter().fold(root, |node, name| node.children.entry(name.clone()).or_default());
        node.mask |= permission.get_mask();
    }

    pub fn allows(&self, permission: Permission, resource: &Resource) -> bool {
        let root = if matches!(resource, Resource::Data(_)) { &self.data } else { &self.roles };
        self.is_superuser || root.allows(permission, resource.get_path())
    }

    /// As [`Self::allows`] for [`Resource::Data`], without an allocation.
    #[inline]
    pub fn allows_on_data(&self, permission: Permission, path: &[&str]) -> bool {
        self.is_superuser || self.data.allows(permission, path)
    }
}

impl PermissionTree {
    fn allows(&self, permission: Permission, path: &[impl AsRef<str>]) -> bool {
        self.mask & permission.get_mask() != 0
            || path.split_first().is_some_and(|(name, rest)| {
                self.children.get(name.as_ref()).is_some_and(|child| child.allows(permission, rest))
            })
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", format!("{self:?}").to_uppercase())
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.get_path()) {
            (Self::Data(_), []) => write!(f, "<all keyspaces>"),
            (Self::Data(_), [keyspace]) => write!(f, "<keyspace {keyspace:.100}>"),
            (Self::Data(_), [keyspace, table, ..]) => write!(f, "<table {keyspace:.100}.{table:.100}>"),
            (Self::Role { .. }, []) => write!(f, "<all roles>"),
            (Self::Role { .. }, [name, ..]) => write!(f, "<role {name:.256}>"),
        }
    }
}
