//! Values and types.

use super::{at_name, name, table_name};
use crate::bail_invalid;
use crate::cql::syntax::{Kind, TableName, Tokens};
use crate::cql::type_names;
use crate::cql::v3::ast::Term;
use crate::db::Result;
use crate::model::types::{MAX_TYPE_NESTING, Type, UserType};

pub fn constant(t: &mut Tokens<'_>) -> Option<(Kind, String)> {
    let kind = match t.next.kind {
        kind @ (Kind::Text | Kind::Integer | Kind::Float | Kind::Uuid | Kind::Hex) => kind,
        _ if t.next.is("true") || t.next.is("false") => Kind::Word,
        _ => {
            let special =
                t.choose(&[("NaN", "NaN"), ("- NaN", "NaN"), ("Infinity", "Infinity"), ("- Infinity", "-Infinity")])?;
            return Some((Kind::Float, special.into()));
        }
    };
    Some((kind, t.advance().text().into_owned()))
}

pub fn marker(t: &mut Tokens<'_>) -> Result<Option<Term>> {
    let name = t.after(":", name)?;
    (name.is_some() || t.eat("?")).then(|| Ok(Term::Marker { number: t.count_marker()?, name })).transpose()
}

pub fn integer_or_marker(t: &mut Tokens<'_>) -> Result<Term> {
    let integer = |t: &mut Tokens<'_>| t.of_kind(&[Kind::Integer], "a whole number").map(|token| token.source.into());
    marker(t)?.map_or_else(|| Ok(Term::Constant(Kind::Integer, integer(t)?)), Ok)
}

pub fn term(t: &mut Tokens<'_>) -> Result<Term> {
    if let Some((kind, text)) = constant(t) {
        return Ok(Term::Constant(kind, text));
    }
    if let Some(marker) = marker(t)? {
        return Ok(marker);
    }
    t.nested(|t| {
        if t.eat("NULL") {
            Ok(Term::Null)
        } else if t.eat("[") {
            t.until("]", term).map(Term::List)
        } else if t.eat("{") {
            set_or_map(t)
        } else if let Some(data_type) = parse_cast(t) {
            Ok(Term::Cast(Box::new((data_type, term(t)?))))
        } else if t.next.is("(") {
            t.enclosed(term).map(Term::Tuple)
        } else if at_call(t) {
            call(t, term)
        } else {
            Err(t.expected("a value"))
        }
    })
}

/// Takes `(type)` if a term follows it. Otherwise the parentheses hold a tuple.
fn parse_cast(t: &mut Tokens<'_>) -> Option<Type> {
    let mut ahead = t.clone();
    let data_type = ahead.after("(", |ahead| parse_type(ahead, true)).ok()??;
    let ends_term = |ahead: &Tokens<'_>| {
        let words = [",", ")", "]", "}", ":", ";", "AND", "WHERE", "IF", "ORDER", "LIMIT", "ALLOW", "APPLY"];
        ahead.next.kind == Kind::End || words.iter().any(|word| ahead.next.is(word))
    };
    let is_cast = ahead.eat(")") && (t.second().kind != Kind::Text || !ends_term(&ahead));
    is_cast.then(|| *t = ahead).map(|()| data_type)
}

pub fn selector(t: &mut Tokens<'_>) -> Result<Term> {
    let mut selector = if t.eat("COUNT ( * )") {
        Term::RowCount
    } else if let Some(ahead) = skip_count_of_one(t) {
        *t = ahead;
        Term::RowCount
    } else if at_call(t) {
        t.nested(|t| call(t, selector))?
    } else {
        Term::Column(name(t)?)
    };
    for _ in 0..MAX_TYPE_NESTING {
        let Some(field_name) = t.after(".", name)? else { break };
        selector = Term::Field(selector.into(), field_name);
    }
    Ok(selector)
}

fn skip_count_of_one<'a>(t: &Tokens<'a>) -> Option<Tokens<'a>> {
    let mut ahead = t.clone();
    (ahead.eat("COUNT (") && ahead.advance().source == "1" && ahead.eat(")")).then_some(ahead)
}

