//! `set`, `del`, `incr`, `decr` and `truncate`.

use std::time::Instant;

use anyhow::{Context, Result};

use super::family::{bytes, function_type};
use super::output::say;
use super::shell::Shell;
use super::statement::{Path, Term};
use crate::client::arguments::{Column, CounterColumn};
use crate::client::calls;

impl Shell {
    pub fn set(&mut self, path: &Path, value: &Term, ttl: Option<i32>) -> Result<()> {
        let (start, timestamp) = (Instant::now(), self.clock.next_micros());
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, &path.family)?;
        let target = family.target(path)?;
        let name = family.column(&target)?;
        let column = Column { name: &name, value: &bytes(value, family.validator(&name))?, timestamp, ttl };
        server.send(calls::insert(&target.key, target.get_parent(), column, self.level))?;
        // As in the stock shell, the column has the function's type from now on.
        if let Term::Call { function, .. } = value {
            family.assume_validator(name, function_type(function)?.clone());
        }
        say!(self.out, "Value inserted.");
        Ok(self.out.elapsed(start)?)
    }

    pub fn delete(&mut self, path: &Path) -> Result<()> {
        let (start, timestamp) = (Instant::now(), self.clock.next_micros());
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, &path.family)?;
        let target = family.target(path)?;
        if family.is_counter {
            server.send(calls::remove_counter(&target.key, target.get_path(), self.level))?;
        } else {
            server.send(calls::remove(&target.key, target.get_path(), timestamp, self.level))?;
        }
        say!(self.out, "{} removed.", if path.names.is_empty() { "row" } else { "cell" });
        Ok(self.out.elapsed(start)?)
    }

    pub fn add(&mut self, path: &Path, amount: Option<i64>, verb: &str) -> Result<()> {
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, &path.family)?;
        let target = family.target(path)?;
        let name = family.column(&target)?;
        let counter = CounterColumn { name: &name, value: amount.context("The amount does not fit a counter.")? };
        server.send(calls::add(&target.key, target.get_parent(), counter, self.level))?;
        say!(self.out, "Value {verb}.");
        Ok(())
    }

    pub fn truncate(&mut self, name: &str) -> Result<()> {
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, name)?;
        server.send(calls::truncate(&family.name))?;
        say!(self.out, "{name} truncated.");
        Ok(())
    }
}
