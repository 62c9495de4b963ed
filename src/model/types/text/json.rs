//! Values as JSON and back, in the forms of Cassandra 2.2. A collection is packed in [`CollectionFormat::Long`].

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::time;
use crate::model::ordered::padded;
use crate::model::types::{CollectionFormat, Type, push_field, split_fields};

/// The members of an object, by the CQL names that their keys stand for.
pub type JsonMembers<'a> = BTreeMap<String, &'a RawValue>;

impl Type {
    /// Gives an invalid value as a blob.
    pub fn format_json(&self, value: Option<&[u8]>) -> String {
        let Some(value) = value else { return "null".into() };
        self.format_valid_json(value).unwrap_or_else(|_| format!("\"0x{}\"", hex::encode(value)))
    }

    fn format_valid_json(&self, value: &[u8]) -> Result<String, String> {
        let format_items = |items: Vec<String>| format!("[{}]", items.join(", "));
        let format_fields = || {
            let fields = split_fields(value)?.into_iter().chain(std::iter::repeat(None));
            let pairs = self.get_field_types().unwrap_or_default().iter().zip(fields);
            Ok::<Vec<_>, String>(pairs.map(|(field_type, field)| field_type.format_json(field)).collect())
        };
        Ok(match self {
            Self::Bytes => format!("\"0x{}\"", hex::encode(value)),
            _ if value.is_empty() => quote(""),
            Self::Reversed(inner) | Self::Frozen(inner) => inner.format_valid_json(value)?,
            Self::List(_) | Self::Set(_) | Self::Map(..) => {
                let items = CollectionFormat::Long.unpack(self, value)?;
                let items: Vec<_> =
                    self.item_types().zip(items).map(|(item_type, item)| item_type.format_json(Some(item))).collect();
                let format_entry = |[key, value]: &[String; 2]| {
                    if key.starts_with('"') { format!("{key}: {value}") } else { format!("{}: {value}", quote(key)) }
                };
                match self {
                    Self::Map(..) => format_object(items.as_chunks().0.iter().map(format_entry)),
                    _ => format_items(items),
                }
            }
            Self::Tuple(_) => format_items(format_fields()?),
            Self::User(user_type) => format_json_members(user_type.field_names.iter().zip(format_fields()?)),
            Self::Counter => Self::Long.format_valid_json(value)?,
            _ if let Err(cause) = self.validate(value) => return Err(cause),
            Self::Date | Self::Timestamp => quote(&time::format_utc_millis(i64::from_be_bytes(padded(value)))),
            Self::Boolean => self.text(value),
            _ if self.is_number() => {
                let text = self.text(value);
                if text.ends_with(|last: char| last.is_ascii_digit()) { text } else { "null".into() }
            }
            _ => quote(&self.text(value)),
        })
    }

    fn is_number(&self) -> bool {
        use Type::*;
        matches!(self, Int8 | Int16 | Int32 | Long | Integer | Decimal | Float | Double)
    }

    /// Returns `None` for null. A string may hold a value of any type.
    pub fn parse_json(&self, json: &str) -> Result<Option<Vec<u8>>, String> {
        let Some(json) = deserialize::<Option<&RawValue>>(json)?.map(RawValue::get) else { return Ok(None) };
        let create_mismatch = || format!("{json:.100} is not a value of {}", self.simple_name());
        let parse_item = |item_type: &Type, json: &str| -> Result<_, String> {
            item_type.parse_json(json)?.ok_or_else(|| "a collection cannot hold null".into())
        };
        let pack_items = |items: Vec<Vec<u8>>| self.pack_frozen(&items.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let pack_fields = |fields: &mut dyn Iterator<Item = (&Type, Option<&RawValue>)>| {
            let mut packed = Vec::new();
            for (field_type, json) in fields {
                push_field(&mut packed, field_type.parse_json(json.map_or("null", RawValue::get))?.as_deref());
            }
            Ok::<_, String>(packed)
        };
        Ok(Some(match (self, json.as_bytes()[0]) {
            (Self::Reversed(inner) | Self::Frozen(inner), _) => return inner.parse_json(json),
            (Self::Counter, _) => return Self::Long.parse_json(json),
            (_, b'"') if self.is_collection() || self.is_structured() => {
                let inner = deserialize::<String>(json)?;
                return if inner.trim_start().starts_with('"') {
                    Err(create_mismatch())
                } else {
                    self.parse_json(&inner)
                };
            }
            (Self::Bytes, b'"') => {
                self.from_text(deserialize::<String>(json)?.strip_prefix("0x").ok_or_else(create_mismatch)?)?
            }
            (_, b'"') => self.from_text(&deserialize::<String>(json)?)?,
            (Self::List(element) | Self::Set(element), b'[') => {
                let elements = deserialize::<Vec<&RawValue>>(json)?;
                pack_items(elements.iter().map(|json| parse_item(element, json.get())).collect::<Result<_, _>>()?)?
            }
            (Self::Map(key_type, value_type), b'{') => {
                let mut items = Vec::new();
                for (key, value) in deserialize::<JsonMembers<'_>>(json)? {
                    items.extend([parse_item(key_type, &quote(&key))?, parse_item(value_type, value.get())?]);
                }
                pack_items(items)?
            }
            (Self::Tuple(field_types), b'[') => match deserialize::<Vec<&RawValue>>(json)? {
                fields if fields.len() != field_types.len() => return Err(create_mismatch()),
                fields => pack_fields(&mut field_types.iter().zip(fields.into_iter().map(Some)))?,
            },
            (Self::User(user_type), b'{') => {
                let members = parse_json_members(json, &|name| user_type.find_field(name).is_some())?;
                let fields = user_type.field_names.iter().map(|name| members.get(name).copied());
                pack_fields(&mut user_type.field_types.iter().zip(fields))?
            }
            (Self::Boolean, b't' | b'f') | (Self::Date | Self::Timestamp, b'-' | b'0'..=b'9') => {
                self.from_text(json)?
            }
            (_, b'-' | b'0'..=b'9') if self.is_number() => self.from_text(json)?,
            _ => return Err(create_mismatch()),
        }))
    }
}

/// A key is a CQL name: in lower case, unless it has double quotes of its own.
pub fn parse_json_members<'a>(json: &'a str, is_known: &dyn Fn(&str) -> bool) -> Result<JsonMembers<'a>, String> {
    let convert_member = |(key, value): (String, _)| {
        let quoted_name = key.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let name = quoted_name.map_or_else(|| key.to_lowercase(), str::to_owned);
        if is_known(&name) { Ok((name, value)) } else { Err(format!("the JSON object has the unknown key {key:.100}")) }
    };
    deserialize::<JsonMembers<'a>>(json)?.into_iter().map(convert_member).collect()
}

/// Returns an object of CQL names and their values' JSON.
pub fn format_json_members<'a>(members: impl Iterator<Item = (&'a String, String)>) -> String {
    format_object(members.map(|(name, value)| {
        let key = if *name == name.to_lowercase() { name } else { &format!("\"{name}\"") };
        format!("{}: {value}", quote(key))
    }))
}

fn format_object(members: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn deserialize<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|cause| format!("invalid JSON: {cause}"))
}