pub fn at_call(t: &Tokens<'_>) -> bool {
    if t.second().is(".") {
        let mut ahead = t.clone();
        return table_name(&mut ahead).is_ok() && ahead.next.is("(");
    }
    t.second().is("(") && (at_name(t) || t.next.is("token"))
}

fn call(t: &mut Tokens<'_>, argument: fn(&mut Tokens<'_>) -> Result<Term>) -> Result<Term> {
    if t.second().is(".") && !t.eat("system .") {
        bail_invalid!("ilion does not support user-defined functions; only the keyspace system has functions");
    }
    let written = t.advance();
    let is_keyword = ["token", "ttl", "writetime"].iter().any(|keyword| written.is(keyword));
    t.expect("(")?;
    let name = if is_keyword { written.source.to_ascii_lowercase() } else { written.text().into_owned() };
    Ok(Term::Call(name, t.until(")", argument)?))
}

fn set_or_map(t: &mut Tokens<'_>) -> Result<Term> {
    if at_name(t) && t.second().is(":") && constant(&mut t.clone()).is_none() {
        return t.until("}", |t| Ok((name(t)?, t.expect(":").and_then(|()| term(t))?))).map(Term::Fields);
    }
    let (mut items, mut is_map) = (Vec::new(), false);
    t.until("}", |t| {
        items.push(term(t)?);
        is_map |= items.len() == 1 && t.next.is(":");
        if is_map {
            t.expect(":")?;
            items.push(term(t)?);
        }
        Ok(())
    })?;
    Ok(if is_map { Term::Map(items) } else { Term::Set(items) })
}

pub fn type_name(t: &mut Tokens<'_>) -> Result<Type> {
    parse_type(t, false)
}

/// A user type comes back as a reference, which [`crate::db::Catalog::resolve_user_types`] replaces.
fn parse_type(t: &mut Tokens<'_>, is_frozen: bool) -> Result<Type> {
    let parse_element = |t: &mut Tokens<'_>| {
        let (start_tokens, element) = (t.clone(), parse_type(t, is_frozen)?);
        if element == Type::Counter || element.is_collection() && !is_frozen {
            return Err(start_tokens.error("a collection cannot hold counters or collections that are not frozen"));
        }
        Ok(Box::new(element))
    };
    if !t.second().is("<") {
        return parse_simple_type(t, is_frozen);
    }
    let data_type = t.nested(|t| {
        if t.eat("list <") {
            Ok(Type::List(parse_element(t)?))
        } else if t.eat("set <") {
            Ok(Type::Set(parse_element(t)?))
        } else if t.eat("map <") {
            Ok(Type::Map(parse_element(t)?, t.expect(",").and_then(|()| parse_element(t))?))
        } else if t.eat("tuple <") {
            t.separated(",", |t| parse_type(t, true)).map(Type::create_tuple)
        } else if t.eat("frozen <") {
            let (start_tokens, frozen) = (t.clone(), parse_type(t, true)?.freeze());
            let create_error = || start_tokens.error("frozen<> takes only a collection, a tuple or a user type");
            Some(frozen).filter(Type::is_structured).ok_or_else(create_error)
        } else {
            Err(t.expected("a type"))
        }
    })?;
    t.expect(">").map(|()| data_type)
}

fn parse_simple_type(t: &mut Tokens<'_>, is_frozen: bool) -> Result<Type> {
    let data_type = match type_names::named(t.next.source) {
        Some(Type::Date) if t.has_timestamp_type && !t.second().is(".") => Type::Timestamp,
        Some(data_type) if !t.second().is(".") => data_type.clone(),
        _ if t.next.kind == Kind::Text => t.next.text().parse().map_err(|cause: String| t.error(cause))?,
        _ if is_frozen => {
            let TableName { keyspace, name } = table_name(t)?;
            let (keyspace, field_names, field_types) = (keyspace.unwrap_or_default(), Vec::new(), Vec::new());
            return Ok(UserType { keyspace, name, field_names, field_types }.into());
        }
        _ => return Err(t.error(format_args!("expected a type, but found {}; a user type needs frozen<>", t.next))),
    };
    t.advance();
    Ok(data_type)
}
