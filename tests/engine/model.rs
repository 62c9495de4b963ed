//! What Cassandra's rules say the data is, kept in the plainest way: nothing is ever purged, and
//! deletions are a list that every read goes through.

use std::collections::BTreeMap;

use crate::operations::{Action, Mutation, Operation, Query, TestFamily};

/// A super column, if any, and a column.
pub type Name = (Option<u8>, i64);

/// A counter's timestamp is the server's, and is given as 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Live {
    pub name: Name,
    pub value: Vec<u8>,
    pub timestamp: i64,
    pub ttl: u32,
}

/// The live cells of each row that has any, for each family that exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contents {
    pub families: BTreeMap<TestFamily, BTreeMap<Vec<u8>, Vec<Live>>>,
    pub has_index: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    families: BTreeMap<TestFamily, BTreeMap<Vec<u8>, Row>>,
    has_index: bool,
}

#[derive(Debug, Clone, PartialEq, Default)]
struct Row {
    /// Each with the second of its expiry.
    cells: BTreeMap<Name, (Live, i64)>,
    deletions: Vec<Mutation>,
}

fn deletes(deletion: &Mutation, (super_column, column): Name) -> bool {
    deletion.super_column.is_none_or(|named| Some(named) == super_column)
        && match deletion.action {
            Action::DeleteColumn(name) => name == column,
            Action::DeleteRange(low, high) => is_between(column, low, high),
            _ => true,
        }
}

fn is_between(name: i64, low: Option<i64>, high: Option<i64>) -> bool {
    low.is_none_or(|low| low <= name) && high.is_none_or(|high| name <= high)
}

impl Row {
    fn apply(&mut self, mutation: &Mutation, now: i64) {
        match &mutation.action {
            Action::Put { cells, ttl } => {
                for (column, value) in cells {
                    let (name, ttl) = ((mutation.super_column, *column), ttl.unwrap_or(0));
                    let new = Live { name, value: value.clone(), timestamp: mutation.timestamp, ttl: ttl as u32 };
                    let rank = |cell: &Live| (cell.timestamp, cell.value.iter().map(|&b| b as i8).collect::<Vec<_>>());
                    if self.cells.get(&name).is_none_or(|(old, _)| rank(&new) >= rank(old)) {
                        self.cells.insert(name, (new, if ttl == 0 { i64::MAX } else { now + i64::from(ttl) }));
                    }
                }
            }
            Action::Add(column, amount) => {
                let name = (None, *column);
                let total =
                    self.cells.get(&name).map_or(0, |(old, _)| i64::from_be_bytes(old.value[..].try_into().unwrap()));
                let value = (total + amount).to_be_bytes().into();
                self.cells.insert(name, (Live { name, value, timestamp: 0, ttl: 0 }, i64::MAX));
            }
            _ if mutation.family == TestFamily::Counters => self.cells.retain(|&name, _| !deletes(mutation, name)),
            _ => self.deletions.push(mutation.clone()),
        }
    }

    fn live(&self, now: i64) -> Vec<Live> {
        let is_deleted =
            |cell: &Live| self.deletions.iter().any(|by| by.timestamp >= cell.timestamp && deletes(by, cell.name));
        self.cells
            .values()
            .filter(|(cell, expiry)| now < *expiry && !is_deleted(cell))
            .map(|(cell, _)| cell.clone())
            .collect()
    }
}

impl Model {
    /// With every family there and empty.
    pub fn new() -> Self {
        Self { families: TestFamily::ALL.map(|family| (family, BTreeMap::new())).into(), has_index: true }
    }

    pub fn exists(&self, family: TestFamily) -> bool {
        self.families.contains_key(&family)
    }

    pub fn apply(&mut self, operation: &Operation, now: i64) {
        match *operation {
            Operation::Batch(ref mutations) => {
                for mutation in mutations {
                    let rows = self.families.get_mut(&mutation.family).unwrap();
                    rows.entry(mutation.key.clone()).or_default().apply(mutation, now);
                }
            }
            Operation::Truncate(family) => _ = self.families.insert(family, BTreeMap::new()),
            Operation::Create(family) => {
                self.families.insert(family, BTreeMap::new());
                self.has_index |= family == TestFamily::Indexed;
            }
            Operation::Drop(family) => {
                self.families.remove(&family);
                self.has_index &= family != TestFamily::Indexed;
            }
            Operation::SetIndex(on) => self.has_index = on,
            Operation::Flush | Operation::Compact(_) | Operation::CompactAsNeeded | Operation::Wait(_) => {}
        }
    }

    pub fn contents(&self, now: i64) -> Contents {
        let live = |rows: &BTreeMap<Vec<u8>, Row>| {
            rows.iter().map(|(key, row)| (key.clone(), row.live(now))).filter(|(_, cells)| !cells.is_empty()).collect()
        };
        let families = self.families.iter().map(|(&family, rows)| (family, live(rows))).collect();
        Contents { families, has_index: self.has_index }
    }

    pub fn answer(&self, query: &Query, now: i64) -> Vec<Live> {
        let mut cells = self.families[&query.family].get(&query.key).map_or(Vec::new(), |row| row.live(now));
        cells.retain(|cell| query.super_column.is_none_or(|named| Some(named) == cell.name.0));
        let sliced_name =
            |cell: &Live| cell.name.0.filter(|_| query.super_column.is_none()).map_or(cell.name.1, i64::from);
        if let Some(names) = &query.names {
            cells.retain(|cell| names.contains(&sliced_name(cell)));
            return cells;
        }
        cells.retain(|cell| is_between(sliced_name(cell), query.low, query.high));
        let mut groups: Vec<_> = cells.chunk_by(|a, b| sliced_name(a) == sliced_name(b)).collect();
        if query.reversed {
            groups.reverse();
        }
        groups.into_iter().take(query.count).flatten().cloned().collect()
    }
}
