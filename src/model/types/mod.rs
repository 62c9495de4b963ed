//! Cassandra's types, which serve as comparators and as validators of keys and values.

mod collection;
pub mod composite;
mod order;
mod parse;
mod structured;
mod text;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use collection::CollectionFormat;
pub use parse::MAX_TYPE_NESTING;
pub use structured::{UserType, push_field, split_fields};
pub use text::{EPOCH_DAY, MILLIS_PER_DAY, format_json_members, parse_json_members};

const PACKAGE: &str = "org.apache.cassandra.db.marshal.";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Type {
    Ascii,
    Boolean,
    Bytes,
    Counter,
    Date,
    Decimal,
    Double,
    Float,
    InetAddress,
    Int8,
    Int16,
    Int32,
    Integer,
    LexicalUuid,
    Long,
    /// Days, unsigned, with 1970-01-01 at 2^31.
    SimpleDate,
    /// Nanoseconds since midnight.
    Time,
    /// As `Date`, but negative values sort first.
    Timestamp,
    TimeUuid,
    Utf8,
    Uuid,
    Reversed(Box<Type>),
    Composite(Vec<Type>),
    /// Each component names its own type, in full or by one of these aliases.
    DynamicComposite(BTreeMap<u8, Type>),
    /// These three are the types of CQL 3's columns only.
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>, Box<Type>),
    /// The last part of a composite: an element of the collection that the part before it names.
    Elements(BTreeMap<Vec<u8>, Type>),
    /// A list, set or map as one value. Every collection inside these three is frozen too.
    Frozen(Box<Type>),
    Tuple(Vec<Type>),
    User(Arc<UserType>),
}

static SIMPLE_TYPES: [(&str, Type); 21] = [
    ("AsciiType", Type::Ascii),
    ("BooleanType", Type::Boolean),
    ("BytesType", Type::Bytes),
    ("ByteType", Type::Int8),
    ("CounterColumnType", Type::Counter),
    ("DateType", Type::Date),
    ("DecimalType", Type::Decimal),
    ("DoubleType", Type::Double),
    ("FloatType", Type::Float),
    ("InetAddressType", Type::InetAddress),
    ("Int32Type", Type::Int32),
    ("IntegerType", Type::Integer),
    ("LexicalUUIDType", Type::LexicalUuid),
    ("LongType", Type::Long),
    ("ShortType", Type::Int16),
    ("SimpleDateType", Type::SimpleDate),
    ("TimeType", Type::Time),
    ("TimestampType", Type::Timestamp),
    ("TimeUUIDType", Type::TimeUuid),
    ("UTF8Type", Type::Utf8),
    ("UUIDType", Type::Uuid),
];

