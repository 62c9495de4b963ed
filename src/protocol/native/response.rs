//! Encodes the body of a response. Each function returns the opcode.

use bytes::BufMut;

use super::frame::{Compression, opcode};
use super::metadata_flag::{GLOBAL_TABLES_SPEC, HAS_MORE_PAGES, NO_METADATA};
use super::result_kind::{PREPARED, ROWS, SCHEMA_CHANGE, SET_KEYSPACE, VOID};
use super::wire::Write;
use crate::cql::{self, CqlStatement, Outcome, Spec};
use crate::db::{SchemaChangeType, SchemaEvent, SchemaTarget};
use crate::model::types::Type;

pub const SCHEMA_EVENT: &str = "SCHEMA_CHANGE";

/// A driver takes the first. The cqlsh of Cassandra 2.1 and 2.2 gives up unless its own is listed.
const CQL_VERSIONS: [&str; 5] = [cql::VERSION, "3.2.0", "3.2.1", "3.3.0", "3.3.1"];

pub fn supported(out: &mut Vec<u8>) -> u8 {
    let lists = [("CQL_VERSION", &CQL_VERSIONS[..]), ("COMPRESSION", &Compression::NAMES.map(|(name, _)| name))];
    out.put_u16(lists.len() as u16);
    for (name, values) in lists {
        out.put_string(name);
        out.put_u16(values.len() as u16);
        values.iter().for_each(|value| out.put_string(value));
    }
    opcode::SUPPORTED
}

#[inline]
pub fn result(out: &mut Vec<u8>, version: u8, outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Void | Outcome::CellRows(_) => out.put_i32(VOID),
        Outcome::Rows(rows) => {
            out.reserve(rows.packed.len() + 32 * rows.columns.len() + 128);
            out.put_i32(ROWS);
            put_metadata(out, version, &rows.columns, !rows.columns.is_empty(), rows.paging_state.as_deref(), None);
            out.put_i32(rows.count as i32);
            out.put_slice(&rows.packed);
        }
        Outcome::Keyspace(name) => {
            out.put_i32(SET_KEYSPACE);
            out.put_string(&name);
        }
        Outcome::Schema(event) => {
            out.put_i32(SCHEMA_CHANGE);
            schema_change(out, version, &event);
        }
    }
    opcode::RESULT
}

pub fn prepared(out: &mut Vec<u8>, version: u8, id: &[u8], statement: &CqlStatement) -> u8 {
    out.put_i32(PREPARED);
    out.put_short_bytes(id);
    let key_markers = (version >= 4).then(|| statement.key_markers());
    let variables = statement.variables().unwrap_or_default();
    let is_one_table =
        !variables.is_empty() && variables.is_sorted_by(|a, b| (&a.keyspace, &a.table) == (&b.keyspace, &b.table));
    put_metadata(out, version, &variables, is_one_table, None, key_markers.as_deref());
    match statement.columns() {
        _ if version == 1 => {}
        Some(columns) => put_metadata(out, version, &columns, !columns.is_empty(), None, None),
        None => [NO_METADATA, 0].into_iter().for_each(|number| out.put_i32(number)),
    }
    opcode::RESULT
}

pub fn event(out: &mut Vec<u8>, version: u8, event: &SchemaEvent) -> u8 {
    out.put_string(SCHEMA_EVENT);
    schema_change(out, version, event);
    opcode::EVENT
}

fn schema_change(out: &mut Vec<u8>, version: u8, SchemaEvent { change_type, keyspace, target }: &SchemaEvent) {
    out.put_string(match change_type {
        // These versions know of no user types, so to them the keyspace has changed.
        _ if version < 3 && matches!(target, SchemaTarget::UserType(_)) => "UPDATED",
        SchemaChangeType::Created => "CREATED",
        SchemaChangeType::Updated => "UPDATED",
        SchemaChangeType::Dropped => "DROPPED",
    });
    let parts: &[&str] = match target {
        SchemaTarget::Table(table) if version < 3 => &[keyspace, table],
        _ if version < 3 => &[keyspace, ""],
        SchemaTarget::Keyspace => &["KEYSPACE", keyspace],
        SchemaTarget::Table(table) => &["TABLE", keyspace, table],
        SchemaTarget::UserType(name) => &["TYPE", keyspace, name],
    };
    parts.iter().for_each(|part| out.put_string(part));
}

fn put_metadata(
    out: &mut Vec<u8>,
    version: u8,
    specs: &[Spec],
    is_one_table: bool,
    paging_state: Option<&[u8]>,
    key_markers: Option<&[usize]>,
) {
    out.put_i32(
        if is_one_table { GLOBAL_TABLES_SPEC } else { 0 } | if paging_state.is_some() { HAS_MORE_PAGES } else { 0 },
    );
    out.put_i32(specs.len() as i32);
    paging_state.into_iter().for_each(|state| out.put_sized(state));
    if let Some(markers) = key_markers {
        out.put_i32(markers.len() as i32);
        markers.iter().for_each(|&marker| out.put_u16(marker as u16));
    }
    for (index, spec) in specs.iter().enumerate() {
        if index == 0 || !is_one_table {
            out.put_string(&spec.keyspace);
            out.put_string(&spec.table);
        }
        out.put_string(&spec.name);
        put_type(out, version, &spec.data_type);
    }
}

/// A type that this `version` of the protocol lacks is a custom one.
fn put_type(out: &mut Vec<u8>, version: u8, data_type: &Type) {
    const CUSTOM: u16 = 0;
    let data_type = data_type.unwrap_reversed();
    let code = match data_type {
        Type::Ascii => 0x01,
        Type::Long => 0x02,
        Type::Bytes => 0x03,
        Type::Boolean => 0x04,
        Type::Counter => 0x05,
        Type::Decimal => 0x06,
        Type::Double => 0x07,
        Type::Float => 0x08,
        Type::Int32 => 0x09,
        Type::Date | Type::Timestamp => 0x0b,
        Type::Uuid => 0x0c,
        Type::Utf8 => 0x0d,
        Type::Integer => 0x0e,
        Type::TimeUuid => 0x0f,
        Type::InetAddress => 0x10,
        Type::SimpleDate if version >= 4 => 0x11,
        Type::Time if version >= 4 => 0x12,
        Type::Int16 if version >= 4 => 0x13,
        Type::Int8 if version >= 4 => 0x14,
        Type::Frozen(collection) => return put_type(out, version, collection),
        Type::User(_) if version >= 3 => 0x30,
        Type::Tuple(_) if version >= 3 => 0x31,
        Type::List(_) => 0x20,
        Type::Map(..) => 0x21,
        Type::Set(_) => 0x22,
        _ => CUSTOM,
    };
    out.put_u16(code);
    match data_type {
        _ if code == CUSTOM => out.put_string(&data_type.to_string()),
        Type::User(user_type) => {
            out.put_string(&user_type.keyspace);
            out.put_string(&user_type.name);
            out.put_u16(user_type.field_types.len() as u16);
            for (name, field_type) in user_type.field_names.iter().zip(&user_type.field_types) {
                out.put_string(name);
                put_type(out, version, field_type);
            }
        }
        Type::Tuple(field_types) => {
            out.put_u16(field_types.len() as u16);
            field_types.iter().for_each(|field_type| put_type(out, version, field_type));
        }
        _ if data_type.is_collection() => {
            data_type.parameters().into_iter().for_each(|inner| put_type(out, version, inner))
        }
        _ => {}
    }
}
