//! Cassandra's data model: types and their order, partitioners, schema and cells. No I/O.

pub mod cell;
pub mod clock;
pub mod consistency;
pub mod kinds;
pub mod layout;
pub mod murmur3;
pub mod ordered;
pub mod partitioner;
pub mod schema;
pub mod table_options;
pub mod time_uuid;
pub mod types;

/// The version of the Thrift API in Cassandra 1.2.19.
pub const THRIFT_VERSION: &str = "19.36.2";

/// The last part of a Java class name, provided that it is bare or in `package`.
pub fn simple_class_name<'a>(class: &'a str, package: &str) -> &'a str {
    class.strip_prefix(package).unwrap_or(class)
}

/// Cassandra's message for a missing Java class. A bare `class` is taken to be in `package`.
pub fn format_missing_class(class_kind: &str, class: &str, package: &str) -> String {
    let package = if class.contains('.') { "" } else { package };
    format!("Unable to find {class_kind} class '{package}{class:.200}'")
}
