//! The steps of an import that brings its own schema: check, create, copy and verify.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::checkpoint::{self, ImportCheckpoint};
use super::chunk::full_name;
use super::compare::{reject_foreign_cells, verify};
use super::import_source::{ImportSource, Part, Position, stream};
use super::progress::ProgressReporter;
use super::schema::Schema;
use super::target::Target;
use super::users::write_users;
use crate::client::calls;
use crate::db::auth::Roles;
use crate::logging::Printable;
use crate::model::clock::{Clock, SystemClock};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Job {
    pub import_source: Box<dyn ImportSource>,
    /// Tells this import source's checkpoints from those of another.
    pub source: String,
    pub schema: Schema,
    pub users: Roles,
    pub target: Target,
    pub merge: bool,
}

impl Job {
    pub fn run(mut self) -> anyhow::Result<()> {
        let mut checkpoints = self.prepare_target()?;
        let start_time =
            checkpoints.values().map(|checkpoint| checkpoint.start_time).fold(SystemClock.second(), i64::min);
        let mut parts = Part::whole(&self.schema.families);
        for part in &mut parts {
            part.from = checkpoints.remove(&full_name(&part.family)).map(|checkpoint| checkpoint.resume_position);
            if part.from.is_some() {
                eprintln!("{}: resuming", Printable(full_name(&part.family)));
            }
        }
        let copied = self.copy(&parts, start_time)?;

        let verdict =
            verify(&mut *self.import_source, &mut self.target, &self.schema.families, start_time, self.merge)?;
        // After a difference too, so that the next attempt reads everything again.
        self.schema.families.iter().try_for_each(|family| checkpoint::write(&mut self.target, family, None))?;
        verdict.into_result()?;
        // Last, because it can change the password with which this import logs in.
        write_users(&mut self.target.server, self.users)?;
        println!("Imported {copied}. The target is verified.");
        Ok(())
    }

    pub fn verify_only(mut self) -> anyhow::Result<()> {
        self.schema.find_on(&mut self.target, self.merge)?;
        verify(&mut *self.import_source, &mut self.target, &self.schema.families, SystemClock.second(), self.merge)?
            .into_result()?;
        println!("The target is verified.");
        Ok(())
    }

    /// Changes nothing until all checks have passed. Returns this import source's checkpoints, by family.
    fn prepare_target(&mut self) -> anyhow::Result<BTreeMap<String, ImportCheckpoint>> {
        self.check_keyspaces()?;
        let existing = self.schema.find_on(&mut self.target, self.merge)?;
        let checkpoints: BTreeMap<_, _> = (existing.iter())
            .filter_map(|(name, family)| Some((name.clone(), checkpoint::read(family)?)))
            .filter(|(_, checkpoint)| checkpoint.source == self.source)
            .collect();
        if !self.merge {
            let is_unexplained = |name: String| existing.contains_key(&name) && !checkpoints.contains_key(&name);
            let families = self.schema.families.iter().filter(|family| is_unexplained(full_name(family)));
            reject_foreign_cells(&mut *self.import_source, &mut self.target, &families.cloned().collect::<Vec<_>>())?;
        }
        self.schema.create_on(&mut self.target)?;
        Ok(checkpoints)
    }

    /// An edited export can have a family without its keyspace.
    fn check_keyspaces(&mut self) -> anyhow::Result<()> {
        let existing = self.target.server.send(None, calls::describe_keyspaces())?;
        let names = || {
            existing
                .iter()
                .map(|keyspace| &keyspace.name)
                .chain(self.schema.keyspaces.iter().map(|keyspace| &keyspace.name))
        };
        for family in &self.schema.families {
            let is_defined = names().any(|name| *name == family.keyspace);
            ensure!(is_defined, "neither the source nor the target has the keyspace of {}", full_name(family));
        }
        Ok(())
    }

    /// Returns how much it copied, in words.
    fn copy(&mut self, parts: &[Part], start_time: i64) -> anyhow::Result<String> {
        let mut progress = ProgressReporter::new("copied");
        let mut marked: Option<Instant> = None;
        stream(&mut *self.import_source, parts, &mut progress, |chunk| {
            self.target.write(chunk)?;
            let should_save = chunk.is_last || marked.is_none_or(|marked| marked.elapsed() >= CHECKPOINT_INTERVAL);
            if should_save
                && let Some(row) = chunk.rows.last()
                && let Some(cell) = row.cells.last()
            {
                let resume_position = Position { key: row.key.to_vec(), name: cell.outer_name().to_vec() };
                let checkpoint = ImportCheckpoint { source: self.source.clone(), start_time, resume_position };
                checkpoint::write(&mut self.target, &chunk.family, Some(&checkpoint))?;
                marked = (!chunk.is_last).then(Instant::now);
            }
            Ok(())
        })?;
        Ok(progress.into_total())
    }
}
