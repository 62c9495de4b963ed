//! The type names in Cassandra's files: class names, and from 3.0 CQL names too.

use std::collections::BTreeMap;

use crate::model::simple_class_name;
use crate::model::types::Type;

const MARSHAL_PACKAGE: &str = "org.apache.cassandra.db.marshal.";

/// The CQL names of 3.11's native types, with their classes.
const NATIVE_TYPES: [(&str, &str); 22] = [
    ("ascii", "AsciiType"),
    ("bigint", "LongType"),
    ("blob", "BytesType"),
    ("boolean", "BooleanType"),
    ("counter", "CounterColumnType"),
    ("date", "SimpleDateType"),
    ("decimal", "DecimalType"),
    ("double", "DoubleType"),
    ("duration", "DurationType"),
    ("empty", "EmptyType"),
    ("float", "FloatType"),
    ("inet", "InetAddressType"),
    ("int", "Int32Type"),
    ("smallint", "ShortType"),
    ("text", "UTF8Type"),
    ("time", "TimeType"),
    ("timestamp", "TimestampType"),
    ("timeuuid", "TimeUUIDType"),
    ("tinyint", "ByteType"),
    ("uuid", "UUIDType"),
    ("varchar", "UTF8Type"),
    ("varint", "IntegerType"),
];

const GENERIC_TYPES: [(&str, &str); 5] =
    [("list", "ListType"), ("set", "SetType"), ("map", "MapType"), ("frozen", "FrozenType"), ("tuple", "TupleType")];
const USER_TYPE: &str = "UserType";
/// They bound the expansion of user types that use each other. A type past either is past the limits of [`Type`] too.
const MAX_EXPANSION_DEPTH: usize = 32;
const MAX_EXPANDED_NAME_COUNT: usize = 2000;

/// Splits `Name(a,b(c,d))` or `name<a, b<c, d>>` into the name, without its package, and the top-level parameters.
pub fn split_type_name(type_name: &str) -> (&str, Vec<&str>) {
    let type_name = type_name.trim();
    let Some((name, inner)) = type_name.strip_suffix([')', '>']).and_then(|text| text.split_once(['(', '<'])) else {
        return (simple_class_name(type_name, MARSHAL_PACKAGE), Vec::new());
    };
    let (mut depth, mut previous) = (0_isize, ' ');
    let parameters = inner.split(|character| {
        match character {
            '(' | '<' => depth += 1,
            // `=>` follows an alias of a dynamic composite.
            ')' | '>' if previous != '=' => depth -= 1,
            _ => {}
        }
        previous = character;
        character == ',' && depth == 0
    });
    (simple_class_name(name, MARSHAL_PACKAGE), parameters.map(str::trim).collect())
}

/// The CQL types of the fields of a keyspace's user types, by type name and with the fields' names.
pub type UserTypeFields = BTreeMap<String, Vec<(String, String)>>;

/// Expands the CQL type names of one keyspace to class names.
pub struct CqlTypeNames<'a> {
    pub keyspace: &'a str,
    pub user_types: &'a UserTypeFields,
}

