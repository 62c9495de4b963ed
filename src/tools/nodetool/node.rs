//! Reports on the node as a whole.

use std::fmt::Display;

use super::OutputLines;
use crate::db::activity::Stage;
use crate::db::status::Status;

const NO_CACHE: &str =
    "size 0 (bytes), capacity 0 (bytes), 0 hits, 0 requests, NaN recent hit rate, 0 save period in seconds";

/// Scripts look for these, though ilion has no such work.
const IDLE_POOLS: [&str; 11] = [
    "RequestResponseStage",
    "ReadRepairStage",
    "ReplicateOnWriteStage",
    "commitlog_archiver",
    "AntiEntropyStage",
    "PendingRangeCalculator",
    "MemtablePostFlusher",
    "HintedHandoff",
    "MemoryMeter",
    "GossipStage",
    "InternalResponseStage",
];
/// ilion drops none: at a limit it answers with an error.
const MESSAGE_TYPES: [&str; 8] =
    ["READ", "RANGE_SLICE", "_TRACE", "MUTATION", "COUNTER_MUTATION", "BINARY", "REQUEST_RESPONSE", "READ_REPAIR"];

pub fn info(status: &Status) -> OutputLines {
    let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let memory = format!("{:.2} / {:.2}", mebibytes(status.resident_bytes), mebibytes(status.machine_memory_bytes));
    let fields: [(&str, &dyn Display); _] = [
        ("Token", &status.token),
        ("ID", &status.host_id),
        ("Gossip active", &false),
        ("Thrift active", &status.serves_thrift),
        ("Native Transport active", &status.serves_native_protocol),
        ("Load", &size(status.load_bytes())),
        ("Generation No", &status.start_second),
        ("Uptime (seconds)", &status.uptime_seconds),
        ("Heap Memory (MB)", &memory),
        ("Data Center", &status.datacenter),
        ("Rack", &status.rack),
        ("Exceptions", &status.calls.iter().map(|call| call.failed).sum::<u64>()),
        ("Key Cache", &NO_CACHE),
        ("Row Cache", &NO_CACHE),
    ];
    fields.map(|(label, value)| format!("{label:17}: {value}")).into()
}

pub fn service(is_running: bool) -> OutputLines {
    vec![if is_running { "running" } else { "not running" }.into()]
}

pub fn pools(status: &Status) -> OutputLines {
    let pool = |name: &str, active: u64, done: u64| format!("{name:25}{active:10}{:10}{done:15}{:10}{:18}", 0, 0, 0);
    let mut lines =
        vec!["Pool Name                    Active   Pending      Completed   Blocked  All time blocked".to_owned()];
    for stage in [Stage::Mutation, Stage::Read, Stage::Migration, Stage::Misc] {
        let calls = || status.calls.iter().filter(|call| call.stage == stage);
        let (active, done) = (calls().map(|call| call.active).sum(), calls().map(|call| call.micros.count()).sum());
        lines.push(pool(&format!("{stage:?}Stage"), active, done));
    }
    lines.push(pool("FlushWriter", status.store.is_flushing.into(), status.store.flushes));
    lines.extend(IDLE_POOLS.map(|name| pool(name, 0, 0)));
    lines.extend([String::new(), "Message type           Dropped".into()]);
    lines.extend(MESSAGE_TYPES.map(|name| format!("{name:20}{:10}", 0)));
    lines
}

pub fn streams(status: &Status) -> OutputLines {
    let lines = [
        if status.store.is_drained { "Mode: DRAINED" } else { "Mode: NORMAL" },
        "Not sending any streams.",
        "Not receiving any streams.",
        "Read Repair Statistics:",
        "Attempted: 0",
        "Mismatch (Blocking): 0",
        "Mismatch (Background): 0",
        "Pool Name                    Active   Pending      Completed",
        "Commands                        n/a         0              0",
        "Responses                       n/a         0              0",
    ];
    lines.map(String::from).into()
}

/// In units of 1,024, with up to two decimals.
pub fn size(bytes: u64) -> String {
    let power = (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(4);
    let number = format!("{:.2}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", number.trim_end_matches('0').trim_end_matches('.'), ["bytes", "KB", "MB", "GB", "TB"][power])
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_have_no_trailing_zeros() {
        let sizes = [0, 1000, 1536, 62097, 100 << 20, 1 << 50].map(super::size);
        assert_eq!(sizes, ["0 bytes", "1000 bytes", "1.5 KB", "60.64 KB", "100 MB", "1024 TB"]);
    }
}
