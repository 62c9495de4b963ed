//! Who may change and list roles and their grants, and how. The order of the checks and the texts of the errors are
//! Cassandra 2.2's.

use std::collections::BTreeMap;

use super::auth::{Accounts, Permission, RequiredPermission, Resource, Role, Roles};
use super::users::{build_denial, hash_new_password};
use super::{Catalog, DbError, Result, Session};
use crate::bail_invalid;

const MAX_NAME_BYTES: usize = 256;

/// What `CREATE` and `ALTER` of a role or user set.
#[derive(Debug, Default, PartialEq)]
pub struct RoleOptions {
    pub password: Option<String>,
    pub is_superuser: Option<bool>,
    pub can_login: Option<bool>,
    /// `OPTIONS`, which only a custom role manager takes.
    pub has_custom_options: bool,
}

pub struct RoleSummary {
    pub name: String,
    pub is_superuser: bool,
    pub can_login: bool,
}

/// A session's access to the roles.
pub struct RoleManager<'a> {
    session: &'a Session,
    /// The client and its statement are from before Cassandra 2.2, whose errors speak of users.
    is_before_roles: bool,
}

/// Edits a copy of the catalog's roles. The last argument is the new password's hash.
type RoleChange<'a> = dyn Fn(&Catalog, &mut Roles, Option<&str>) -> Result<()> + Sync + 'a;

fn deny<T>(why: impl Into<String>) -> Result<T> {
    Err(DbError::Unauthorized(why.into()))
}

pub(super) fn check_role_name(name: &str) -> Result<()> {
    match name.len() {
        0 => bail_invalid!("Role name can't be an empty string"),
        1..=MAX_NAME_BYTES => Ok(()),
        _ => bail_invalid!("the name of a role or user may have at most {MAX_NAME_BYTES} bytes"),
    }
}

impl RoleOptions {
    fn check_supported(&self) -> Result<()> {
        if self.has_custom_options {
            bail_invalid!("org.apache.cassandra.auth.CassandraRoleManager doesn't support OPTIONS");
        }
        Ok(())
    }

    fn apply_to(&self, role: &mut Role, hash: Option<&str>) {
        role.is_superuser = self.is_superuser.unwrap_or(role.is_superuser);
        role.is_login_disabled = self.can_login.map_or(role.is_login_disabled, |can_login| !can_login);
        hash.into_iter().for_each(|hash| role.hash = hash.into());
    }
}

impl<'a> RoleManager<'a> {
    pub fn new(session: &'a Session, is_before_roles: bool) -> Result<Self> {
        session.authorize(RequiredPermission::Login)?;
        if !session.db.uses_accounts() {
            return deny(
                "You have to be logged in and not anonymous to perform this request; \
                 this server keeps roles and users only with --users or PasswordAuthenticator",
            );
        }
        Ok(Self { session, is_before_roles })
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.session.db.catalog.load().accounts.get_roles().contains_key(name)
    }

    pub async fn create_role(&self, name: &str, options: &RoleOptions, if_not_exists: bool) -> Result<()> {
        self.change_roles(options.password.as_deref(), &|Catalog { accounts, .. }, roles, hash| {
            self.check_role_permission(accounts, Permission::Create, &Resource::ALL_ROLES)?;
            if options.is_superuser == Some(true) && !self.is_superuser(accounts) {
                return deny("Only superusers can create a role with superuser status");
            }
            options.check_supported()?;
            check_role_name(name)?;
            match roles.contains_key(name) {
                true if if_not_exists => return Ok(()),
                true => bail_invalid!("{}{name} already exists", self.get_name_prefix("")),
                false if self.is_before_roles && hash.is_none() => {
                    bail_invalid!("PasswordAuthenticator requires PASSWORD option")
                }
                false => {}
            }
            let role = roles.entry(name.into()).or_insert(Role { is_login_disabled: true, ..Role::default() });
            options.apply_to(role, hash);
            let creator = self.session.user().filter(|_| self.session.db.checks_grants());
            if let Some(creator) = creator.and_then(|creator| roles.get_mut(creator)) {
                creator.grant_all(&Resource::from_role(name));
            }
            Ok(())
        })
        .await
    }

    pub async fn alter_role(&self, name: &str, options: &RoleOptions) -> Result<()> {
        self.change_roles(options.password.as_deref(), &|Catalog { accounts, .. }, roles, hash| {
            let is_superuser = self.is_superuser(accounts);
            if options.is_superuser.is_some() && self.collect_own_roles(accounts).contains_key(name) {
                return deny("You aren't allowed to alter your own superuser status or that of a role granted to you");
            } else if options.is_superuser.is_some() && !is_superuser {
                return deny("Only superusers are allowed to alter superuser status");
            } else if self.session.user() != Some(name) {
                self.check_role_permission(accounts, Permission::Alter, &Resource::from_role(name))?;
            } else if !is_superuser && (options.can_login.is_some() || options.has_custom_options) {
                let option = if options.can_login.is_some() { "LOGIN" } else { "OPTIONS" };
                return deny(format!("You aren't allowed to alter {option}"));
            }
            options.check_supported()?;
            if *options == RoleOptions::default() {
                bail_invalid!("ALTER [ROLE|USER] can't be empty");
            }
            options.apply_to(self.find_role(roles, name, "")?, hash);
            Ok(())
        })
        .await
    }

