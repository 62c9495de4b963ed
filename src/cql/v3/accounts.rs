//! Runs the statements about roles, users and permissions.

use super::ast::{Account, RoleName, Scope};
use crate::cql::{Outcome, Release, ResultSet, Spec};
use crate::db::auth::{Permission, Resource};
use crate::db::{DbError, Result, RoleManager, RoleSummary, Session};
use crate::model::types::{CollectionFormat, Type};

pub async fn execute(
    session: &Session,
    implied: Option<&str>,
    statement: &Account,
    release: Release,
    collection_format: CollectionFormat,
) -> Result<Outcome> {
    let is_before_roles = release != Release::V2_2 && is_in_grammar_of_1_2(statement);
    let manager = RoleManager::new(session, is_before_roles)?;
    match statement {
        Account::Create { name, options, if_not_exists, .. } => {
            manager.create_role(name, options, *if_not_exists).await?;
        }
        Account::Alter { name, options, .. } => manager.alter_role(name, options).await?,
        Account::Drop { name, if_exists, .. } => manager.drop_role(name, *if_exists).await?,
        Account::GrantRole { role, member, is_granted } => manager.set_membership(role, member, *is_granted).await?,
        Account::Grant { permissions, on, grantee, is_granted } => {
            let resource = resolve_scope(on, implied)?;
            // Before 2.2, a table took CREATE, without effect.
            let is_valid = |&permission: &Permission| {
                resource.supports(permission) || is_before_roles && permission == Permission::Create
            };
            if !permissions.iter().any(is_valid) {
                let class = if matches!(resource, Resource::Data(_)) { "DataResource" } else { "RoleResource" };
                let why = format!("Resource type {class} does not support any of the requested permissions");
                return Err(DbError::Syntax(why));
            }
            let grantee = resolve_grantee(&manager, grantee, is_before_roles);
            manager.set_permissions(grantee, permissions, &resource, *is_granted).await?;
        }
        Account::ListUsers => {
            let mut rows = create_listing("users", &[("name", Type::Utf8), ("super", Type::Boolean)]);
            for user in manager.list_users() {
                rows.push_row(&[user.name.as_bytes(), &[user.is_superuser.into()]]);
            }
            return Ok(Outcome::Rows(rows));
        }
        Account::ListRoles { member, is_recursive } => {
            let roles = manager.list_roles(member.as_deref(), *is_recursive)?;
            return Ok(Outcome::Rows(format_roles(&roles, collection_format)));
        }
        Account::ListPermissions { permissions, on, grantee, is_recursive } => {
            let requested = on.as_ref().map(|scope| resolve_scope(scope, implied)).transpose()?;
            let grantee = grantee.as_ref().map(|name| resolve_grantee(&manager, name, is_before_roles));
            let mut grants = manager.list_permissions(grantee, requested.as_ref())?;
            grants.retain(|(_, on, permission)| {
                let applies = |requested| on == requested || *is_recursive && on.contains(requested);
                permissions.contains(permission) && requested.as_ref().is_none_or(applies)
            });
            if !grants.is_empty() {
                return Ok(Outcome::Rows(format_grants(&grants, release)));
            }
        }
    }
    Ok(Outcome::Void)
}

fn is_in_grammar_of_1_2(statement: &Account) -> bool {
    match statement {
        Account::Create { is_user, .. } | Account::Alter { is_user, .. } | Account::Drop { is_user, .. } => *is_user,
        Account::Grant { on, .. } | Account::ListPermissions { on: Some(on), .. } => {
            !matches!(on, Scope::AllRoles | Scope::Role(_))
        }
        Account::ListUsers | Account::ListPermissions { .. } => true,
        Account::GrantRole { .. } | Account::ListRoles { .. } => false,
    }
}

fn resolve_scope(scope: &Scope, implied: Option<&str>) -> Result<Resource> {
    Ok(match scope {
        Scope::AllKeyspaces => Resource::from_path(&[]),
        Scope::Keyspace(name) => Resource::from_path(&[name]),
        Scope::Table(table) => Resource::from_path(&[table.keyspace_or(implied)?, &table.name]),
        Scope::AllRoles => Resource::ALL_ROLES,
        Scope::Role(name) => Resource::from_role(name),
    })
}

/// Cassandra 2.2 folds an unquoted grantee to lower case, and earlier releases do not. The form of the client's release
/// is used, unless only the other exists.
fn resolve_grantee<'a>(manager: &RoleManager<'_>, name: &'a RoleName, is_before_roles: bool) -> &'a str {
    let forms = if is_before_roles { [&name.written, &name.folded] } else { [&name.folded, &name.written] };
    forms.into_iter().find(|form| manager.has_role(form)).unwrap_or(forms[0])
}

fn format_roles(roles: &[RoleSummary], collection_format: CollectionFormat) -> ResultSet {
    let options_type = Type::Frozen(Type::Map(Type::Utf8.into(), Type::Utf8.into()).into());
    let columns = [("role", Type::Utf8), ("super", Type::Boolean), ("login", Type::Boolean), ("options", options_type)];
    let mut rows = create_listing("roles", &columns);
    let empty_map: &[u8] = if collection_format == CollectionFormat::Short { &[0; 2] } else { &[0; 4] };
    for role in roles {
        rows.push_row(&[role.name.as_bytes(), &[role.is_superuser.into()], &[role.can_login.into()], empty_map]);
    }
    rows
}

fn format_grants(grants: &[(String, Resource, Permission)], release: Release) -> ResultSet {
    // The column `role` is new in 2.2.
    let first_index = usize::from(release != Release::V2_2);
    let columns = ["role", "username", "resource", "permission"].map(|name| (name, Type::Utf8));
    let mut rows = create_listing("permissions", &columns[first_index..]);
    for (name, resource, permission) in grants {
        rows.push_row(
            &[name, name, &resource.to_string(), &permission.to_string()].map(String::as_bytes)[first_index..],
        );
    }
    rows
}

fn create_listing(table: &str, columns: &[(&str, Type)]) -> ResultSet {
    let spec = |(name, data_type): &(&str, Type)| Spec {
        keyspace: "system_auth".into(),
        table: table.into(),
        name: (*name).into(),
        data_type: data_type.clone(),
    };
    ResultSet::new(columns.iter().map(spec).collect())
}
