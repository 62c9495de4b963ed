//! Tuples, user types and frozen collections: values with parts, stored in one cell.

use std::sync::Arc;

use super::{CollectionFormat, Type};
use crate::model::ordered::SmallBytes;

/// Precedes a part's encoding. A null field has none, and sorts first.
const NULL_TAG: u8 = 1;
const VALUE_TAG: u8 = 2;

type TypedPart<'a> = (&'a Type, Option<&'a [u8]>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserType {
    pub keyspace: String,
    pub name: String,
    pub field_names: Vec<String>,
    /// Empty in a reference that a parser has not resolved yet.
    pub field_types: Vec<Type>,
}

impl UserType {
    pub fn find_field(&self, name: &str) -> Option<usize> {
        self.field_names.iter().position(|field_name| field_name == name)
    }
}

impl From<UserType> for Type {
    fn from(user_type: UserType) -> Self {
        let field_types = user_type.field_types.into_iter().map(Self::freeze).collect();
        Self::User(Arc::new(UserType { field_types, ..user_type }))
    }
}

impl Type {
    pub fn create_tuple(field_types: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(field_types.into_iter().map(Self::freeze).collect())
    }

    /// Makes a collection, and each one inside it, a single value.
    pub fn freeze(self) -> Self {
        let freeze_item = |item: Box<Self>| Box::new(item.freeze());
        Self::Frozen(Box::new(match self {
            Self::List(element) => Self::List(freeze_item(element)),
            Self::Set(element) => Self::Set(freeze_item(element)),
            Self::Map(key, value) => Self::Map(freeze_item(key), freeze_item(value)),
            other => return other,
        }))
    }

    /// The collection of a frozen type, and otherwise the type itself. Either is without `ReversedType`.
    pub fn unwrap_frozen(&self) -> &Type {
        match self.unwrap_reversed() {
            Self::Frozen(collection) => collection,
            other => other,
        }
    }

    /// `None` unless it is a tuple or a user type.
    pub fn get_field_types(&self) -> Option<&[Type]> {
        match self {
            Self::Tuple(field_types) => Some(field_types),
            Self::User(user_type) => Some(&user_type.field_types),
            _ => None,
        }
    }

    pub fn is_structured(&self) -> bool {
        matches!(self, Self::Frozen(_) | Self::Tuple(_) | Self::User(_))
    }

    /// Calls `replace` for each user type in it, outermost first. The result takes the place of that type.
    pub fn replace_user_types<E>(&mut self, replace: &dyn Fn(&UserType) -> Result<Option<Type>, E>) -> Result<(), E> {
        let parts: Vec<&mut Type> = match self {
            Self::User(user_type) => match replace(user_type)? {
                Some(replacement) => {
                    *self = replacement;
                    return Ok(());
                }
                None => Arc::make_mut(user_type).field_types.iter_mut().collect(),
            },
            Self::Reversed(inner) | Self::Frozen(inner) | Self::List(inner) | Self::Set(inner) => vec![inner],
            Self::Map(key, value) => vec![key, value],
            Self::Composite(parts) | Self::Tuple(parts) => parts.iter_mut().collect(),
            Self::Elements(collections) => collections.values_mut().collect(),
            _ => Vec::new(),
        };
        parts.into_iter().try_for_each(|part| part.replace_user_types(replace))
    }

    /// Returns each part of a structured value with its type. Only a field can be null.
    fn split_parts<'a>(&'a self, value: &'a [u8]) -> Result<Vec<TypedPart<'a>>, String> {
        if let Self::Frozen(collection) = self {
            let items = CollectionFormat::Long.unpack(collection, value)?;
            return Ok(collection.item_types().zip(items.into_iter().map(Some)).collect());
        }
        let (field_types, fields) = (self.get_field_types().unwrap_or_default(), split_fields(value)?);
        if fields.len() > field_types.len() {
            return Err(format!("expected at most {} fields, found {}", field_types.len(), fields.len()));
        }
        for (field_type, field) in field_types.iter().zip(&fields) {
            field.map_or(Ok(()), |field| field_type.validate(field))?;
        }
        Ok(field_types.iter().zip(fields).collect())
    }

    pub(super) fn validate_parts(&self, value: &[u8]) -> Result<(), String> {
        if value.is_empty() { Ok(()) } else { self.split_parts(value).map(drop) }
    }

    /// Trailing nulls are left out, so a value keeps its encoding when its type gains a field.
    pub(super) fn encode_parts(&self, value: &[u8], out: &mut SmallBytes) {
        let mut parts = self.split_parts(value).unwrap_or_default();
        while parts.pop_if(|(_, part)| part.is_none()).is_some() {}
        // A value without parts sorts after the empty value.
        out.push(VALUE_TAG);
        for (part_type, part) in parts {
            out.push(if part.is_some() { VALUE_TAG } else { NULL_TAG });
            if let Some(part) = part {
                part_type.encode_delimited(part, out);
            }
        }
    }

    /// Packs the valid `items` of this collection type as a frozen value. A set's elements and a map's keys are
    /// sorted, and the last of equal ones is kept.
    pub fn pack_frozen(&self, items: &[&[u8]]) -> Result<Vec<u8>, String> {
        let mut elements: Vec<_> = items.chunks(self.items_per_element()).collect();
        if !matches!(self, Self::List(_)) {
            let get_sort_key = |element: &[&[u8]]| self.element_name_type().sort_key(element[0]);
            elements.reverse();
            elements.sort_by_cached_key(|element| get_sort_key(element));
            elements.dedup_by_key(|element| get_sort_key(element));
        }
        let mut packed = Vec::new();
        CollectionFormat::Long.pack(self, elements.into_iter().flatten().copied(), &mut packed)?;
        Ok(packed)
    }
}

/// Returns the fields of a tuple or of a user type's value. It may have fewer than its type.
pub fn split_fields(mut value: &[u8]) -> Result<Vec<Option<&[u8]>>, String> {
    let mut fields = Vec::new();
    while !value.is_empty() {
        let create_error = || format!("field {} is truncated", fields.len());
        let length;
        (length, value) = value.split_first_chunk().ok_or_else(create_error)?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let field = length.map(|length| value.split_off(..length).ok_or_else(create_error)).transpose()?;
        fields.push(field);
    }
    Ok(fields)
}

/// Appends a field: a 32-bit length, or -1 for null, and then the bytes.
#[inline(always)]
pub fn push_field(out: &mut Vec<u8>, field: Option<&[u8]>) {
    out.extend_from_slice(&field.map_or(-1, |field| field.len() as i32).to_be_bytes());
    out.extend_from_slice(field.unwrap_or_default());
}
