//! What a workload is, and how to find one by name.

use std::fmt;

use anyhow::{Result, ensure};

use super::family::ColumnFamilySpec;
use super::{bulk, cycle, extended, native, standard};

const GROUPS: &[&Group] = &[&standard::GROUP, &extended::GROUP, &bulk::GROUP, &native::GROUP];

/// Workloads that share a keyspace, and so are loaded together.
pub struct Group {
    pub name: &'static str,
    pub keyspace: &'static str,
    pub workloads: &'static [Workload],
}

pub struct Workload {
    pub name: &'static str,
    pub family: &'static ColumnFamilySpec,
    pub operation: Operation,
    pub connections: usize,
    /// How many calls each connection keeps in flight. Thrift allows only one.
    pub streams: usize,
    /// Whether the chance of picking a row falls as one over its number. If not, all rows are as likely.
    pub skewed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    /// `get` of one column.
    Get,
    /// `get_slice` of one row.
    Read(Columns),
    /// `multiget_slice` of this many whole rows.
    Multiget(u64),
    /// `get_range_slices` of this many rows.
    Page(usize, Columns),
    /// `add` to one counter.
    Add,
    /// `batch_mutate` of a new row.
    Append,
    /// `batch_mutate` of this many new rows.
    AppendRows(u64),
    /// `get_count` of a range of this many columns.
    Count(usize),
    /// `get_indexed_slices` of all the rows with one value.
    Indexed,
    /// `batch_mutate` of one of the table's own rows.
    Overwrite,
    /// Reads and overwrites of whole rows, half and half.
    Mixed,
    /// The calls of one test, timed as one.
    Cycle,
    /// A statement over the native protocol.
    Cql(native::Query),
}

/// Which columns of a row to read. Their place in the row is random.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Columns {
    All,
    Slice(usize),
    Reversed(usize),
    Named(usize),
}

impl Workload {
    pub const fn new(
        name: &'static str,
        family: &'static ColumnFamilySpec,
        operation: Operation,
        connections: usize,
    ) -> Self {
        Self { name, family, operation, connections, streams: 1, skewed: false }
    }

    /// How many calls are timed and counted as one.
    pub fn calls_per_round(&self) -> usize {
        if self.operation == Operation::Cycle { cycle::calls(self.family) } else { 1 }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, family, operation, connections, streams, .. } = self;
        let in_flight = connections * streams;
        write!(
            out,
            "{name:<24}{operation:?} on {} ({} columns a row), {in_flight} at a time",
            family.name, family.columns
        )
    }
}

impl Group {
    pub fn select(names: &[String]) -> Result<Vec<&'static Self>> {
        pick(names, GROUPS.iter().copied(), |group| [group.name; 2])
    }

    pub fn is_native(&self) -> bool {
        self.name == native::GROUP.name
    }

    /// The families of the group's keyspace. A cycle's are not among them.
    pub fn families(&self) -> Vec<&'static ColumnFamilySpec> {
        let mut families: Vec<_> = self
            .workloads
            .iter()
            .filter(|workload| workload.operation != Operation::Cycle)
            .map(|workload| workload.family)
            .collect();
        families.sort_by_key(|family| family.name);
        families.dedup_by_key(|family| family.name);
        families
    }
}

pub fn all() -> impl Iterator<Item = (&'static Group, &'static Workload)> + Clone {
    GROUPS.iter().flat_map(|&group| group.workloads.iter().map(move |workload| (group, workload)))
}

pub fn select(names: &[String]) -> Result<Vec<(&'static Group, &'static Workload)>> {
    pick(names, all(), |(group, workload)| [group.name, workload.name])
}

fn pick<T>(
    names: &[String],
    candidates: impl Iterator<Item = T> + Clone,
    names_of: impl Fn(&T) -> [&'static str; 2],
) -> Result<Vec<T>> {
    let mut picked = Vec::new();
    for name in names {
        let before = picked.len();
        picked.extend(candidates.clone().filter(|candidate| name == "all" || names_of(candidate).contains(&&**name)));
        ensure!(picked.len() > before, "unknown name {name:?}: see `ilion stress list`");
    }
    Ok(picked)
}
