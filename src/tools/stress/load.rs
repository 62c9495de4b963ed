//! Creates a group's keyspace and writes its data.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::family::{ColumnFamilySpec, Values};
use super::table::{DataSet, timestamp};
use super::workload::Group;
use super::{Target, family, request};
use crate::client::{CallError, Client};

const CONNECTIONS: usize = 4;
const BATCH_COLUMNS: usize = 2000;
const ATTEMPTS: usize = 20;

pub fn load(group: &Group, target: &Target) -> Result<()> {
    let families = group.families();
    let mut client = Client::connect(&target.endpoint)?;
    client.drop_keyspace_if_present(group.keyspace)?;
    client.add_keyspace(&family::keyspace_definition(group.keyspace, &families, target.replicas))?;
    for family in families.into_iter().filter(|family| family.loaded) {
        let table = &DataSet::new(family, target.scale).replicated(target.replicas);
        fill(table, batches(table), || target.connect(group), |client, batch| write(client, table, batch))?;
    }
    Ok(())
}

/// Deals a table's batches out to a few connections.
pub fn fill<C, B>(
    table: &DataSet,
    batches: impl Iterator<Item = B> + Clone + Send,
    connect: impl Fn() -> Result<C> + Sync,
    write: impl Fn(&mut C, B) -> Result<()> + Sync,
) -> Result<()> {
    let (started, connect, write) = (Instant::now(), &connect, &write);
    thread::scope(|scope| {
        let writers: [_; CONNECTIONS] = std::array::from_fn(|index| {
            let mut portion = batches.clone().skip(index).step_by(CONNECTIONS);
            scope.spawn(move || {
                let mut client = connect()?;
                portion.try_for_each(|batch| write(&mut client, batch))
            })
        });
        writers.into_iter().try_for_each(|writer| writer.join().expect("a loading thread panicked"))
    })?;
    let ColumnFamilySpec { name, columns, .. } = table.family;
    println!("{name}: {} rows of {columns} columns in {:.1?}", table.rows, started.elapsed());
    Ok(())
}

/// Rows and columns: several narrow rows, or a part of a wide one.
type LoadBatch = (Range<u64>, Range<usize>);

fn batches(table: &DataSet) -> impl Iterator<Item = LoadBatch> + Clone {
    let columns = table.family.columns;
    let batch_rows = if table.family.values == Values::Mebibyte { 1 } else { (BATCH_COLUMNS / columns).max(1) };
    (0..table.rows).step_by(batch_rows).flat_map(move |row| {
        let rows = row..table.rows.min(row + batch_rows as u64);
        (0..columns).step_by(BATCH_COLUMNS).map(move |first| (rows.clone(), first..columns.min(first + BATCH_COLUMNS)))
    })
}

fn write(client: &mut Client, table: &DataSet, (rows, columns): LoadBatch) -> Result<()> {
    retry(table, || client.send(request::batch_mutate(table, rows.clone(), columns.clone(), timestamp)))
}

/// Makes a write again for as long as it times out, within reason.
pub fn retry(table: &DataSet, mut write: impl FnMut() -> Result<(), CallError>) -> Result<()> {
    for _ in 0..ATTEMPTS {
        match write() {
            Err(CallError::TimedOut) => thread::sleep(Duration::from_secs(1)),
            other => return Ok(other?),
        }
    }
    bail!("a write to {} timed out {ATTEMPTS} times", table.family.name)
}
