//! A database that tests drive with CQL 3, in this process.

use std::sync::Arc;

use futures::executor::block_on;
use ilion::cql::{Caller, CqlStatement, Dialect, Outcome, QueryOptions, Release};
use ilion::db::{Result, Session};
use ilion::store::Store;
use ilion::store::lsm::fs::{Directory, Memory};

use crate::test_database::{KEYSPACE, Setup, count_live_cells};

pub fn create_memory_directory() -> Directory {
    Directory::new(Arc::new(Memory::default()), "/data")
}

#[derive(Clone)]
pub struct CqlDatabase(pub Session);

impl CqlDatabase {
    pub fn open(setup: &Setup, directory: &Directory) -> Self {
        Self(setup.open(directory).unwrap().session)
    }

    /// Returns the values of the result, row by row.
    pub async fn execute_async(&self, text: &str) -> Result<Vec<Vec<u8>>> {
        let (session, reserve_reply_bytes) = (&mut self.0.clone(), &mut |_| Ok(()));
        let caller = &mut Caller {
            session,
            address: ([127, 0, 0, 1], 0).into(),
            release: Release::V2_2,
            is_limited_to_1_2: false,
            reserve_reply_bytes,
        };
        let answer = CqlStatement::new(caller, Dialect::Three, text)?.execute(caller, &QueryOptions::default()).await?;
        self.0.db().store().sync_commit_log()?;
        Ok(match answer.outcome {
            Outcome::Rows(rows) => rows.values().map(|value| value.unwrap_or_default().to_vec()).collect(),
            _ => Vec::new(),
        })
    }

    #[track_caller]
    pub fn execute(&self, text: &str) -> Vec<Vec<u8>> {
        block_on(self.execute_async(text)).unwrap()
    }

    /// The first value of the result, which must be a bigint.
    #[track_caller]
    pub fn query_i64(&self, text: &str) -> i64 {
        i64::from_be_bytes(self.execute(text)[0][..].try_into().unwrap())
    }

    /// Counts the live entries of the table's first index, whether or not they match a record.
    pub fn count_index_entries(&self, table: &str) -> usize {
        let catalog = self.0.catalog().unwrap();
        count_live_cells(self.0.db(), catalog.keyspaces[KEYSPACE].families[table].get_tables().nth(1).unwrap(), 0)
            .unwrap()
    }
}