    pub async fn drop_role(&self, name: &str, if_exists: bool) -> Result<()> {
        self.change_roles(None, &|Catalog { accounts, .. }, roles, _| {
            self.check_role_permission(accounts, Permission::Drop, &Resource::from_role(name))?;
            if accounts.is_superuser(name) && !self.is_superuser(accounts) {
                return deny("Only superusers can drop a role with superuser status");
            }
            if !if_exists {
                self.find_role(roles, name, "")?;
            }
            if self.session.user() == Some(name) {
                bail_invalid!("Cannot DROP primary role for current login");
            }
            roles.remove(name);
            Ok(())
        })
        .await
    }

    /// Grants the role `name` to `member`, or revokes it.
    pub async fn set_membership(&self, name: &str, member: &str, is_granted: bool) -> Result<()> {
        self.change_roles(None, &|Catalog { accounts, .. }, roles, _| {
            self.check_role_permission(accounts, Permission::Authorize, &Resource::from_role(name))?;
            self.find_role(roles, name, "")?;
            let member_of = &mut self.find_role(roles, member, "")?.member_of;
            if is_granted {
                for (inner, outer) in [(member, name), (name, member)] {
                    if accounts.collect_roles(inner).contains_key(outer) {
                        bail_invalid!("{inner} is a member of {outer}");
                    }
                }
                member_of.insert(name.into());
            } else if !member_of.remove(name) && name != member {
                bail_invalid!("{member} is not a member of {name}");
            }
            Ok(())
        })
        .await
    }

    /// Grants or revokes those of `permissions` that `resource` supports. That takes `AUTHORIZE`, and those themselves.
    pub async fn set_permissions(
        &self,
        grantee: &str,
        permissions: &[Permission],
        resource: &Resource,
        is_granted: bool,
    ) -> Result<()> {
        self.check_authorizer(if is_granted { "GRANT" } else { "REVOKE" })?;
        self.change_roles(None, &|catalog, roles, _| {
            let supported = permissions.iter().copied().filter(|&permission| resource.supports(permission));
            for permission in [Permission::Authorize].into_iter().chain(supported.clone()) {
                if !self.has_permission(&catalog.accounts, permission, resource) {
                    return Err(build_denial(self.session.user().unwrap_or_default(), permission, resource));
                }
            }
            let grants = &mut self.find_role(roles, grantee, "Role ")?.grants;
            if !catalog.has_resource(resource) {
                bail_invalid!("{}{resource} doesn't exist", if self.is_before_roles { "" } else { "Resource " });
            }
            if is_granted {
                grants.extend(supported.map(|permission| (resource.clone(), permission)));
            } else {
                // A grant from Cassandra 1.2 to 2.1 can be one that its resource does not support.
                grants.retain(|(on, permission)| on != resource || !permissions.contains(permission));
            }
            Ok(())
        })
        .await
    }

    /// Returns the roles that can log in, each with the superuser status that it inherits.
    pub fn list_users(&self) -> Vec<RoleSummary> {
        let accounts = &self.session.db.catalog.load().accounts;
        let users = accounts.get_roles().iter().filter(|(_, role)| !role.is_login_disabled);
        users
            .map(|(name, _)| RoleSummary {
                name: name.clone(),
                is_superuser: accounts.is_superuser(name),
                can_login: true,
            })
            .collect()
    }

    /// Returns `member` and its roles. Without a `member`, returns all roles or, without `DESCRIBE`, the session's.
    pub fn list_roles(&self, member: Option<&str>, is_recursive: bool) -> Result<Vec<RoleSummary>> {
        let accounts = &self.session.db.catalog.load().accounts;
        let sees_all = !self.session.db.checks_grants()
            || self.has_permission(accounts, Permission::Describe, &Resource::ALL_ROLES);
        if let Some(member) = member {
            self.check_exists(accounts, member)?;
            if !sees_all && !self.collect_own_roles(accounts).contains_key(member) {
                return deny(format!("You are not authorized to view roles granted to {member} "));
            }
        }
        let member = member.or(self.session.user().filter(|_| !sees_all));
        let mut roles = select_roles(accounts, member);
        if let Some((&member, &role)) = member.filter(|_| !is_recursive).and_then(|name| roles.get_key_value(name)) {
            roles.retain(|&name, _| name == member || role.member_of.contains(name));
        }
        let summarize = |(name, role): (&str, &Role)| RoleSummary {
            name: name.into(),
            is_superuser: role.is_superuser,
            can_login: !role.is_login_disabled,
        };
        Ok(roles.into_iter().map(summarize).collect())
    }

