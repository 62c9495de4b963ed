//! The grammar of CQL 3.

mod accounts;
mod data;
mod schema;
mod terms;

use super::ast::Cql3Statement;
use crate::cql::syntax::{Kind, TableName, Tokens};
use crate::db::Result;

/// Words that are names only in double quotes.
const RESERVED: &str = "add allow alter and apply asc authorize batch begin by columnfamily create delete desc drop \
    false from grant in index insert into keyspace limit modify norecursive null of on order primary rename revoke \
    schema select set table to token true truncate unlogged update use using where with";

pub fn statement(t: &mut Tokens<'_>) -> Result<Cql3Statement> {
    Ok(if t.eat("SELECT") {
        Cql3Statement::Select(data::select(t)?)
    } else if t.eat("BEGIN") {
        data::batch(t)?
    } else if let Some(modify) = data::modify(t)? {
        Cql3Statement::Modify { batch: None, parts: vec![modify] }
    } else if t.eat("USE") {
        Cql3Statement::Use(name(t)?)
    } else if t.eat("TRUNCATE") {
        t.eat_table();
        Cql3Statement::Truncate(table_name(t)?)
    } else if let Some(account) = accounts::statement(t)? {
        Cql3Statement::Account(account)
    } else {
        schema::statement(t)?
    })
}

fn at_name(t: &Tokens<'_>) -> bool {
    t.next.kind == Kind::Quoted || t.next.kind == Kind::Word && !RESERVED.split(' ').any(|word| t.next.is(word))
}

fn name(t: &mut Tokens<'_>) -> Result<String> {
    // The empty name is taken, by the cell that marks a CQL row.
    if !at_name(t) || t.next.source == "\"\"" {
        return Err(t.expected("a name"));
    }
    let token = t.advance();
    Ok(if token.kind == Kind::Quoted { token.text().into_owned() } else { token.source.to_ascii_lowercase() })
}

fn table_name(t: &mut Tokens<'_>) -> Result<TableName> {
    t.table_name(name)
}

/// A name, and whether it is descending.
fn ordering(t: &mut Tokens<'_>) -> Result<(String, bool)> {
    Ok((name(t)?, t.choose(&[("ASC", false), ("DESC", true)]).unwrap_or(false)))
}