impl Type {
    /// The class name, without package or parameters.
    pub fn simple_name(&self) -> &'static str {
        match self {
            Self::Reversed(_) => "ReversedType",
            Self::Composite(_) => "CompositeType",
            Self::DynamicComposite(_) => "DynamicCompositeType",
            Self::List(_) => "ListType",
            Self::Set(_) => "SetType",
            Self::Map(..) => "MapType",
            Self::Elements(_) => "ColumnToCollectionType",
            Self::Frozen(_) => "FrozenType",
            Self::Tuple(_) => "TupleType",
            Self::User(_) => "UserType",
            simple => SIMPLE_TYPES.iter().find(|(_, known)| known == simple).map_or("", |(name, _)| name),
        }
    }

    /// Whether a comparator may change from `old` to this: every old name stays valid, and keeps
    /// its order and its encoding.
    pub fn is_compatible_with(&self, old: &Type) -> bool {
        match (self, old) {
            (Self::Bytes, Self::Ascii | Self::Utf8) | (Self::Utf8, Self::Ascii) => true,
            (Self::Frozen(new), Self::Frozen(old)) if new.simple_name() != old.simple_name() => false,
            (Self::User(new), Self::User(old)) if (&new.keyspace, &new.name) != (&old.keyspace, &old.name) => false,
            (Self::Composite(_), Self::Composite(_))
            | (Self::Frozen(_), Self::Frozen(_))
            | (Self::Tuple(_), Self::Tuple(_))
            | (Self::User(_), Self::User(_)) => {
                let (new, old) = (self.parameters(), old.parameters());
                new.len() >= old.len() && new.iter().zip(old).all(|(new, old)| new.is_compatible_with(old))
            }
            (Self::DynamicComposite(new), Self::DynamicComposite(old)) => {
                old.iter().all(|(alias, old)| new.get(alias) == Some(old))
            }
            (Self::Reversed(new), Self::Reversed(old)) => new.is_compatible_with(old),
            (Self::Elements(new), Self::Elements(old)) => {
                old.iter().all(|(name, old)| new.get(name).is_some_and(|new| new.is_value_compatible_with(old)))
            }
            _ => self == old,
        }
    }

    /// Whether every value of `other` is a value of this type too.
    pub fn is_value_compatible_with(&self, other: &Type) -> bool {
        match (self.unwrap_reversed(), other.unwrap_reversed()) {
            (Self::List(_), Self::List(_)) | (Self::Set(_), Self::Set(_)) | (Self::Map(..), Self::Map(..)) => {
                self.element_name_type().is_compatible_with(other.element_name_type())
                    && self.cell_type().is_value_compatible_with(other.cell_type())
            }
            (Self::Frozen(new), Self::Frozen(old)) => new.is_value_compatible_with(old),
            (Self::Tuple(new), Self::Tuple(old)) => {
                new.len() >= old.len() && new.iter().zip(old).all(|(new, old)| new.is_value_compatible_with(old))
            }
            (Self::Bytes, other) => !other.is_collection(),
            (Self::Integer | Self::SimpleDate, Self::Int32)
            | (Self::Time, Self::Long)
            | (Self::Integer | Self::Long | Self::Date | Self::Timestamp, Self::Long | Self::Date | Self::Timestamp)
            | (Self::Uuid, Self::TimeUuid) => true,
            (this, other) => this.is_compatible_with(other),
        }
    }

    /// Without `ReversedType`, which only changes the order.
    pub fn unwrap_reversed(&self) -> &Type {
        if let Self::Reversed(base) = self { base.unwrap_reversed() } else { self }
    }

    /// The types that it is made of.
    pub fn parameters(&self) -> Vec<&Type> {
        match self {
            Self::Reversed(one) | Self::List(one) | Self::Set(one) => vec![one],
            Self::Map(key, value) => vec![key, value],
            Self::Frozen(collection) => collection.parameters(),
            Self::Composite(parts) | Self::Tuple(parts) => parts.iter().collect(),
            Self::User(user_type) => user_type.field_types.iter().collect(),
            Self::DynamicComposite(aliases) => aliases.values().collect(),
            Self::Elements(collections) => collections.values().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it, or any type inside it, passes the test.
    pub fn contains(&self, test: fn(&Type) -> bool) -> bool {
        test(self) || self.parameters().into_iter().any(|inner| inner.contains(test))
    }
}

impl Type {
    /// Cassandra writes `FrozenType` only around the outermost frozen collection.
    fn format_class_name(&self, is_inside_frozen: bool) -> String {
        let format_inner = |inner: &Type| inner.format_class_name(is_inside_frozen || self.is_structured());
        let parameters: Vec<String> = match self {
            Self::Frozen(collection) if is_inside_frozen => return format_inner(collection),
            Self::Frozen(collection) => vec![format_inner(collection)],
            Self::DynamicComposite(aliases) => {
                aliases.iter().map(|(&alias, part)| format!("{}=>{part}", char::from(alias))).collect()
            }
            Self::Elements(collections) => {
                collections.iter().map(|(name, data_type)| format!("{}:{data_type}", hex::encode(name))).collect()
            }
            Self::User(user_type) => {
                let fields = user_type.field_names.iter().zip(&user_type.field_types);
                let fields =
                    fields.map(|(name, data_type)| format!("{}:{}", hex::encode(name), format_inner(data_type)));
                [user_type.keyspace.clone(), hex::encode(&user_type.name)].into_iter().chain(fields).collect()
            }
            other => other.parameters().into_iter().map(format_inner).collect(),
        };
        if parameters.is_empty() && !matches!(self, Self::DynamicComposite(_) | Self::Elements(_)) {
            return format!("{PACKAGE}{}", self.simple_name());
        }
        format!("{PACKAGE}{}({})", self.simple_name(), parameters.join(","))
    }
}

/// The form that Cassandra replies with: full class names at every level, and no spaces.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_class_name(false))
    }
}

impl From<Type> for String {
    fn from(value: Type) -> Self {
        value.to_string()
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