impl CqlTypeNames<'_> {
    /// A user type that is not frozen, is unknown or is too large gives `UserType` alone, which does not parse.
    pub fn convert_name(&self, cql_name: &str) -> String {
        self.expand_name(cql_name, false, MAX_EXPANSION_DEPTH, &mut { MAX_EXPANDED_NAME_COUNT })
    }

    pub fn convert_user_type(&self, name: &str) -> String {
        self.expand_user_type(name, MAX_EXPANSION_DEPTH, &mut { MAX_EXPANDED_NAME_COUNT })
    }

    fn expand_name(&self, cql_name: &str, is_frozen: bool, depth_left: usize, names_left: &mut usize) -> String {
        if let Some(class_name) = cql_name.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
            return class_name.into();
        }
        if let Some((_, class_name)) = NATIVE_TYPES.iter().find(|(name, _)| *name == cql_name) {
            return (*class_name).into();
        }
        if depth_left == 0 || *names_left == 0 {
            return USER_TYPE.into();
        }
        *names_left -= 1;
        let (name, parameters) = split_type_name(cql_name);
        let Some((_, class_name)) = GENERIC_TYPES.iter().find(|(known, _)| *known == name && !parameters.is_empty())
        else {
            let name = &unquote_identifier(cql_name);
            return if is_frozen { self.expand_user_type(name, depth_left - 1, names_left) } else { USER_TYPE.into() };
        };
        let is_frozen = is_frozen || matches!(name, "frozen" | "tuple");
        let expand = |parameter| self.expand_name(parameter, is_frozen, depth_left - 1, names_left);
        format!("{class_name}({})", parameters.into_iter().map(expand).collect::<Vec<_>>().join(","))
    }

    fn expand_user_type(&self, name: &str, depth_left: usize, names_left: &mut usize) -> String {
        let Some(fields) = self.user_types.get(name) else { return USER_TYPE.into() };
        let expand_field = |(field_name, cql_name): &(String, String)| {
            format!(",{}:{}", hex::encode(field_name), self.expand_name(cql_name, true, depth_left, names_left))
        };
        format!(
            "{USER_TYPE}({},{}{})",
            self.keyspace,
            hex::encode(name),
            fields.iter().map(expand_field).collect::<String>()
        )
    }
}

pub fn unquote_identifier(identifier: &str) -> String {
    let quoted_name = identifier.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    quoted_name.map_or_else(|| identifier.into(), |text| text.replace("\"\"", "\""))
}

/// Parses `class_name`. The error describes the unsupported type in CQL's terms.
pub fn parse_class_name(class_name: &str) -> Result<Type, String> {
    class_name.parse().map_err(|cause| {
        let is_used = |class: &str| {
            class_name.split(|character: char| !character.is_alphanumeric()).any(|word| word == class)
                && class.parse::<Type>().is_err()
        };
        match NATIVE_TYPES.iter().find(|(_, class)| is_used(class)) {
            Some((name, _)) => format!("the type {name}"),
            None if class_name == USER_TYPE => "a user-defined type that is not frozen".into(),
            None => cause,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_only_top_level_parameters() {
        let class_name = "org.apache.cassandra.db.marshal.CompositeType(DynamicCompositeType(a=>A,b=>B),MapType(C,D))";
        let expected = ("CompositeType", vec!["DynamicCompositeType(a=>A,b=>B)", "MapType(C,D)"]);
        assert_eq!(split_type_name(class_name), expected);
        assert_eq!(split_type_name("map<int, frozen<map<a, b>>>"), ("map", vec!["int", "frozen<map<a, b>>"]));
    }

    #[test]
    fn converts_cql_names_and_describes_unsupported_types() {
        let create_type = |name: &str, field_type: &str| (name.into(), vec![("a".into(), field_type.into())]);
        let user_types = &[create_type("address", "set<int>"), create_type("cycle", "frozen<cycle>")].into();
        let parse_cql_name = |name| parse_class_name(&CqlTypeNames { keyspace: "ks", user_types }.convert_name(name));
        assert_eq!(parse_cql_name("map<text, 'LexicalUUIDType'>"), "MapType(UTF8Type,LexicalUUIDType)".parse());
        assert_eq!(parse_cql_name("'CompositeType(UTF8Type,LongType)'"), "CompositeType(UTF8Type,LongType)".parse());
        let expected = "ListType(UserType(ks,61646472657373,61:SetType(Int32Type)))".parse();
        assert_eq!(parse_cql_name("list<frozen<address>>"), expected);
        assert_eq!(parse_cql_name("address"), Err("a user-defined type that is not frozen".into()));
        assert_eq!(parse_cql_name("map<int, duration>"), Err("the type duration".into()));
        assert!(parse_cql_name("frozen<cycle>").is_err());
    }
}
