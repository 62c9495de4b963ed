//! Roles, users, password hashes and grants, from `system_auth`.

use std::collections::{BTreeMap, BTreeSet};

use super::name_table;
use super::system_table::SystemRow;
use crate::cassandra_files::Error;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredRole {
    /// A bcrypt hash. A role without one cannot log in.
    pub password_hash: Option<String>,
    pub is_superuser: bool,
    pub can_login: bool,
    /// Cassandra authorizes by this column. The table `role_members` is only its index.
    pub member_of: BTreeSet<String>,
    /// Each resource, such as `data/shop/orders` or `roles/ann`, with a permission, such as `SELECT`.
    pub grants: BTreeSet<(String, String)>,
}

pub type StoredRoles = BTreeMap<String, StoredRole>;

/// The rows of the tables of 1.2 to 2.1 (`users`, `credentials`, `permissions`) and of 2.2 to 3.11.
/// Cassandra uses an older table for as long as it exists; `None` is a table that does not.
#[derive(Default)]
struct AuthTables {
    users: Option<Vec<SystemRow>>,
    credentials: Option<Vec<SystemRow>>,
    permissions: Option<Vec<SystemRow>>,
    roles: Vec<SystemRow>,
    role_permissions: Vec<SystemRow>,
}

/// Reads a table of `system_auth`, given its name and its clustering column count. `None` if it does not exist.
type AuthTableReader<'a, E> = dyn FnMut(&str, usize) -> Result<Option<Vec<SystemRow>>, E> + 'a;

/// Adds to `warnings` each grant that is left out.
pub fn read_users<E: From<Error>>(
    read_table: &mut AuthTableReader<'_, E>,
    warnings: &mut Vec<String>,
) -> Result<StoredRoles, E> {
    let tables = AuthTables {
        users: read_table("users", 0)?,
        credentials: read_table("credentials", 0)?,
        permissions: read_table("permissions", 1)?,
        roles: read_table("roles", 0)?.unwrap_or_default(),
        role_permissions: read_table("role_permissions", 1)?.unwrap_or_default(),
    };
    Ok(build_roles(&tables, warnings).map_err(name_table("system_auth"))?)
}

fn build_roles(tables: &AuthTables, warnings: &mut Vec<String>) -> Result<StoredRoles, String> {
    let mut roles = StoredRoles::new();
    for row in tables.users.as_ref().unwrap_or(&tables.roles) {
        let role = roles.entry(row.get_key_text()).or_default();
        role.is_superuser = row.get_bool("super")?.or(row.get_bool("is_superuser")?).unwrap_or(false);
        role.can_login = tables.users.is_some() || row.get_bool("can_login")?.unwrap_or(false);
        role.member_of = row.get_text_set("member_of").into_iter().collect();
    }
    for row in tables.credentials.as_ref().unwrap_or(&tables.roles) {
        if let Some(role) = roles.get_mut(&row.get_key_text()) {
            role.password_hash = row.get_text("salted_hash");
        }
    }
    for row in tables.permissions.as_ref().unwrap_or(&tables.role_permissions) {
        let (role_name, resource) = (row.get_key_text(), row.get_clustering_text(0));
        let Some(role) = roles.get_mut(&role_name) else { continue };
        if matches!(resource.split('/').next(), Some("data" | "roles")) {
            let permissions = row.get_text_set("permissions").into_iter();
            role.grants.extend(permissions.map(|permission| (resource.clone(), permission)));
        } else if !role.is_superuser {
            warnings.push(format!(
                "the permissions of {role_name} on {resource} are not converted: ilion has no functions or MBeans"
            ));
        }
    }
    Ok(roles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_grants_on_functions_are_left_out() {
        let tables = AuthTables {
            roles: vec![
                SystemRow::new("ann", &[]).with("can_login", [1]).with_element("member_of", "admins", ""),
                SystemRow::new("admins", &[]).with("is_superuser", [1]),
            ],
            role_permissions: vec![
                SystemRow::new("ann", &["functions/shop"]).with_element("permissions", "EXECUTE", ""),
                SystemRow::new("ann", &["roles/admins"]).with_element("permissions", "DROP", ""),
            ],
            ..AuthTables::default()
        };
        let mut warnings = Vec::new();
        let (member_of, grants) = (["admins".into()].into(), [("roles/admins".into(), "DROP".into())].into());
        let expected = [
            ("ann".into(), StoredRole { can_login: true, member_of, grants, ..StoredRole::default() }),
            ("admins".into(), StoredRole { is_superuser: true, ..StoredRole::default() }),
        ];
        assert_eq!(build_roles(&tables, &mut warnings), Ok(expected.into()));
        assert_eq!(warnings.len(), 1, "{warnings:?}");
    }

    #[test]
    fn the_older_tables_take_precedence() {
        let tables = AuthTables {
            users: Some(vec![SystemRow::new("bob", &[]).with("super", [0])]),
            credentials: Some(vec![SystemRow::new("bob", &[]).with("salted_hash", "old")]),
            roles: vec![SystemRow::new("bob", &[]).with("is_superuser", [1]).with("salted_hash", "new")],
            ..AuthTables::default()
        };
        let expected = StoredRole { password_hash: Some("old".into()), can_login: true, ..StoredRole::default() };
        assert_eq!(build_roles(&tables, &mut Vec::new()), Ok([("bob".into(), expected)].into()));
    }
}
