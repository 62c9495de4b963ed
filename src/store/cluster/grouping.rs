//! Groups small rows into unlogged batches, which cost the cluster less than half as much as a request for each.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::table::BackingTable;

/// By default Cassandra logs a warning for a larger batch of several rows.
const MAX_GROUP_ROWS: usize = 10;
const MAX_GROUP_BYTES: usize = 5 << 10;

pub(super) type Group<T> = SmallVec<T, MAX_GROUP_ROWS>;

/// The rows of a group have one keyspace and the same replicas. So its request goes to a replica of each, and the
/// cluster finds all of them unavailable or none. `describe_row` returns an item's table, key and size.
pub(super) fn group_rows<T>(
    items: impl IntoIterator<Item = T>,
    describe_row: impl Fn(&T) -> (&BackingTable, &[u8], usize),
) -> Vec<Group<T>> {
    let (mut groups, mut open_groups) = (Vec::<Group<T>>::new(), HashMap::new());
    for item in items {
        let (table, key, row_bytes) = describe_row(&item);
        let placement = (table.keyspace.clone(), table.list_replicas(key));
        // The index of the open group, and its size.
        let (index, byte_count) = open_groups.entry(placement).or_insert((0, usize::MAX));
        if byte_count.saturating_add(row_bytes) > MAX_GROUP_BYTES || groups[*index].len() == MAX_GROUP_ROWS {
            (*index, *byte_count) = (groups.len(), 0);
            groups.push(Group::new());
        }
        groups[*index].push(item);
        *byte_count += row_bytes;
    }
    groups
}
