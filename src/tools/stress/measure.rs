//! Measures one workload: prepares it, runs it, and checks what it left in the server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::caller::ThriftPlan;
use super::driver::{Replies, Script, Totals, drive};
use super::report::{Measurement, ServerUse};
use super::table::{DataSet, now_micros};
use super::window::{Timing, Window};
use super::workload::{Group, Operation, Workload};
use super::{Run, Target, floor, native, survey};
use crate::client::Client;

/// The floor has nothing to warm up, and a steady rate.
const FLOOR_WARM_UP: Duration = Duration::from_millis(200);
const MAX_FLOOR_DURATION: Duration = Duration::from_secs(3);
pub const DATA_HINT: &str = "the data is not as `ilion stress load` leaves it at this --scale";

pub fn measure(group: &Group, workload: &'static Workload, options: &Run) -> Result<Measurement> {
    let connections = options.connections.map_or(workload.connections, usize::from);
    let (window, floor) = match workload.operation {
        Operation::Cql(query) => native::time(workload, query, connections, options)?,
        _ => time_thrift(group, workload, connections, options)?,
    };
    Ok(summarise(workload, connections, window, floor))
}

/// Gives the timed window, and the floor's rate if that is asked for.
fn time_thrift(
    group: &Group,
    workload: &'static Workload,
    connections: usize,
    options: &Run,
) -> Result<(Window, Option<f64>)> {
    let connect = || match workload.operation {
        // A cycle makes its own keyspace, so it runs on an empty server too.
        Operation::Cycle => Client::connect(&options.target.endpoint),
        _ => options.target.connect(group).context("opening the keyspace that `ilion stress load` creates"),
    };
    let client = &mut connect()?;
    let start_time = now_micros().cast_signed();
    let plan = Arc::new(prepare(client, workload, &options.target)?);
    let total_before =
        (workload.operation == Operation::Add).then(|| survey::counter_total(client, &plan.table)).transpose()?;

    let streams = (0..connections).map(|_| connect().and_then(Client::into_stream));
    let (window, totals) =
        drive(&plan, streams.collect::<Result<_>>()?, Replies::Checked, &options.timing, options.server_pid)?;

    if let Some(before) = total_before {
        check_growth(survey::counter_total(client, &plan.table)? - before, &totals)?;
    }
    for row in totals.iter().filter_map(|connection| connection.last_written) {
        survey::read_back(client, &plan.table, row, start_time).context("reading back a written row")?;
    }
    let floor =
        options.floor.then(|| floor_rate(&plan, workload, connections, &window, &options.timing)).transpose()?;
    Ok((window, floor))
}

fn prepare(client: &mut Client, workload: &'static Workload, target: &Target) -> Result<ThriftPlan> {
    let table = DataSet::new(workload.family, target.scale).replicated(target.replicas);
    if table.family.loaded {
        survey::read_back(client, &table, table.rows - 1, 0).context(DATA_HINT)?;
    }
    let ring = match workload.operation {
        Operation::Page(..) => survey::ring(client, &table).context(DATA_HINT)?,
        _ => Vec::new(),
    };
    Ok(ThriftPlan { workload, table, ring, next_new_row: now_micros().into() })
}

/// An add that timed out may or may not have counted.
fn check_growth(growth: i64, totals: &[Totals]) -> Result<()> {
    let acknowledged: u64 = totals.iter().map(|connection| connection.acknowledged).sum();
    let timeouts: u64 = totals.iter().map(|connection| connection.timeouts).sum();
    ensure!(
        u64::try_from(growth).is_ok_and(|growth| (acknowledged..=acknowledged + timeouts).contains(&growth)),
        "the counters grew by {growth} after {acknowledged} acknowledged adds and {timeouts} timeouts"
    );
    Ok(())
}

pub fn floor_rate<S: Script>(
    plan: &Arc<S>,
    workload: &Workload,
    connections: usize,
    real: &Window,
    timing: &Timing,
) -> Result<f64> {
    let reply_bytes = real.tally.reply_bytes / real.tally.calls().max(1) / workload.calls_per_round() as u64;
    let streams = floor::connect::<S>(connections, reply_bytes as usize)?;
    let timing =
        Timing { warm_up: FLOOR_WARM_UP, duration: timing.duration.min(MAX_FLOOR_DURATION), interval: None, ..*timing };
    Ok(drive(plan, streams, Replies::Ignored, &timing, None)?.0.rate())
}

fn summarise(workload: &Workload, connections: usize, window: Window, floor_rate: Option<f64>) -> Measurement {
    let tally = &window.tally;
    let millis_at = |quantile| tally.latency_nanos.value_at_quantile(quantile) as f64 / 1e6;
    let micros_per_call = |cpu: Duration| cpu.as_secs_f64() * 1e6 / (tally.calls() + tally.timeouts) as f64;
    Measurement {
        workload: workload.name.to_owned(),
        connections,
        seconds: window.elapsed.as_secs_f64(),
        rate: window.rate(),
        timeouts: tally.timeouts,
        p50_ms: millis_at(0.5),
        p99_ms: millis_at(0.99),
        p999_ms: millis_at(0.999),
        max_ms: millis_at(1.0),
        client_cpu_us: micros_per_call(window.client_cpu),
        server: window.server.as_ref().map(|(cpu, watch)| ServerUse {
            cpu_us: micros_per_call(*cpu),
            peak_resident_bytes: watch.peak_resident_bytes,
            peak_anonymous_bytes: watch.peak_anonymous_bytes,
        }),
        floor_rate,
        intervals: window.intervals,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_must_grow_by_the_acknowledged_adds_and_at_most_the_timeouts() {
        let totals =
            [(6, 0), (4, 2)].map(|(acknowledged, timeouts)| Totals { acknowledged, timeouts, last_written: None });
        let accepted: Vec<_> = (-20..20).filter(|&growth| check_growth(growth, &totals).is_ok()).collect();
        assert_eq!(accepted, [10, 11, 12]);
    }
}
