//! The shape of a column family of the data set, and its schema.

use crate::protocol::thrift::generated::{CfDef, ColumnDef, IndexType, KsDef};
use crate::protocol::thrift::table_options::create_cf_def;

/// A moment in 2022, in the 100 ns ticks since 1582 that a TimeUUID counts.
const FIRST_UUID_TICK: u64 = 0x1ec_9414_c232_ab00;

#[derive(Debug, Clone, Copy)]
pub struct ColumnFamilySpec {
    pub name: &'static str,
    /// At scale 1.
    pub rows: u64,
    pub columns: usize,
    /// The one super column that holds each row's columns, in a super family.
    pub super_column: Option<&'static [u8]>,
    pub names: Names,
    pub values: Values,
    /// Whether `load` writes the rows. If not, a workload does.
    pub loaded: bool,
    /// Whether a workload writes the rows again, with the same values and later timestamps.
    pub rewritten: bool,
    /// The rows are dealt out over this many families of the same shape.
    pub copies: usize,
    /// This many columns at the start of each row are tombstones.
    pub deleted: usize,
    pub ttl_seconds: Option<i32>,
}

#[derive(Debug, Clone, Copy)]
pub enum Names {
    /// `C0`, `C1` and so on.
    Text,
    /// `MapID_n` and `Score_n`, counting from 1.
    Scores,
    Long,
    /// A text and a number.
    Composite,
    TimeUuid,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Values {
    /// 34 bytes of random hex.
    Hex,
    /// The same 34 bytes throughout a row.
    RepeatedHex,
    /// In decimal: `n` for `MapID_n`, and a random number below 1,000 for `Score_n`.
    Scores,
    Counter,
    /// Random hex. The first column is indexed, and runs of rows share its value.
    Indexed {
        rows_per_value: u64,
    },
    /// 1 MiB of random letters and digits.
    Mebibyte,
}

impl ColumnFamilySpec {
    /// A loaded standard family, with text names and random hex values.
    pub const fn new(name: &'static str, rows: u64, columns: usize) -> Self {
        Self {
            name,
            rows,
            columns,
            super_column: None,
            names: Names::Text,
            values: Values::Hex,
            loaded: true,
            rewritten: false,
            copies: 1,
            deleted: 0,
            ttl_seconds: None,
        }
    }

    /// An empty family of the same shape, for a workload to write to.
    pub const fn empty_copy(self, name: &'static str) -> Self {
        Self { name, loaded: false, ..self }
    }

    /// The name of each copy.
    pub fn copy_names(&self) -> Vec<String> {
        if self.copies == 1 {
            vec![self.name.to_owned()]
        } else {
            (0..self.copies).map(|copy| format!("{}{copy}", self.name)).collect()
        }
    }

    fn definition(&self, keyspace: &str, name: String) -> CfDef {
        let is_super = self.super_column.is_some();
        let comparator = self.names.comparator();
        let validator = if self.values == Values::Counter { "CounterColumnType" } else { "UTF8Type" };
        let index = matches!(self.values, Values::Indexed { .. }).then(|| {
            vec![ColumnDef::new(
                self.names.name(0),
                validator.to_owned(),
                IndexType::KEYS,
                format!("{name}_index"),
                None,
            )]
        });
        CfDef {
            column_type: Some(if is_super { "Super" } else { "Standard" }.to_owned()),
            comparator_type: Some(if is_super { "UTF8Type" } else { comparator }.to_owned()),
            subcomparator_type: is_super.then(|| comparator.to_owned()),
            key_validation_class: Some("UTF8Type".to_owned()),
            default_validation_class: Some(validator.to_owned()),
            column_metadata: index,
            // The rest are left to the server's defaults.
            ..create_cf_def(keyspace, &name)
        }
    }
}

impl Names {
    fn comparator(self) -> &'static str {
        match self {
            Self::Text | Self::Scores => "UTF8Type",
            Self::Long => "LongType",
            Self::Composite => "CompositeType(UTF8Type,LongType)",
            Self::TimeUuid => "TimeUUIDType",
        }
    }

    /// A row's names, in the comparator's order.
    pub fn sorted(self, count: usize) -> Vec<Vec<u8>> {
        let mut names: Vec<_> = (0..count as u64).map(|number| self.name(number)).collect();
        if matches!(self, Self::Text | Self::Scores) {
            names.sort();
        }
        names
    }

    fn name(self, number: u64) -> Vec<u8> {
        match self {
            Self::Text => format!("C{number}").into(),
            Self::Scores => format!("{}_{}", ["MapID", "Score"][number as usize % 2], number / 2 + 1).into(),
            Self::Long => number.to_be_bytes().into(),
            Self::Composite => [format!("section{:05}", number / 50).as_bytes(), &(number % 50).to_be_bytes()]
                .iter()
                .flat_map(|part| [&(part.len() as u16).to_be_bytes()[..], part, &[0]].concat())
                .collect(),
            // A second apart, so that the low word wraps and the order by time is not the order by bytes.
            Self::TimeUuid => {
                uuid::Builder::from_gregorian_timestamp(FIRST_UUID_TICK + number * 10_000_019, 0, b"stress")
                    .into_uuid()
                    .into()
            }
        }
    }
}

pub fn keyspace_definition(keyspace: &str, families: &[&ColumnFamilySpec], replicas: u8) -> KsDef {
    KsDef {
        name: keyspace.to_owned(),
        strategy_class: "org.apache.cassandra.locator.SimpleStrategy".to_owned(),
        strategy_options: Some([("replication_factor".to_owned(), replicas.to_string())].into()),
        replication_factor: None,
        cf_defs: families
            .iter()
            .flat_map(|family| family.copy_names().into_iter().map(|name| family.definition(keyspace, name)))
            .collect(),
        durable_writes: Some(true),
    }
}
