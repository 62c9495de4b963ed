//! Copies roles between servers, with their password hashes, memberships and grants.

use serde::{Deserialize, Serialize};

use super::auth::{Accounts, Resource, Role, Roles};
use super::roles::check_role_name;
use super::{Db, FIRST_SUPERUSER, Result, STOCK_PASSWORD};
use crate::bail_invalid;

/// Cassandra's `auth_bcrypt_gensalt_log2_rounds` is 10 by default. Each further round doubles the time of a login.
const MAX_BCRYPT_COST: u32 = 16;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UserImportReport {
    pub imported_count: usize,
    /// The roles that existed with another password, login or superuser status. They are unchanged.
    pub conflicting_names: Vec<String>,
    /// Whether this server checks logins against its users.
    pub uses_accounts: bool,
}

fn check_role(name: &str, role: &Role) -> Result<()> {
    check_role_name(name)?;
    let is_valid = |parts: bcrypt::HashParts| parts.get_cost() <= MAX_BCRYPT_COST;
    if !role.hash.is_empty() && !role.hash.parse().is_ok_and(is_valid) {
        bail_invalid!("the password of user {name} is not a bcrypt hash with a cost of at most {MAX_BCRYPT_COST}");
    }
    Ok(())
}

fn has_stock_password(name: &str, role: &Role) -> bool {
    name == FIRST_SUPERUSER && (role.hash.is_empty() || bcrypt::verify(STOCK_PASSWORD, &role.hash).unwrap_or(false))
}

fn get_attributes(role: &Role) -> (&str, bool, bool) {
    (&role.hash, role.is_superuser, role.is_login_disabled)
}

/// Returns the names that conflict. `stock_role` is the source's `cassandra`, if that has its stock password.
fn merge_roles(accounts: &mut Accounts, imported: &Roles, stock_role: Option<&Role>) -> Vec<String> {
    let mut roles = accounts.get_roles().clone();
    let is_conflicting = |name: &str, role: &Role| {
        roles.get(name).is_some_and(|old| get_attributes(old) != get_attributes(role) && !has_stock_password(name, old))
    };
    let (conflicting, accepted): (Vec<_>, Vec<_>) =
        imported.iter().partition(|(name, role)| is_conflicting(name, role));
    let conflicting_names: Vec<_> = conflicting.into_iter().map(|(name, _)| name.clone()).collect();

    // The target's role of such a name is another role, so nobody gets its permissions, or permissions on it.
    let mut foreign_names: Vec<_> = conflicting_names.iter().map(String::as_str).collect();
    if let Some(stock_role) = stock_role {
        if imported.values().any(|role| role.member_of.contains(FIRST_SUPERUSER)) {
            roles.entry(FIRST_SUPERUSER.into()).or_insert_with(|| Role { hash: String::new(), ..stock_role.clone() });
        }
        if !stock_role.is_superuser {
            foreign_names.push(FIRST_SUPERUSER);
        }
    }
    for (name, role) in accepted {
        let (mut role, old) = (role.clone(), roles.remove(name).unwrap_or_default());
        role.member_of.retain(|name| !foreign_names.contains(&&**name));
        role.grants
            .retain(|(on, _)| !matches!(on, Resource::Role { role: Some(name) } if foreign_names.contains(&&**name)));
        role.member_of.extend(old.member_of);
        role.grants.extend(old.grants);
        roles.insert(name.clone(), role);
    }

    let had_superuser = accounts.has_superuser();
    accounts.set_roles(roles.clone());
    // The source's `cassandra` has replaced the only superuser, and the source has brought no other.
    if let Some(role) = roles.get_mut(FIRST_SUPERUSER).filter(|_| had_superuser && !accounts.has_superuser()) {
        (role.is_superuser, role.is_login_disabled) = (true, false);
        accounts.set_roles(roles);
    }
    conflicting_names
}

impl Db {
    /// Without `--users` the caller has not proved to be one of the superusers, and gets no hashes.
    pub(super) fn export_users(&self) -> Result<Roles> {
        let roles = self.catalog.load().accounts.get_roles().clone();
        if !roles.is_empty() && !self.uses_accounts() {
            bail_invalid!("this server has users, but shows them only when it is started with --users");
        }
        Ok(roles)
    }

    /// It is idempotent. The stock password is never imported, and only a user that has it is ever replaced.
    /// Grants on keyspaces and tables that do not exist are left out.
    pub(super) async fn import_users(&self, mut imported: Roles) -> Result<UserImportReport> {
        imported.iter().try_for_each(|(name, role)| check_role(name, role))?;
        let stock_role = imported.extract_if(.., |name, role| has_stock_password(name, role)).next();
        let mut conflicting_names = Vec::new();
        if !imported.is_empty() {
            self.change_catalog("dropped", &mut |catalog| {
                let stock_role = stock_role.as_ref().map(|(_, role)| role);
                conflicting_names = merge_roles(&mut catalog.accounts, &imported, stock_role);
                Ok(())
            })
            .await?;
        }
        Ok(UserImportReport {
            imported_count: imported.len() - conflicting_names.len(),
            conflicting_names,
            uses_accounts: self.uses_accounts(),
        })
    }
}
