//! Statements that read and write.

use super::terms::{at_call, integer_or_marker, marker, selector, term};
use super::{at_name, name, ordering, table_name};
use crate::cql::BatchKind;
use crate::cql::syntax::{Kind, Tokens};
use crate::cql::v3::ast::*;
use crate::db::Result;
use crate::model::kinds::ColumnPart;

const MAX_SELECTORS: usize = u16::MAX as usize;

pub fn select(t: &mut Tokens<'_>) -> Result<Select> {
    // Each may also be the name of a column.
    let mut eat_keyword = |keyword| ![",", "FROM", "AS"].iter().any(|word| t.second().is(word)) && t.eat(keyword);
    let (is_json, is_distinct) = (eat_keyword("JSON"), eat_keyword("DISTINCT"));
    let selection = if t.eat("*") {
        Selection::All
    } else {
        let mut count = 0;
        Selection::Listed(t.separated(",", |t| {
            count += 1;
            if count > MAX_SELECTORS {
                return Err(t.error(format_args!("this selects more columns than the limit of {MAX_SELECTORS}")));
            }
            Ok((selector(t)?, t.after("AS", name)?))
        })?)
    };
    t.expect("FROM")?;
    Ok(Select {
        table: table_name(t)?,
        consistency: t.after("USING CONSISTENCY", Tokens::parse_consistency)?,
        selection,
        is_distinct,
        is_json,
        relations: if t.next.is("WHERE") { where_clause(t)? } else { Vec::new() },
        orderings: t.after("ORDER BY", |t| t.separated(",", ordering))?.unwrap_or_default(),
        limit: t.after("LIMIT", integer_or_marker)?,
        allows_filtering: t.eat("ALLOW FILTERING"),
    })
}

pub fn batch(t: &mut Tokens<'_>) -> Result<Cql3Statement> {
    let kind =
        t.choose(&[("UNLOGGED", BatchKind::Unlogged), ("COUNTER", BatchKind::Counter)]).unwrap_or(BatchKind::Logged);
    t.expect("BATCH")?;
    let batch = Some((kind, using(t)?));
    let mut parts = Vec::new();
    while let Some(part) = modify(t)? {
        parts.push(part);
        t.eat(";");
    }
    t.expect("APPLY BATCH").map(|()| Cql3Statement::Modify { batch, parts })
}

