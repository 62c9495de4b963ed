//! The states that a database may be in, given which of its operations were acknowledged.

use ilion::db::{DbError, Result};

use crate::model::{Contents, Model};
use crate::operations::{Operation, TestFamily};

pub struct Outcomes {
    /// Where everything that was begun has happened.
    latest: Vec<Model>,
    /// Where the operations in doubt stopped short.
    earlier: Vec<Model>,
}

impl Outcomes {
    pub fn new() -> Self {
        Self { latest: vec![Model::new()], earlier: Vec::new() }
    }

    pub fn exists(&self, family: TestFamily) -> bool {
        self.all().all(|model| model.exists(family))
    }

    fn all(&self) -> impl Iterator<Item = &Model> {
        self.latest.iter().chain(&self.earlier)
    }

    /// It may have happened, whole, if all before it have.
    pub fn begin(&mut self, operation: &Operation, now: i64) {
        self.earlier.extend(self.latest.iter().cloned());
        self.latest.iter_mut().for_each(|model| model.apply(operation, now));
    }

    /// Notes the answer to all that was begun, and returns whether it was an acknowledgement.
    pub fn conclude(&mut self, answer: Result<()>) -> bool {
        self.record_result(answer).is_ok()
    }

    /// As [`Self::conclude`], but returns `result`.
    pub fn record_result(&mut self, result: Result<()>) -> Result<()> {
        match &result {
            Ok(()) => self.earlier.clear(),
            Err(DbError::Store(_)) => {}
            Err(other) => panic!("a fault of the disk was reported as {other:?}"),
        }
        result
    }

    /// What was in doubt stays so, whatever follows.
    pub fn record_unknown_outcome(&mut self) {
        self.latest.append(&mut self.earlier);
    }

    pub fn allow(&self, contents: &Contents, now: i64) -> bool {
        self.all().any(|model| model.contents(now) == *contents)
    }

    /// Keeps the states that look like what a recovery found, and returns whether there are any.
    /// Several can, if they differ only in tombstones.
    pub fn resolve_to(&mut self, contents: &Contents, now: i64) -> bool {
        self.record_unknown_outcome();
        self.latest.retain(|model| model.contents(now) == *contents);
        self.latest.dedup();
        !self.latest.is_empty()
    }
}
