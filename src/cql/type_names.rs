//! CQL's names for types.

use crate::model::types::Type;

static NAMES: [(&str, Type); 21] = [
    ("ascii", Type::Ascii),
    ("bigint", Type::Long),
    ("blob", Type::Bytes),
    ("boolean", Type::Boolean),
    ("counter", Type::Counter),
    ("date", Type::SimpleDate),
    ("decimal", Type::Decimal),
    ("double", Type::Double),
    ("float", Type::Float),
    ("inet", Type::InetAddress),
    ("int", Type::Int32),
    ("smallint", Type::Int16),
    ("text", Type::Utf8),
    ("time", Type::Time),
    ("timestamp", Type::Date),
    ("timestamp", Type::Timestamp),
    ("timeuuid", Type::TimeUuid),
    ("tinyint", Type::Int8),
    ("uuid", Type::Uuid),
    ("varchar", Type::Utf8),
    ("varint", Type::Integer),
];

pub fn named(name: &str) -> Option<&'static Type> {
    NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, data_type)| data_type)
}

/// `None` for a collection, and for a type that only has a class name.
pub fn simple_name(data_type: &Type) -> Option<&'static str> {
    NAMES.iter().find(|(_, known)| known == data_type.unwrap_reversed()).map(|(name, _)| *name)
}

/// As a statement would spell it.
pub fn name(data_type: &Type) -> String {
    match data_type.unwrap_reversed() {
        Type::List(element) => format!("list<{}>", name(element)),
        Type::Set(element) => format!("set<{}>", name(element)),
        Type::Map(key, value) => format!("map<{}, {}>", name(key), name(value)),
        Type::Frozen(collection) => format!("frozen<{}>", name(collection)),
        Type::Tuple(fields) => format!("tuple<{}>", fields.iter().map(name).collect::<Vec<_>>().join(", ")),
        Type::User(user_type) => format!("frozen<{}>", user_type.name),
        other => simple_name(other).map_or_else(|| format!("'{other}'"), str::to_owned),
    }
}
