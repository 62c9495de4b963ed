//! Statements about roles, users and their permissions.

use super::{at_name, name, table_name};
use crate::cql::syntax::{Kind, Tokens};
use crate::cql::v3::ast::{Account, RoleName, Scope};
use crate::db::auth::Permission;
use crate::db::{DbError, Result, RoleOptions};

/// Each with whether it is `USER`.
const NOUNS: [(&str, bool); 2] = [("USER", true), ("ROLE", false)];

pub fn statement(t: &mut Tokens<'_>) -> Result<Option<Account>> {
    let has_noun = NOUNS.iter().any(|(noun, _)| t.second().is(noun));
    let parse_noun = |t: &mut Tokens<'_>| t.choose(&NOUNS) == Some(true);
    Ok(Some(if has_noun && t.eat("CREATE") {
        let (is_user, if_not_exists) = (parse_noun(t), t.eat("IF NOT EXISTS"));
        let (name, mut options) = (parse_subject(t, is_user)?, parse_options(t, is_user)?);
        options.can_login.get_or_insert(is_user);
        Account::Create { name, options, if_not_exists, is_user }
    } else if has_noun && t.eat("ALTER") {
        let is_user = parse_noun(t);
        Account::Alter { name: parse_subject(t, is_user)?, options: parse_options(t, is_user)?, is_user }
    } else if has_noun && t.eat("DROP") {
        let is_user = parse_noun(t);
        Account::Drop { if_exists: t.eat("IF EXISTS"), name: parse_subject(t, is_user)?, is_user }
    } else if t.eat("LIST USERS") {
        Account::ListUsers
    } else if t.eat("LIST ROLES") {
        Account::ListRoles { member: t.after("OF", parse_role)?, is_recursive: !t.eat("NORECURSIVE") }
    } else if t.eat("LIST") {
        Account::ListPermissions {
            permissions: parse_permissions(t)?,
            on: t.after("ON", parse_scope)?,
            grantee: t.after("OF", parse_role_name)?,
            is_recursive: !t.eat("NORECURSIVE"),
        }
    } else if let Some((is_granted, preposition)) = t.choose(&[("GRANT", (true, "TO")), ("REVOKE", (false, "FROM"))]) {
        if t.second().is(preposition) {
            let role = parse_role(t)?;
            t.expect(preposition)?;
            return Ok(Some(Account::GrantRole { role, member: parse_role(t)?, is_granted }));
        }
        let permissions = parse_permissions(t)?;
        t.expect("ON")?;
        let on = parse_scope(t)?;
        t.expect(preposition)?;
        Account::Grant { permissions, on, grantee: parse_role_name(t)?, is_granted }
    } else {
        return Ok(None);
    }))
}

fn parse_role_name(t: &mut Tokens<'_>) -> Result<RoleName> {
    let token = t.of_kind(&[Kind::Word, Kind::Text, Kind::Quoted], "the name of a role or user")?;
    let written = token.text().into_owned();
    Ok(RoleName {
        folded: if token.kind == Kind::Word { written.to_ascii_lowercase() } else { written.clone() },
        written,
    })
}

fn parse_role(t: &mut Tokens<'_>) -> Result<String> {
    parse_role_name(t).map(|name| name.folded)
}

/// The statements with `USER` keep the case of an unquoted name.
fn parse_subject(t: &mut Tokens<'_>, is_user: bool) -> Result<String> {
    parse_role_name(t).map(|name| if is_user { name.written } else { name.folded })
}

fn parse_password(t: &mut Tokens<'_>) -> Result<String> {
    Ok(t.of_kind(&[Kind::Text], "a password in single quotes")?.text().into_owned())
}

fn parse_options(t: &mut Tokens<'_>, is_user: bool) -> Result<RoleOptions> {
    let mut options = RoleOptions::default();
    if is_user {
        options.password = t.after("WITH", |t| t.expect("PASSWORD").and_then(|()| parse_password(t)))?;
        options.is_superuser = t.choose(&[("SUPERUSER", true), ("NOSUPERUSER", false)]);
    } else if t.eat("WITH") {
        t.separated("AND", |t| parse_role_option(t, &mut options))?;
    }
    Ok(options)
}

fn parse_role_option(t: &mut Tokens<'_>, options: &mut RoleOptions) -> Result<()> {
    let parse_boolean =
        |t: &mut Tokens<'_>| t.choose(&[("TRUE", true), ("FALSE", false)]).ok_or_else(|| t.expected("true or false"));
    let option = t.next.source.to_ascii_uppercase();
    let is_repeated = if t.eat("PASSWORD =") {
        options.password.replace(parse_password(t)?).is_some()
    } else if t.eat("SUPERUSER =") {
        options.is_superuser.replace(parse_boolean(t)?).is_some()
    } else if t.eat("LOGIN =") {
        options.can_login.replace(parse_boolean(t)?).is_some()
    } else if t.eat("OPTIONS =") {
        super::terms::term(t)?;
        std::mem::replace(&mut options.has_custom_options, true)
    } else {
        return Err(t.expected("PASSWORD =, LOGIN = or SUPERUSER ="));
    };
    if is_repeated { Err(DbError::Syntax(format!("Multiple definition for property '{option}'"))) } else { Ok(()) }
}

fn parse_permissions(t: &mut Tokens<'_>) -> Result<Vec<Permission>> {
    if t.eat("ALL") {
        t.eat("PERMISSIONS");
        return Ok(Permission::ALL.into());
    }
    let permission = Permission::ALL.into_iter().find(|permission| t.eat(&permission.to_string()));
    // Only functions support EXECUTE.
    if permission.is_none() && !t.eat("EXECUTE") {
        return Err(t.expected("ALL or a permission"));
    }
    t.eat("PERMISSION");
    Ok(permission.into_iter().collect())
}

fn parse_scope(t: &mut Tokens<'_>) -> Result<Scope> {
    // A table can be named `role` or `function`.
    let mut ahead = t.clone();
    ahead.advance();
    let precedes_name = at_name(&ahead) || ahead.next.kind == Kind::Text;
    if t.eat("ALL KEYSPACES") {
        Ok(Scope::AllKeyspaces)
    } else if t.eat("ALL ROLES") {
        Ok(Scope::AllRoles)
    } else if precedes_name && t.eat("ROLE") {
        parse_role(t).map(Scope::Role)
    } else if t.eat("ALL FUNCTIONS") || precedes_name && t.eat("FUNCTION") {
        Err(t.error("ilion does not support user-defined functions"))
    } else if t.eat_keyspace() {
        name(t).map(Scope::Keyspace)
    } else {
        t.eat_table();
        table_name(t).map(Scope::Table)
    }
}
