//! Statements that change the schema.

use super::terms::{constant, type_name};
use super::{name, ordering, table_name};
use crate::cql::properties::{Properties, Property};
use crate::cql::syntax::{Kind, TableName, Tokens};
use crate::cql::v3::ast::{Alteration, ColumnDeclaration, Cql3Statement, CreateTable, Definition, TypeAlteration};
use crate::db::Result;
use crate::model::kinds::ColumnPart;

const CUSTOM_INDEXES: &str = "custom indexes, such as SASI";
const UNSUPPORTED_OBJECTS: [(&str, &str); 5] = [
    ("AGGREGATE", "user-defined aggregates"),
    ("CUSTOM INDEX", CUSTOM_INDEXES),
    ("FUNCTION", "user-defined functions"),
    ("MATERIALIZED VIEW", "materialized views"),
    ("TRIGGER", "triggers"),
];

pub fn statement(t: &mut Tokens<'_>) -> Result<Cql3Statement> {
    let mut ahead = t.clone();
    if ["CREATE OR REPLACE", "CREATE", "ALTER", "DROP"].iter().any(|verb| ahead.eat(verb))
        && let Some(feature) = ahead.choose(&UNSUPPORTED_OBJECTS)
    {
        let error = t.error(format_args!("ilion does not support {feature}"));
        *t = ahead;
        return Err(error);
    }
    let (change, has_existence_clause) = if t.eat("CREATE") {
        create(t)?
    } else if t.eat("ALTER") {
        (alter(t)?, false)
    } else if t.eat("DROP") {
        drop(t)?
    } else {
        return Err(t.expected("a statement"));
    };
    Ok(Cql3Statement::Define { change, has_existence_clause })
}

fn create(t: &mut Tokens<'_>) -> Result<(Definition, bool)> {
    let rule: fn(&mut Tokens<'_>) -> _ = if t.eat_keyspace() {
        |t| Ok(Definition::CreateKeyspace(name(t)?, with_properties(t)?))
    } else if t.eat_table() {
        create_table
    } else if t.eat("INDEX") {
        create_index
    } else if t.eat("TYPE") {
        |t| Ok(Definition::CreateType(table_name(t)?, parse_list(t, |t| Ok((name(t)?, type_name(t)?)))?))
    } else {
        return Err(t.expected("KEYSPACE, TABLE, INDEX, TYPE, ROLE or USER"));
    };
    let has_existence_clause = t.eat("IF NOT EXISTS");
    Ok((rule(t)?, has_existence_clause))
}

fn drop(t: &mut Tokens<'_>) -> Result<(Definition, bool)> {
    let rule: fn(&mut Tokens<'_>) -> _ = if t.eat_keyspace() {
        |t| name(t).map(Definition::DropKeyspace)
    } else if t.eat_table() {
        |t| table_name(t).map(Definition::DropTable)
    } else if t.eat("INDEX") {
        |t| {
            let keyspace =
                if t.second().is(".") { Some(name(t).and_then(|name| t.expect(".").map(|()| name))?) } else { None };
            Ok(Definition::DropIndex(TableName { keyspace, name: index_name(t)? }))
        }
    } else if t.eat("TYPE") {
        |t| table_name(t).map(Definition::DropType)
    } else {
        return Err(t.expected("KEYSPACE, TABLE, INDEX, TYPE, ROLE or USER"));
    };
    let has_existence_clause = t.eat("IF EXISTS");
    Ok((rule(t)?, has_existence_clause))
}

fn alter(t: &mut Tokens<'_>) -> Result<Definition> {
    if t.eat_keyspace() {
        return Ok(Definition::AlterKeyspace(name(t)?, with_properties(t)?));
    }
    let name_before = |t: &mut Tokens<'_>, word| name(t).and_then(|name| t.expect(word).map(|()| name));
    let parse_renames = |t: &mut Tokens<'_>| t.separated("AND", |t| Ok((name_before(t, "TO")?, name(t)?)));
    if let Some(user_type) = t.after("TYPE", table_name)? {
        let alteration = if t.eat("ADD") {
            TypeAlteration::Add(name(t)?, type_name(t)?)
        } else if t.eat("ALTER") {
            TypeAlteration::Retype(name_before(t, "TYPE")?, type_name(t)?)
        } else {
            TypeAlteration::Rename(t.expect("RENAME").and_then(|()| parse_renames(t))?)
        };
        return Ok(Definition::AlterType(user_type, alteration));
    }
    if !t.eat_table() {
        return Err(t.expected("KEYSPACE, TABLE, TYPE, ROLE or USER"));
    }
    let table = table_name(t)?;
    if let Some(column) = t.after("DROP", name)? {
        return Ok(Definition::DropColumn(table, column));
    }
    let alteration = if t.eat("ADD") {
        Alteration::Add(parse_column(t)?)
    } else if t.eat("ALTER") {
        Alteration::Retype(name_before(t, "TYPE")?, type_name(t)?)
    } else if t.eat("RENAME") {
        Alteration::Rename(parse_renames(t)?)
    } else if t.next.is("WITH") {
        Alteration::With(with_properties(t)?)
    } else {
        return Err(t.expected("ADD, ALTER, RENAME or WITH"));
    };
    Ok(Definition::AlterTable(table, alteration))
}

