//! Type strings, such as `CompositeType(UTF8Type, LongType(reversed=true))`.

use std::collections::BTreeMap;
use std::str::FromStr;

use winnow::Parser;
use winnow::ascii::multispace0;
use winnow::combinator::{delimited, opt};
use winnow::error::EmptyError;
use winnow::token::take_while;

use super::{PACKAGE, SIMPLE_TYPES, Type, UserType};
use crate::model::{format_missing_class, simple_class_name};

pub const MAX_TYPE_NESTING: usize = 8;
const MAX_TYPE_BYTES: usize = 65_535;

type Parsed<T> = Result<T, String>;

impl FromStr for Type {
    type Err = String;

    /// A blank string means `BytesType`.
    fn from_str(text: &str) -> Parsed<Self> {
        if text.len() > MAX_TYPE_BYTES {
            return Err(format!("a type string is longer than the limit of {MAX_TYPE_BYTES} bytes"));
        }
        let mut input = text.trim();
        if input.is_empty() {
            return Ok(Self::Bytes);
        }
        any_type(&mut input, MAX_TYPE_NESTING)
            .and_then(|parsed| if input.is_empty() { Ok(parsed) } else { Err(expected("the end", input)) })
            .and_then(within_nesting_limit)
            .map_err(|cause| format!("invalid type {text:.200}: {cause}"))
    }
}

/// `reversed=true` is stored as one more level, so the limit is checked on the result too.
fn within_nesting_limit(parsed: Type) -> Parsed<Type> {
    fn depth(data_type: &Type) -> usize {
        1 + data_type.parameters().into_iter().map(depth).max().unwrap_or(0)
    }
    if depth(&parsed) > MAX_TYPE_NESTING {
        Err(too_deep())
    } else if parsed.to_string().len() > MAX_TYPE_BYTES {
        Err(format!("with full class names it is longer than the limit of {MAX_TYPE_BYTES} bytes"))
    } else {
        Ok(parsed)
    }
}

fn too_deep() -> String {
    format!("types nest deeper than the limit of {MAX_TYPE_NESTING}")
}

fn any_type(input: &mut &str, depth_left: usize) -> Parsed<Type> {
    let inner = depth_left.checked_sub(1).ok_or_else(too_deep)?;
    let class = word(input)?;
    match simple_class_name(class, PACKAGE) {
        name @ ("ReversedType" | "FrozenType" | "ListType" | "SetType" | "MapType") => {
            let mut inside = parameters(input, |input| any_type(input, inner))?.into_iter().map(Box::new);
            match (name, inside.next(), inside.next(), inside.next()) {
                ("ReversedType", Some(base), None, _) => Ok(Type::Reversed(base)),
                ("FrozenType", Some(base), None, _) => Ok(base.freeze()),
                ("ListType", Some(element), None, _) => Ok(Type::List(element)),
                ("SetType", Some(element), None, _) => Ok(Type::Set(element)),
                ("MapType", Some(key), Some(value), None) => Ok(Type::Map(key, value)),
                _ => Err(format!("{name} takes exactly {}", if name == "MapType" { "two types" } else { "one type" })),
            }
        }
        "ColumnToCollectionType" => {
            Ok(Type::Elements(BTreeMap::from_iter(parameters(input, |input| parse_named_type(input, inner))?)))
        }
        "UserType" => parse_user_type(input, inner),
        name @ ("CompositeType" | "TupleType") => match parameters(input, |input| any_type(input, inner))? {
            parts if parts.is_empty() => Err(format!("{name} needs at least one type")),
            parts if name == "TupleType" => Ok(Type::create_tuple(parts)),
            parts => Ok(Type::Composite(parts)),
        },
        "DynamicCompositeType" => {
            Ok(Type::DynamicComposite(BTreeMap::from_iter(parameters(input, |input| alias(input, inner))?)))
        }
        name => {
            let (_, simple) = SIMPLE_TYPES
                .iter()
                .find(|(known, _)| *known == name)
                .ok_or_else(|| format_missing_class("abstract-type", class, PACKAGE))?;
            let reversed = parameters(input, reversed_flag)?.pop().unwrap_or(false);
            Ok(if reversed { Type::Reversed(simple.clone().into()) } else { simple.clone() })
        }
    }
}

/// An optional list in brackets. As in Cassandra, spaces do for commas.
fn parameters<T>(input: &mut &str, mut item: impl FnMut(&mut &str) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = Vec::new();
    if symbol(input, "(") {
        while !symbol(input, ")") {
            items.push(item(input)?);
            symbol(input, ",");
        }
    }
    Ok(items)
}

fn alias(input: &mut &str, depth_left: usize) -> Parsed<(u8, Type)> {
    let &[letter] = word(input)?.as_bytes() else {
        return Err("an alias is a single character".into());
    };
    if !symbol(input, "=>") {
        return Err(expected("=>", input));
    }
    Ok((letter, any_type(input, depth_left)?))
}

/// The parameters are a keyspace, a name and at least one field.
fn parse_user_type(input: &mut &str, depth_left: usize) -> Parsed<Type> {
    let decode_name = |bytes| String::from_utf8(bytes).map_err(|_| "a name in UserType is not UTF-8".to_owned());
    let (mut keyspace, mut name, mut field_names, mut field_types) = (None, None, Vec::new(), Vec::new());
    parameters(input, |input| {
        if keyspace.is_none() {
            keyspace = Some(word(input)?.to_owned());
        } else if name.is_none() {
            name = Some(decode_name(parse_hex_name(input)?)?);
        } else {
            let (field_name, field_type) = parse_named_type(input, depth_left)?;
            field_names.push(decode_name(field_name)?);
            field_types.push(field_type);
        }
        Ok(())
    })?;
    let (keyspace, name) = keyspace.zip(name).filter(|_| !field_types.is_empty()).ok_or("UserType needs a field")?;
    Ok(UserType { keyspace, name, field_names, field_types }.into())
}

fn parse_hex_name(input: &mut &str) -> Parsed<Vec<u8>> {
    hex::decode(word(input)?).map_err(|_| "the name of a collection, a user type or a field is in hex".into())
}

fn parse_named_type(input: &mut &str, depth_left: usize) -> Parsed<(Vec<u8>, Type)> {
    let name = parse_hex_name(input)?;
    if !symbol(input, ":") {
        return Err(expected(":", input));
    }
    Ok((name, any_type(input, depth_left)?))
}

fn reversed_flag(input: &mut &str) -> Parsed<bool> {
    match word(input)? {
        "reversed" => Ok(!symbol(input, "=") || word(input)? == "true"),
        other => Err(format!("unknown type parameter {other:.100}")),
    }
}

fn word<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    let letters = take_while(1.., |c: char| c.is_ascii_alphanumeric() || "-+._&".contains(c));
    delimited(multispace0, letters, multispace0).parse_next(input).map_err(|EmptyError| expected("a name", input))
}

fn symbol(input: &mut &str, text: &str) -> bool {
    opt(delimited(multispace0::<_, EmptyError>, text, multispace0)).parse_next(input).is_ok_and(|found| found.is_some())
}

fn expected(what: &str, rest: &str) -> String {
    if rest.is_empty() { format!("expected {what} at the end") } else { format!("expected {what} at '{rest:.20}'") }
}
