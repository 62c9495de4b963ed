//! Merges the partitions of a small standard table, such as a system table, in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::partition::{Atom, Bound, Cell, PartitionHeader, RangeTombstone};
use crate::model::ordered::{self, SmallBytes};
use crate::model::types::Type;

/// The values of the live cells, by partition key and cell name. No partition is empty.
pub type SmallTable = BTreeMap<Vec<u8>, BTreeMap<Vec<u8>, Vec<u8>>>;

#[derive(Default)]
struct Partition {
    cells: BTreeMap<Vec<u8>, Cell>,
    /// The encoded start, the encoded end if there is one, and the timestamp.
    deletions: Vec<(SmallBytes, Option<SmallBytes>, i64)>,
}

pub struct SmallTableBuilder<'a> {
    comparator: &'a Type,
    now_seconds: i64,
    partitions: BTreeMap<Vec<u8>, Partition>,
}

impl<'a> SmallTableBuilder<'a> {
    pub fn new(comparator: &'a Type, now_seconds: i64) -> Self {
        Self { comparator, now_seconds, partitions: BTreeMap::new() }
    }

    /// Adds one source's version of a partition. Fails if a name is not valid for the comparator.
    pub fn add_partition(&mut self, header: PartitionHeader, atoms: Vec<Atom>) -> Result<(), String> {
        let partition = self.partitions.entry(header.key).or_default();
        let mut tombstones = Vec::from_iter(header.deletion.map(|deletion| RangeTombstone {
            start: Bound::Bottom,
            end: Bound::Top,
            deletion,
        }));
        let mut open_marker = None;
        for atom in atoms {
            match atom {
                Atom::RangeTombstone(tombstone) => tombstones.push(tombstone),
                Atom::RangeTombstoneMarker { position, deletion } => {
                    let closed = std::mem::replace(&mut open_marker, deletion.map(|time| (position.clone(), time)));
                    tombstones.extend(closed.map(|(start, deletion)| RangeTombstone {
                        start,
                        end: position,
                        deletion,
                    }));
                }
                Atom::Cell(cell) => match partition.cells.entry(cell.name.clone()) {
                    Entry::Vacant(entry) => drop(entry.insert(cell)),
                    Entry::Occupied(mut entry) => {
                        let by_value = cell.value.compare_precedence(&entry.get().value, self.now_seconds);
                        if cell.timestamp.cmp(&entry.get().timestamp).then(by_value).is_gt() {
                            entry.insert(cell);
                        }
                    }
                },
            }
        }
        tombstones.extend(open_marker.map(|(start, deletion)| RangeTombstone { start, end: Bound::Top, deletion }));
        for RangeTombstone { start, end, deletion } in tombstones {
            if let Some(start) = encode_bound(self.comparator, start)? {
                partition.deletions.push((start, encode_bound(self.comparator, end)?, deletion.timestamp));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> SmallTable {
        let get_live_cells = |Partition { cells, deletions }| {
            let get_live_cell = |(name, cell): (Vec<u8>, Cell)| {
                // An invalid name is in no range, so only a deletion from `Bottom` covers it.
                let encoded = self.comparator.sort_key(&name).unwrap_or_default();
                let is_deleted =
                    deletions.iter().any(|(start, end, timestamp): &(SmallBytes, Option<SmallBytes>, i64)| {
                        cell.timestamp <= *timestamp
                            && *start <= encoded
                            && end.as_ref().is_none_or(|end| encoded < *end)
                    });
                cell.value.get_live_value(self.now_seconds).filter(|_| !is_deleted).map(|value| (name, value.to_vec()))
            };
            cells.into_iter().filter_map(get_live_cell).collect::<BTreeMap<_, _>>()
        };
        let partitions = self.partitions.into_iter().map(|(key, partition)| (key, get_live_cells(partition)));
        partitions.filter(|(_, cells)| !cells.is_empty()).collect()
    }
}

/// Returns `None` for `Top`.
fn encode_bound(comparator: &Type, bound: Bound) -> Result<Option<SmallBytes>, String> {
    let encode_name = |name: Option<Vec<u8>>| {
        let name = name.unwrap_or_default();
        comparator.sort_key(&name).ok_or_else(|| format!("invalid range tombstone bound {}", hex::encode(name)))
    };
    Ok(match bound {
        Bound::Bottom => Some(SmallBytes::new()),
        Bound::Before(path) => Some(encode_name(path.column)?),
        Bound::After(path) => Some(ordered::just_after(&encode_name(path.column)?)),
        Bound::Top => None,
    })
}
