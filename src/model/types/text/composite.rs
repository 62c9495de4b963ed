//! Composites as text: components joined by colons, each after `alias@` or `Type@` if the composite is dynamic.
//!
//! A colon in a component is written `\:`. A component that ends in `\` or `!` gets one more `!`. A last component
//! of `!` alone stands for a non-zero end byte.

use std::borrow::Cow;

use crate::model::types::Type;
use crate::model::types::composite::named_type;

const END_MARK: &str = "!";
/// In a dynamic component's header. Without this bit, the header is the length of a type name.
const ALIAS_BIT: u8 = 0x80;

pub fn text(data_type: &Type, value: &[u8]) -> String {
    let mut parts = Vec::new();
    for component in data_type.components(value).flatten() {
        let label = component.label.map(|label| format!("{}@", String::from_utf8_lossy(label))).unwrap_or_default();
        // As in Cassandra, a collection's element is in hex.
        let is_element =
            matches!(data_type, Type::Composite(all) if matches!(all.get(parts.len()), Some(Type::Elements(_))));
        let text =
            if is_element { &Type::Bytes } else { &component.data_type }.text(component.value).replace(':', "\\:");
        let guard = if text.ends_with(['\\', '!']) { "!" } else { "" };
        parts.push(format!("{label}{text}{guard}"));
        if component.end != 0 {
            parts.push(END_MARK.into());
        }
    }
    parts.join(":")
}

pub fn value(data_type: &Type, text: &str) -> Result<Vec<u8>, String> {
    let mut value = Vec::new();
    let mut parts = split(text).enumerate().peekable();
    while let Some((position, part)) = parts.next() {
        if part == END_MARK {
            let end = value.last_mut().filter(|_| parts.peek().is_none());
            *end.ok_or("in a composite, ! may only follow the last component")? = 1;
            break;
        }
        let (component_type, part) = match data_type {
            Type::Composite(types) => {
                let too_many = || format!("'{text:.100}' has more than the {} components of its type", types.len());
                (Cow::Borrowed(types.get(position).ok_or_else(too_many)?), part)
            }
            _ => write_header(data_type, part, &mut value)?,
        };
        let unescaped = part.strip_suffix('!').unwrap_or(part).replace("\\:", ":");
        write_sized(&component_type.from_text(&unescaped)?, u16::MAX, &mut value)?;
        value.push(0);
    }
    Ok(value)
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    text.split(move |c| std::mem::replace(&mut previous, c) != '\\' && c == ':')
}

/// Writes the header of a dynamic component. Gives its type and the text of its value.
fn write_header<'a>(data_type: &'a Type, part: &'a str, out: &mut Vec<u8>) -> Result<(Cow<'a, Type>, &'a str), String> {
    let (label, rest) =
        part.split_once('@').ok_or_else(|| format!("the component '{part:.100}' needs the form alias@value"))?;
    if let (Type::DynamicComposite(aliases), &[alias]) = (data_type, label.as_bytes())
        && let Some(aliased) = aliases.get(&alias)
    {
        out.extend([ALIAS_BIT, alias]);
        return Ok((Cow::Borrowed(aliased), rest));
    }
    let named = named_type(label.as_bytes()).ok_or_else(|| format!("'{label:.100}' is neither an alias nor a type"))?;
    write_sized(label.as_bytes(), u16::MAX >> 1, out)?;
    Ok((Cow::Owned(named), rest))
}

fn write_sized(bytes: &[u8], limit: u16, out: &mut Vec<u8>) -> Result<(), String> {
    let length = u16::try_from(bytes.len()).ok().filter(|&length| length <= limit);
    out.extend(length.ok_or_else(|| format!("a component is longer than the limit of {limit} bytes"))?.to_be_bytes());
    out.extend(bytes);
    Ok(())
}