    /// Returns the grants of `grantee` and its roles, or else of all roles. `resource` is only checked.
    pub fn list_permissions(
        &self,
        grantee: Option<&str>,
        resource: Option<&Resource>,
    ) -> Result<Vec<(String, Resource, Permission)>> {
        let catalog = self.session.db.catalog.load();
        let accounts = &catalog.accounts;
        if let Some(resource) = resource.filter(|resource| !catalog.has_resource(resource)) {
            bail_invalid!("{resource} doesn't exist");
        }
        grantee.map(|name| self.check_exists(accounts, name)).transpose()?;
        self.check_authorizer("LIST PERMISSIONS")?;
        let is_own = grantee.is_some_and(|name| self.collect_own_roles(accounts).contains_key(name));
        if !is_own && !self.is_superuser(accounts) {
            return deny(format!("You are not authorized to view {}'s permissions", grantee.unwrap_or("everyone")));
        }
        let grants = select_roles(accounts, grantee).into_iter().flat_map(|(name, role)| {
            role.grants.iter().map(move |(resource, permission)| (name.into(), resource.clone(), *permission))
        });
        Ok(grants.collect())
    }

    /// A session without a user is the server's own.
    fn is_superuser(&self, accounts: &Accounts) -> bool {
        self.session.user().is_none_or(|user| accounts.is_superuser(user))
    }

    fn collect_own_roles<'c>(&self, accounts: &'c Accounts) -> BTreeMap<&'c str, &'c Role> {
        self.session.user().map(|user| accounts.collect_roles(user)).unwrap_or_default()
    }

    /// If grants are not checked, only a superuser has any. Cassandra would let every user manage the others.
    fn has_permission(&self, accounts: &Accounts, permission: Permission, resource: &Resource) -> bool {
        let permissions = self.session.user().and_then(|user| accounts.get_permissions(user));
        self.is_superuser(accounts)
            || self.session.db.checks_grants() && permissions.is_some_and(|held| held.allows(permission, resource))
    }

    fn check_role_permission(&self, accounts: &Accounts, permission: Permission, resource: &Resource) -> Result<()> {
        if !self.has_permission(accounts, permission, resource) {
            let user = self.session.user().unwrap_or_default();
            return deny(format!("User {user} does not have sufficient privileges to perform the requested operation"));
        }
        Ok(())
    }

    fn check_authorizer(&self, operation: &str) -> Result<()> {
        if !self.session.db.checks_grants() {
            bail_invalid!(
                "{operation} operation is not supported by AllowAllAuthorizer; \
                 --grants or CassandraAuthorizer turns permissions on"
            );
        }
        Ok(())
    }

    /// Returns what an error has before a role's name, which from Cassandra 2.2 is `prefix`.
    fn get_name_prefix(&self, prefix: &'static str) -> &'static str {
        if self.is_before_roles { "User " } else { prefix }
    }

    fn find_role<'r>(&self, roles: &'r mut Roles, name: &str, prefix: &'static str) -> Result<&'r mut Role> {
        let prefix = self.get_name_prefix(prefix);
        roles.get_mut(name).map_or_else(|| bail_invalid!("{prefix}{name:.256} doesn't exist"), Ok)
    }

    fn check_exists(&self, accounts: &Accounts, name: &str) -> Result<()> {
        match accounts.get_roles().contains_key(name) {
            true => Ok(()),
            false if self.is_before_roles => bail_invalid!("User {name:.256} doesn't exist"),
            false => bail_invalid!("{} doesn't exist", Resource::from_role(name)),
        }
    }

    async fn change_roles(&self, password: Option<&str>, change: &RoleChange<'_>) -> Result<()> {
        let db = &self.session.db;
        let mut hash = None;
        if let Some(password) = password {
            // Hashing is slow, so a change that will be rejected must not reach it.
            let catalog = db.catalog.load_full();
            change(&catalog, &mut catalog.accounts.get_roles().clone(), Some(""))?;
            hash = Some(hash_new_password(password)?);
        }
        db.change_catalog("dropped", &mut |catalog| {
            let mut roles = catalog.accounts.get_roles().clone();
            change(catalog, &mut roles, hash.as_deref())?;
            catalog.accounts.set_roles(roles);
            if !catalog.accounts.has_superuser() {
                bail_invalid!("this would leave no superuser that can log in");
            }
            Ok(())
        })
        .await
    }
}

/// Returns `member` and its roles, or else all roles.
fn select_roles<'a>(accounts: &'a Accounts, member: Option<&str>) -> BTreeMap<&'a str, &'a Role> {
    match member {
        Some(member) => accounts.collect_roles(member),
        None => accounts.get_roles().iter().map(|(name, role)| (name.as_str(), role)).collect(),
    }
}
