//! What a test suite does for each test: create families, write to them, truncate each, and drop them.

use super::family::{ColumnFamilySpec, keyspace_definition};
use super::request;
use super::table::{DataSet, timestamp};
use crate::client::{Call, calls};
use crate::protocol::thrift::wire::Writer;

/// The calls in one cycle.
pub fn calls(family: &ColumnFamilySpec) -> usize {
    2 * family.copies + 3
}

/// Puts a cycle's call number `step` in `out`, and returns its method.
pub fn ask(out: &mut Writer, sequence: i32, table: &DataSet, keyspace: &str, step: usize) -> &'static str {
    let ColumnFamilySpec { copies, columns, .. } = table.family;
    // Consecutive rows are in different families.
    let row = step as u64;
    match step {
        0 => {
            calls::system_add_keyspace(&keyspace_definition(keyspace, &[&table.family], 1)).encode_frame(out, sequence)
        }
        1 => calls::set_keyspace(keyspace).encode_frame(out, sequence),
        _ if step < 2 + copies => {
            request::batch_mutate(table, row..row + 1, 0..columns, timestamp).encode_frame(out, sequence)
        }
        _ if step < 2 + 2 * copies => calls::truncate(table.family_name(row)).encode_frame(out, sequence),
        _ => calls::system_drop_keyspace(keyspace).encode_frame(out, sequence),
    }
}
