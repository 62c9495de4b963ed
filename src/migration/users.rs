//! Roles and users, with their password hashes, memberships and grants, on their way to the target.

use anyhow::{Context, Result, bail};

use super::server::Server;
use crate::cassandra_files::node::{StoredRole, StoredRoles};
use crate::client::{CallError, calls};
use crate::db::admin::{Command, Report};
use crate::db::auth::{Permission, Resource, Role, Roles};
use crate::logging::Printable;

/// The name by which `--only` and `--skip` select the users.
pub const USERS_KEYSPACE: &str = "system_auth";

pub fn convert_users(stored_roles: &StoredRoles) -> Roles {
    let convert_grant = |(resource_name, permission_name): &(String, String)| {
        let permission = Permission::ALL.into_iter().find(|permission| permission.to_string() == *permission_name)?;
        let resource = match resource_name.strip_prefix("roles") {
            Some(suffix) => Resource::Role { role: suffix.strip_prefix('/').map(Into::into) },
            None => Resource::Data(resource_name.split('/').skip(1).map(Into::into).collect()),
        };
        Some((resource, permission))
    };
    let convert_role = |role: &StoredRole| Role {
        hash: role.password_hash.clone().unwrap_or_default(),
        is_superuser: role.is_superuser,
        is_login_disabled: !role.can_login,
        member_of: role.member_of.clone(),
        grants: role.grants.iter().filter_map(convert_grant).collect(),
    };
    stored_roles.iter().map(|(name, role)| (name.clone(), convert_role(role))).collect()
}

fn send_command(server: &mut Server, command: &Command) -> Result<Report> {
    Ok(serde_json::from_str(&server.send(None, calls::ilion_admin(&serde_json::to_string(command)?))?)?)
}

/// Reads the users of an ilion. A login that may read only the data gets none, and a warning.
pub fn read_ilion_users(source: &mut Server) -> Result<Roles> {
    match send_command(source, &Command::ExportUsers) {
        Ok(Report::Users(users)) => Ok(users),
        Ok(_) => bail!("the source's reply has no users"),
        Err(error) if matches!(error.downcast_ref(), Some(CallError::Refused(_))) => {
            log::warn!("the source's users are not copied: {error:#}");
            Ok(Roles::new())
        }
        Err(error) => Err(error),
    }
}

pub fn write_users(target: &mut Server, users: Roles) -> Result<()> {
    if users.is_empty() {
        return Ok(());
    }
    let report = send_command(target, &Command::ImportUsers(users)).with_context(|| {
        format!(
            "the data is imported and verified, but the users are not. To add them, repeat with --only {USERS_KEYSPACE}"
        )
    })?;
    let Report::ImportedUsers(report) = report else { bail!("the target did not report on the users") };
    for name in &report.conflicting_names {
        log::warn!(
            "role {} is left as it is on the target, where it has another password, login or superuser status; \
             the source's members of it do not get it",
            Printable(name)
        );
    }
    if report.imported_count > 0 {
        let condition =
            if report.uses_accounts { "" } else { ". Logins are checked once the target runs with --users" };
        eprintln!("Roles and users imported with their passwords and grants: {}{condition}.", report.imported_count);
    }
    Ok(())
}
