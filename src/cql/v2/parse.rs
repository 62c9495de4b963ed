//! The grammar of CQL 2. Names keep their case.

use super::*;
use crate::cql::properties::Property;
use crate::cql::syntax::{Kind, Tokens};
use crate::cql::type_names;

/// Words that are terms only in quotes. Cassandra has more, which need not be.
const RESERVED: &str = "and apply delete from in insert select set update using where";
const NAMES: [Kind; 3] = [Kind::Word, Kind::Text, Kind::Integer];

pub fn statement(t: &mut Tokens<'_>) -> Result<Cql2Statement> {
    Ok(if t.eat("SELECT") {
        Cql2Statement::Select(select(t)?)
    } else if t.eat("BEGIN BATCH") {
        let (batch, mut parts) = (Some(using(t)?), Vec::new());
        while parts.is_empty() || !t.eat("APPLY BATCH") {
            parts.push(modify(t)?.ok_or_else(|| t.expected("INSERT, UPDATE, DELETE or APPLY BATCH"))?);
            t.eat(";");
        }
        Cql2Statement::Modify { batch, parts }
    } else if let Some(modify) = modify(t)? {
        Cql2Statement::Modify { batch: None, parts: vec![modify] }
    } else if t.eat("USE") {
        Cql2Statement::Use(name(t)?)
    } else if t.eat("TRUNCATE") {
        Cql2Statement::Truncate(t.table_name(name)?)
    } else {
        Cql2Statement::Define(definition(t)?)
    })
}

fn name(t: &mut Tokens<'_>) -> Result<String> {
    Ok(t.of_kind(&NAMES, "a name")?.text().into_owned())
}

fn text(t: &mut Tokens<'_>) -> Result<String> {
    if RESERVED.split(' ').any(|word| t.next.is(word)) {
        return Err(t.expected("a term"));
    }
    Ok(t.of_kind(&[Kind::Word, Kind::Text, Kind::Integer, Kind::Float, Kind::Uuid], "a term")?.text().into_owned())
}

fn term(t: &mut Tokens<'_>) -> Result<Term> {
    if t.eat("?") { t.count_marker().map(Term::Marker) } else { text(t).map(Term::Text) }
}

fn select(t: &mut Tokens<'_>) -> Result<Select> {
    let is_count = t.eat("COUNT (");
    let (first, reversed) = (t.after("FIRST", Tokens::integer)?, t.eat("REVERSED"));
    let columns = if t.eat("*") {
        Columns::All
    } else if t.second().is("..") {
        Columns::Range(term(t)?, t.expect("..").and_then(|()| term(t))?)
    } else {
        Columns::Named(t.separated(",", term)?)
    };
    t.expect(if is_count { ") FROM" } else { "FROM" })?;
    Ok(Select {
        table: t.table_name(name)?,
        columns,
        is_count,
        first,
        reversed,
        consistency: t.after("USING CONSISTENCY", Tokens::parse_consistency)?.unwrap_or_default(),
        filter: t.after("WHERE", filter)?.unwrap_or(Where::Relations(Vec::new())),
        limit: t.after("LIMIT", Tokens::integer)?,
    })
}

fn filter(t: &mut Tokens<'_>) -> Result<Where> {
    if t.second().is("IN") {
        return keys(t).map(|(name, keys)| Where::KeyIn(name, keys));
    }
    let relation =
        |t: &mut Tokens<'_>| Ok((term(t)?, t.operator().ok_or_else(|| t.expected("a comparison"))?, term(t)?));
    t.separated("AND", relation).map(Where::Relations)
}

/// The key's name, and its values.
fn keys(t: &mut Tokens<'_>) -> Result<(Term, Vec<Term>)> {
    let name = term(t)?;
    Ok((name, if t.eat("IN") { t.enclosed(term)? } else { vec![t.expect("=").and_then(|()| term(t))?] }))
}

fn using(t: &mut Tokens<'_>) -> Result<Using> {
    let mut using = Using::default();
    if !t.eat("USING") {
        return Ok(using);
    }
    // AND is optional between the parts.
    let mut needs_more = true;
    loop {
        if t.eat("CONSISTENCY") {
            using.consistency = Some(t.parse_consistency()?);
        } else if t.eat("TIMESTAMP") {
            using.timestamp = Some(t.integer()?);
        } else if t.eat("TTL") {
            using.ttl = Some(t.integer()?);
        } else if needs_more {
            return Err(t.expected("CONSISTENCY, TIMESTAMP or TTL"));
        } else {
            return Ok(using);
        }
        needs_more = t.eat("AND");
    }
}

fn modify(t: &mut Tokens<'_>) -> Result<Option<Modify>> {
    if t.eat("INSERT INTO") {
        return insert(t).map(Some);
    }
    let (table, using, changes);
    if t.eat("UPDATE") {
        (table, using) = (t.table_name(name)?, self::using(t)?);
        t.expect("SET")?;
        changes = t.separated(",", assignment)?;
    } else if t.eat("DELETE") {
        changes = t.until("FROM", |t| Ok((term(t)?, ColumnChange::Remove)))?;
        (table, using) = (t.table_name(name)?, self::using(t)?);
        if using.ttl.is_some() {
            return Err(t.error("DELETE takes no TTL"));
        }
    } else {
        return Ok(None);
    }
    t.expect("WHERE")?;
    keys(t).map(|(key_name, keys)| Some(Modify { table, using, key_name, keys, changes }))
}

