//! Shorthands for tests that use only the `Standard` family, with `u32` row keys.

use std::ops::Range;
use std::sync::Arc;

use ilion::store::lsm::{ColumnFamilyStore, ColumnFamilyStoreSize};

use crate::operations::{Action, Mutation, Operation, Query, TestFamily};
use crate::test_database::TestDatabase;

/// Returns a write of `columns`, each with `value_size` incompressible bytes.
pub fn put_columns(columns: Range<i64>, value_size: usize, ttl: Option<i32>) -> Action {
    let mut rng = fastrand::Rng::with_seed(columns.start.cast_unsigned());
    let mut generate_value = || {
        let mut value = vec![0; value_size];
        rng.fill(&mut value);
        value
    };
    Action::Put { cells: columns.map(|column| (column, generate_value())).collect(), ttl }
}

/// Returns an unbounded forward slice of `row`.
pub fn query_row(row: u32) -> Query {
    let (key, count) = (row.to_be_bytes().into(), 100_000);
    Query {
        family: TestFamily::Standard,
        key,
        super_column: None,
        names: None,
        low: None,
        high: None,
        reversed: false,
        count,
    }
}

pub fn mutate_row(row: u32, timestamp: i64, action: Action) -> Operation {
    let key = row.to_be_bytes().into();
    Operation::Batch(vec![Mutation { family: TestFamily::Standard, key, super_column: None, timestamp, action }])
}

impl TestDatabase {
    pub fn write_row(&self, row: u32, timestamp: i64, action: Action) {
        self.apply(&mutate_row(row, timestamp, action)).unwrap();
    }

    /// Returns the live values of `row`.
    pub fn read_values(&self, row: u32) -> Vec<Vec<u8>> {
        self.answer(&query_row(row)).unwrap().into_iter().map(|cell| cell.value).collect()
    }

    pub fn apply_all(&self, operations: impl IntoIterator<Item = Operation>) {
        operations.into_iter().for_each(|operation| self.apply(&operation).unwrap());
    }

    pub fn get_cf_store(&self) -> Arc<ColumnFamilyStore> {
        self.get_cf_stores(TestFamily::Standard).unwrap().remove(0)
    }

    pub fn get_cf_store_size(&self) -> ColumnFamilyStoreSize {
        self.get_cf_store().size()
    }
}