pub fn modify(t: &mut Tokens<'_>) -> Result<Option<Modify>> {
    let rules: [(_, fn(&mut Tokens<'_>) -> _); _] = [("INSERT", insert), ("UPDATE", update), ("DELETE", delete)];
    t.choose(&rules).map(|rule| rule(t)).transpose()
}

fn insert(t: &mut Tokens<'_>) -> Result<Modify> {
    t.expect("INTO")?;
    let table = table_name(t)?;
    let verb = match t.after("JSON", term)? {
        Some(json) => Verb::InsertJson(json),
        None => Verb::Insert(t.enclosed(name)?, t.expect("VALUES").and_then(|()| t.enclosed(term))?),
    };
    let condition = t.after("IF", |t| t.expect("NOT EXISTS").map(|()| Condition::Exists(false)))?;
    Ok(Modify { table, verb, condition, using: using(t)? })
}

fn update(t: &mut Tokens<'_>) -> Result<Modify> {
    let (table, using) = (table_name(t)?, using(t)?);
    t.expect("SET")?;
    let verb = Verb::Update(t.separated(",", assignment)?, where_clause(t)?);
    Ok(Modify { table, verb, using, condition: t.after("IF", condition)? })
}

fn delete(t: &mut Tokens<'_>) -> Result<Modify> {
    let targets = t.until("FROM", target)?;
    let table = table_name(t)?;
    let (start_tokens, using) = (t.clone(), using(t)?);
    if using.ttl.is_some() {
        return Err(start_tokens.error("DELETE takes no TTL"));
    }
    let verb = Verb::Delete(targets, where_clause(t)?);
    Ok(Modify { table, verb, using, condition: t.after("IF", condition)? })
}

fn using(t: &mut Tokens<'_>) -> Result<Using> {
    let mut using = Using::default();
    let item = |t: &mut Tokens<'_>| {
        if t.eat("CONSISTENCY") {
            using.consistency = Some(t.parse_consistency()?);
            return Ok(());
        }
        let is_ttl = t.choose(&[("TTL", true), ("TIMESTAMP", false)]).ok_or_else(|| t.expected("TTL or TIMESTAMP"))?;
        *if is_ttl { &mut using.ttl } else { &mut using.timestamp } = Some(integer_or_marker(t)?);
        Ok(())
    };
    t.after("USING", |t| t.separated("AND", item))?;
    Ok(using)
}

fn target(t: &mut Tokens<'_>) -> Result<Target> {
    let column = name(t)?;
    Ok(Target { column, element: t.after("[", |t| term(t).and_then(|element| t.expect("]").map(|()| element)))? })
}

fn assignment(t: &mut Tokens<'_>) -> Result<(Target, Operation)> {
    let target = target(t)?;
    t.expect("=")?;
    let same_column = |t: &mut Tokens<'_>| {
        let start_tokens = t.clone();
        let is_same = name(t)? == target.column && target.element.is_none();
        if is_same { Ok(()) } else { Err(start_tokens.error("only a column itself can be added to, as in x = x + 1")) }
    };
    let is_sum = t.second().is("+") || t.second().is("-") || t.second().kind == Kind::Integer;
    let operation = if at_name(t) && !at_call(t) && is_sum {
        same_column(t)?;
        match t.choose(&[("+", true), ("-", false)]) {
            Some(false) => Operation::Subtract(term(t)?),
            // Without a space, the minus is part of the number.
            None if !t.next.source.starts_with('-') => return Err(t.expected("+ or -")),
            _ => Operation::Add(term(t)?),
        }
    } else {
        let value = term(t)?;
        if t.after("+", same_column)?.is_some() { Operation::Prepend(value) } else { Operation::Set(value) }
    };
    Ok((target, operation))
}

fn where_clause(t: &mut Tokens<'_>) -> Result<Vec<Relation>> {
    t.expect("WHERE")?;
    t.separated("AND", relation)
}

fn relation(t: &mut Tokens<'_>) -> Result<Relation> {
    if t.next.is("(") && t.clone().enclosed(name).is_ok() {
        Ok(Relation::Columns(t.enclosed(name)?, test(t)?))
    } else if t.eat("(") {
        let inner = t.nested(relation)?;
        t.expect(")").map(|()| inner)
    } else if t.eat("TOKEN") {
        let columns = t.enclosed(name)?;
        let operator = t.operator().ok_or_else(|| t.expected("a comparison"))?;
        Ok(Relation::Token(columns, operator, term(t)?))
    } else {
        let Target { column, element } = target(t)?;
        Ok(if let Some(key) = element {
            t.expect("=")?;
            Relation::Contains(column, ColumnPart::Entries, Term::Tuple(vec![key, term(t)?]))
        } else if let Some(part) = t.choose(&[("CONTAINS KEY", ColumnPart::Keys), ("CONTAINS", ColumnPart::Values)]) {
            Relation::Contains(column, part, term(t)?)
        } else {
            Relation::Column(column, test(t)?)
        })
    }
}

fn test(t: &mut Tokens<'_>) -> Result<Test> {
    if let Some(operator) = t.operator() {
        return Ok(Test::Compare(operator, term(t)?));
    }
    if !t.eat("IN") {
        return Err(t.expected("a comparison or IN"));
    }
    let listed = |t: &mut Tokens<'_>| t.expect("(").and_then(|()| t.until(")", term)).map(Term::List);
    marker(t)?.map_or_else(|| listed(t), Ok).map(Test::In)
}

fn condition(t: &mut Tokens<'_>) -> Result<Condition> {
    if t.eat("EXISTS") {
        return Ok(Condition::Exists(true));
    }
    let one = |t: &mut Tokens<'_>| Ok((target(t)?, if t.eat("!=") { Test::Differs(term(t)?) } else { test(t)? }));
    t.separated("AND", one).map(Condition::Columns)
}
