//! Sends the statements that a gateway needs for a workload straight to its cluster. Their rates are what the
//! gateway's are compared with.

mod plan;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::Consistency;

use super::window::{Round, Tally, Timing, Window};
use super::workload;
use plan::DirectPlan;

const WORKLOADS: [&str; 7] =
    ["row-read", "multiget", "range-page", "wide-slice", "row-write", "super-write", "batch-write"];

#[derive(Debug, clap::Args)]
pub struct DirectOptions {
    #[arg(value_parser = WORKLOADS)]
    workload: String,
    /// A node of the cluster. The standard data, and the workload's group, must have been loaded through a gateway
    #[arg(long, value_name = "HOST:PORT")]
    cluster: String,
    /// As the data was loaded. Above 1, statements ask for QUORUM
    #[arg(long, default_value_t = 1)]
    replicas: u8,
    /// How many calls are under way at a time [default: the workload's connections]
    #[arg(long)]
    callers: Option<NonZeroUsize>,
    /// Give each caller its own connections, as Thrift clients have. Otherwise all share one to each node
    #[arg(long)]
    unshared: bool,
    /// Put many rows in each request, with IN or one batch. Otherwise a call of multiget or batch-write sends
    /// a request for each row, concurrently
    #[arg(long)]
    combined: bool,
    #[command(flatten)]
    timing: Timing,
}

pub fn run(options: &DirectOptions) -> Result<()> {
    let DirectOptions { workload, cluster, replicas, callers, unshared, combined, timing } = options;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(timing.threads.get()).enable_all().build()?;
    let (tally, stopping) = (Arc::new(Mutex::new(Tally::new(Instant::now()))), Arc::new(AtomicBool::new(false)));
    let (_, definition) =
        workload::all().find(|(_, known)| known.name == workload).context("there is no such workload")?;
    let callers = callers.map_or(definition.connections, usize::from);
    let connect = |_| Ok(Arc::new(runtime.block_on(SessionBuilder::new().known_node(cluster).build())?));
    let sessions = (0..if *unshared { callers } else { 1 }).map(connect).collect::<Result<Vec<_>>>()?;
    let level = if *replicas > 1 { Consistency::Quorum } else { Consistency::One };
    let plan = Arc::new(runtime.block_on(DirectPlan::new(&sessions[0], definition, level, *combined))?);
    let call_in_turn = |session: Arc<Session>| {
        let (plan, tally, stopping) = (plan.clone(), tally.clone(), stopping.clone());
        runtime.spawn(async move {
            while !stopping.load(Relaxed) {
                let sent = Instant::now();
                let outcome = plan.send_call(&session).await;
                outcome.inspect_err(|_| stopping.store(true, Relaxed))?;
                tally.lock().record(&Round { latency: sent.elapsed(), ..Round::default() }, Instant::now())?;
            }
            anyhow::Ok(())
        })
    };
    let callers: Vec<_> = sessions.iter().cycle().take(callers).cloned().map(call_in_turn).collect();
    let window = Window::observe(&tally, &stopping, timing, None);
    stopping.store(true, Relaxed);
    callers.into_iter().try_for_each(|caller| runtime.block_on(caller)?)?;
    let window = window?;
    let cpu = window.client_cpu.as_secs_f64() * 1e6 / window.tally.calls() as f64;
    let (way, rate) = (if *unshared { "unshared" } else { "shared" }, window.rate());
    println!("{workload}, direct on {way} connections: {rate:.0} calls/s, {cpu:.1} µs of this client's CPU each");
    Ok(())
}
