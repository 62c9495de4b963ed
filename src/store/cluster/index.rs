//! The entries of an index.
//!
//! Gateways share no lock or clock. So each entry is named for the one write that it stands for, and only that entry is
//! removed when the write is superseded. That leaves the timestamp free to be an *epoch*, which lets [`super::sweep`]
//! cover many tombstones with one.

use std::sync::Arc;

use super::catalog::CatalogTable;
use super::edits::{Editor, RowEdits};
use super::grouping::{Group, group_rows};
use super::send::{Sender, send_concurrently};
use super::stored::Arrival;
use super::table::BackingTable;
use crate::model::cell::{Cell, Stamp};
use crate::model::consistency::Consistency;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::{CellVersion, IndexOperation, IndexWrite, Result, WriteOptions};

/// About the size of an entry's statement without its key and name.
const ENTRY_BYTES: usize = 100;

fn encode_bound(name: &[u8]) -> SmallBytes {
    let mut encoded = SmallBytes::new();
    ordered::delimit(name, &mut encoded);
    encoded
}

pub(super) fn encode_name(name: &[u8], version: CellVersion) -> SmallBytes {
    let mut encoded = encode_bound(name);
    encoded.extend_from_slice_copy(&version.0.to_be_bytes());
    encoded
}

pub(super) fn decode_name(encoded: &[u8]) -> SmallBytes {
    ordered::undelimit(encoded).0
}

/// Returns the range that holds every version of the names in `byte_range`.
pub(super) fn encode_range(byte_range: &ByteRange) -> ByteRange {
    ByteRange { start: encode_bound(&byte_range.start), end: byte_range.end.as_deref().map(encode_bound) }
}

pub(super) struct IndexEntry {
    table: Arc<BackingTable>,
    key: Vec<u8>,
    name: SmallBytes,
    /// The cell's timestamp, or empty if the cluster chooses that. `None` for a removal.
    value: Option<SmallBytes>,
    expiry: Option<i64>,
}

impl IndexEntry {
    pub fn new(table: Arc<BackingTable>, write: &IndexWrite, version: CellVersion, is_conditional: bool) -> Self {
        let timestamp = write.cell_timestamp.to_be_bytes();
        let value = ordered::to_small_bytes(if is_conditional { &[] } else { &timestamp });
        Self {
            key: table.key_of(&write.decorated_key),
            table,
            name: encode_name(&write.name, version),
            value: (write.operation != IndexOperation::Remove).then_some(value),
            expiry: write.expiry,
        }
    }

    fn encode(&self, epoch: i64, now: i64) -> Result<RowEdits> {
        // The gateway that inserted the entry can be one epoch ahead of the one that removes it.
        let stamp = Stamp { timestamp: epoch + i64::from(self.value.is_none()), local_write_time: now };
        let ttl = self.expiry.map_or(0, |expiry| (expiry - now).max(1) as u32);
        let mut editor = Editor::new(self.table.clone(), self.key.clone(), now * 1_000_000);
        editor.put(
            &self.name,
            &Cell { stamp, ttl, value: self.value.as_deref(), original_name: &[] },
            Arrival::default(),
        )?;
        editor.finish()
    }
}

pub(super) async fn send_entries(entries: &[IndexEntry], catalog: &CatalogTable, options: WriteOptions) -> Result<()> {
    // A sweep cannot see an entry that is only a hint.
    let sender = Sender::new(if options.level == Consistency::Any { Consistency::One } else { options.level });
    let send_group = async |entries: &Group<&IndexEntry>| {
        let mut epoch = catalog.read_index_epoch().await?;
        loop {
            let rows = entries.iter().map(|entry| entry.encode(epoch, options.now)).collect::<Result<Vec<_>>>()?;
            for row in &rows {
                catalog.publish_cell_size(row).await;
            }
            sender.send_group(&rows.iter().collect::<Group<_>>()).await?;
            // A sweep may have missed an entry whose epoch ended before it was stored.
            if std::mem::replace(&mut epoch, catalog.read_index_epoch().await?) == epoch {
                return Ok(());
            }
        }
    };
    let groups =
        group_rows(entries, |entry| (&entry.table, &entry.key, ENTRY_BYTES + entry.key.len() + entry.name.len()));
    send_concurrently(&groups, send_group).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encoded_range_holds_every_version_of_its_names_and_no_others() {
        let names: [&[u8]; 6] = [&[], &[0], &[0, 0], &[0, 0xff], &[1], &[0xff]];
        for (start, end) in names.iter().flat_map(|start| names.iter().map(move |end| (start, end))) {
            let encoded_range = encode_range(&ByteRange {
                start: ordered::to_small_bytes(start),
                end: Some(ordered::to_small_bytes(end)),
            });
            for (name, version) in names.iter().flat_map(|name| [(name, 0), (name, i64::MAX)]) {
                let encoded = encode_name(name, CellVersion(version));
                let is_inside = encoded_range.start <= encoded && encoded_range.ends_after(&encoded);
                assert_eq!((is_inside, &decode_name(&encoded)[..]), (start <= name && name < end, *name));
            }
        }
    }
}
