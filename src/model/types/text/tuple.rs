//! The text form of tuples and user types: fields joined by colons, with `@` for null.

use crate::model::types::{Type, push_field, split_fields};

const NULL: &str = "@";

/// `value` must be valid.
pub fn format_fields(data_type: &Type, value: &[u8]) -> String {
    let format_field = |(field_type, field): (&Type, Option<&[u8]>)| {
        field.map_or(NULL.into(), |field| field_type.text(field).replace(':', "\\:").replace('@', "\\@"))
    };
    let fields = data_type.parameters().into_iter().zip(split_fields(value).unwrap_or_default());
    fields.map(format_field).collect::<Vec<_>>().join(":")
}

pub fn parse_fields(data_type: &Type, text: &str) -> Result<Vec<u8>, String> {
    let (mut field_types, mut value, mut previous) = (data_type.parameters().into_iter(), Vec::new(), ' ');
    for field in text.split(|character| std::mem::replace(&mut previous, character) != '\\' && character == ':') {
        let field_type = field_types.next().ok_or_else(|| format!("'{text:.100}' has more fields than its type"))?;
        let parse_field = || field_type.from_text(&field.replace("\\:", ":").replace("\\@", "@"));
        push_field(&mut value, (field != NULL).then(parse_field).transpose()?.as_deref());
    }
    Ok(value)
}