fn insert(t: &mut Tokens<'_>) -> Result<Modify> {
    let (table, mut names) = (t.table_name(name)?, t.enclosed(term)?);
    t.expect("VALUES")?;
    let mut values = t.enclosed(term)?;
    if names.len() != values.len() || names.len() < 2 {
        bail_invalid!("an INSERT takes the key and at least one column, and as many values");
    }
    let (key_name, keys) = (names.remove(0), vec![values.remove(0)]);
    let changes = names.into_iter().zip(values.into_iter().map(ColumnChange::Set)).collect();
    Ok(Modify { table, key_name, keys, changes, using: using(t)? })
}

fn assignment(t: &mut Tokens<'_>) -> Result<(Term, ColumnChange)> {
    let column = term(t)?;
    t.expect("=")?;
    let value = term(t)?;
    // Without a space, the minus is part of the number.
    let is_number = t.next.kind == Kind::Integer && t.next.source.starts_with('-');
    let Some(is_negated) = t.choose(&[("+", false), ("-", true)]).or(is_number.then_some(false)) else {
        return Ok((column, ColumnChange::Set(value)));
    };
    match (&column, &value) {
        (Term::Text(column), Term::Text(same)) if column == same => {}
        (Term::Marker(_), Term::Marker(_)) => {}
        _ => bail_invalid!("only a column itself can be added to, as in x = x + 1"),
    }
    Ok((column, ColumnChange::Add { amount: term(t)?, is_negated }))
}

fn definition(t: &mut Tokens<'_>) -> Result<Definition> {
    let verb = t.next;
    if !(t.eat("CREATE") || t.eat("DROP") || t.eat("ALTER")) {
        return Err(t.expected("a statement"));
    }
    let (creates, drops) = (verb.is("CREATE"), verb.is("DROP"));
    Ok(if t.eat_table() {
        let table = t.table_name(name)?;
        if drops {
            Definition::DropTable(table)
        } else if creates {
            let column = |t: &mut Tokens<'_>| Ok((text(t)?, type_name(t)?, t.eat("PRIMARY KEY")));
            let columns = if t.next.is("(") { t.enclosed(column)? } else { Vec::new() };
            Definition::CreateTable(table, columns, t.after("WITH", properties)?.unwrap_or_default())
        } else {
            Definition::AlterTable(table, alteration(t)?)
        }
    } else if creates && t.eat_keyspace() {
        Definition::CreateKeyspace(name(t)?, t.expect("WITH").and_then(|()| properties(t))?)
    } else if drops && t.eat_keyspace() {
        Definition::DropKeyspace(name(t)?)
    } else if creates && t.eat("INDEX") {
        let index = if t.next.is("ON") { None } else { Some(name(t)?) };
        t.expect("ON")?;
        let table = t.table_name(name)?;
        let column = t.expect("(").and_then(|()| text(t))?;
        t.expect(")").map(|()| Definition::CreateIndex { name: index, table, column })?
    } else if drops && t.eat("INDEX") {
        Definition::DropIndex(name(t)?)
    } else {
        return Err(t.expected(if creates || drops { "KEYSPACE, TABLE or INDEX" } else { "TABLE" }));
    })
}

fn alteration(t: &mut Tokens<'_>) -> Result<Alteration> {
    Ok(if t.eat("ADD") {
        Alteration::Add(text(t)?, type_name(t)?)
    } else if t.eat("ALTER") {
        Alteration::Retype(text(t)?, t.expect("TYPE").and_then(|()| type_name(t))?)
    } else if t.eat("DROP") {
        Alteration::Drop(text(t)?)
    } else if t.eat("WITH") {
        Alteration::With(properties(t)?)
    } else {
        return Err(t.expected("ADD, ALTER, DROP or WITH"));
    })
}

/// By its name in CQL, or by its class.
pub(super) fn named_type(name: &str) -> std::result::Result<Type, String> {
    type_names::named(name).cloned().map_or_else(|| name.parse(), Ok)
}

fn type_name(t: &mut Tokens<'_>) -> Result<Type> {
    let start_tokens = t.clone();
    named_type(&t.of_kind(&[Kind::Word, Kind::Text], "a type")?.text()).map_err(|cause| start_tokens.error(cause))
}

fn properties(t: &mut Tokens<'_>) -> Result<Properties> {
    let mut all = Properties::new();
    t.separated("AND", |t| {
        let (key, inner) = (name(t)?, t.after(":", name)?);
        t.expect("=")?;
        let value = text(t)?;
        match (inner, all.get_mut(&key)) {
            (Some(inner), Some(Property::Map(map))) => _ = map.insert(inner, value),
            (Some(inner), _) => _ = all.insert(key, Property::Map([(inner, value)].into())),
            (None, _) => _ = all.insert(key, Property::Text(value)),
        }
        Ok(())
    })?;
    Ok(all)
}