fn create_index(t: &mut Tokens<'_>) -> Result<Definition> {
    let index = if t.next.is("ON") { None } else { Some(index_name(t)?) };
    t.expect("ON")?;
    let table = table_name(t)?;
    t.expect("(")?;
    let part = t.choose(&[
        ("FULL (", ColumnPart::Whole),
        ("KEYS (", ColumnPart::Keys),
        ("VALUES (", ColumnPart::Values),
        ("ENTRIES (", ColumnPart::Entries),
    ]);
    let column = name(t)?;
    t.expect(if part.is_some() { ") )" } else { ")" })?;
    if t.next.is("USING") {
        return Err(t.error(format_args!("ilion does not support {CUSTOM_INDEXES}")));
    }
    Ok(Definition::CreateIndex { name: index, table, column, part })
}

/// Unlike other names, it keeps its case.
fn index_name(t: &mut Tokens<'_>) -> Result<String> {
    Ok(t.of_kind(&[Kind::Word, Kind::Quoted], "an index name")?.text().into_owned())
}

/// One or more in parentheses. Spare commas may follow each.
fn parse_list<T>(t: &mut Tokens<'_>, mut parse_item: impl FnMut(&mut Tokens<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    t.enclosed(|t| {
        if items.is_empty() || !(t.next.is(")") || t.next.is(",")) {
            items.push(parse_item(t)?);
        }
        Ok(())
    })?;
    Ok(items)
}

fn parse_column(t: &mut Tokens<'_>) -> Result<ColumnDeclaration> {
    Ok(ColumnDeclaration { name: name(t)?, data_type: type_name(t)?, is_static: t.eat("STATIC") })
}

fn create_table(t: &mut Tokens<'_>) -> Result<Definition> {
    let table = table_name(t)?;
    let (mut columns, mut primary_keys) = (Vec::new(), Vec::new());
    parse_list(t, |t| {
        if t.eat("PRIMARY KEY (") {
            let key = if t.next.is("(") { t.enclosed(name)? } else { vec![name(t)?] };
            primary_keys.push((key, t.after(",", |t| t.separated(",", name))?.unwrap_or_default()));
            return t.expect(")");
        }
        let column = columns.push_mut(parse_column(t)?);
        primary_keys.extend(t.eat("PRIMARY KEY").then(|| (vec![column.name.clone()], Vec::new())));
        Ok(())
    })?;

    let (mut orderings, mut is_compact, mut properties) = (Vec::new(), false, Properties::new());
    let option = |t: &mut Tokens<'_>| {
        if t.eat("COMPACT STORAGE") {
            is_compact = true;
        } else if t.eat("CLUSTERING ORDER BY") {
            orderings = t.enclosed(ordering)?;
        } else {
            property(t, &mut properties)?;
        }
        Ok(())
    };
    t.after("WITH", |t| t.separated("AND", option))?;
    Ok(Definition::CreateTable(CreateTable { table, columns, primary_keys, orderings, is_compact, properties }))
}

fn with_properties(t: &mut Tokens<'_>) -> Result<Properties> {
    t.expect("WITH")?;
    let mut properties = Properties::new();
    t.separated("AND", |t| property(t, &mut properties))?;
    Ok(properties)
}

fn property(t: &mut Tokens<'_>, properties: &mut Properties) -> Result<()> {
    let start_tokens = t.clone();
    // Cassandra 1.1 writes a map as several properties, `map:key = value`.
    let (key, entry_key) = (name(t)?, t.after(":", name)?);
    t.expect("=")?;
    let text = |t: &mut Tokens<'_>| constant(t).map(|(_, text)| text).ok_or_else(|| t.expected("a constant"));
    let value = if t.eat("{") {
        let entry = |t: &mut Tokens<'_>| Ok((text(t)?, t.expect(":").and_then(|()| text(t))?));
        Property::Map(t.until("}", entry)?.into_iter().collect())
    } else {
        Property::Text(if t.next.kind == Kind::Word { t.advance().source.into() } else { text(t)? })
    };
    let is_repeated = match (entry_key, value) {
        (None, value) => properties.insert(key, value).is_some(),
        (Some(entry_key), Property::Text(text)) => match properties.entry(key).or_insert(Property::Map([].into())) {
            Property::Map(map) => map.insert(entry_key, text).is_some(),
            Property::Text(_) => true,
        },
        (Some(_), Property::Map(_)) => return Err(start_tokens.error("an entry of a map takes a single value")),
    };
    if is_repeated { Err(start_tokens.error("this property is given twice")) } else { Ok(()) }
}
