//! The server's status as a page for Prometheus.

use std::fmt::{Error, Result};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::Registry;

use crate::db::activity::{BOUNDS, CallStats, Distribution};
use crate::db::status::{ColumnFamilyStatus, Status};

/// This many of nodetool's buckets make one here, which is then about 2.5 times the last.
const BUCKETS_JOINED: usize = 5;

pub fn page(status: Status, connections: usize) -> std::result::Result<String, Error> {
    let (mut registry, mut page) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape { status, connections }));
    text::encode(&mut page, &registry).map(|()| page)
}

#[derive(Debug)]
struct Scrape {
    status: Status,
    connections: usize,
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> Result {
        self.server(&mut out)?;
        self.calls(&mut out)?;
        self.families(&mut out)
    }
}

impl Scrape {
    fn server(&self, out: &mut DescriptorEncoder<'_>) -> Result {
        let Self { status, connections } = self;
        out.encode_descriptor("ilion_build", "The release.", None, MetricType::Info)?
            .encode_info(&[("version", env!("CARGO_PKG_VERSION"))])?;
        for (name, help, value) in [
            ("ilion_writable", "Whether writes are taken.", u64::from(status.store.takes_writes)),
            ("ilion_connections", "Open connections of clients.", *connections as u64),
            ("ilion_memtable_bytes", "Memory taken by writes since the last flush.", status.store.memtable_bytes),
            ("process_resident_memory_bytes", "Resident memory.", status.resident_bytes),
            ("process_start_time_seconds", "When the server started.", status.start_second as u64),
        ] {
            ConstGauge::new(value).encode(out.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
        }
        let flushes = out.encode_descriptor("ilion_flushes", "Flushes of all memtables.", None, MetricType::Counter)?;
        ConstCounter::new(status.store.flushes).encode(flushes)
    }

    fn calls(&self, out: &mut DescriptorEncoder<'_>) -> Result {
        let calls: Vec<_> = self
            .status
            .calls
            .iter()
            .map(|call| ([("protocol", &*call.protocol), ("call", &*call.name)], call))
            .collect();
        let mut page = Labelled::<CallStats> { out, subjects: &calls };
        page.add("ilion_calls_active", "Calls being answered.", |call| ConstGauge::new(call.active))?;
        page.add("ilion_calls_refused", "Calls that were invalid or not allowed.", |call| {
            ConstCounter::new(call.rejected)
        })?;
        page.add("ilion_calls_failed", "Calls that the server could not do.", |call| ConstCounter::new(call.failed))?;

        let help = "Time from a whole request to a reply that may be sent.";
        let mut durations = out.encode_descriptor("ilion_call_duration_seconds", help, None, MetricType::Histogram)?;
        calls.iter().try_for_each(|(labels, CallStats { micros, .. })| {
            let mut series = durations.encode_family(labels)?;
            series.encode_histogram::<NoLabelSet>(seconds(micros.sum), micros.count(), &buckets(micros), None)
        })
    }

    fn families(&self, out: &mut DescriptorEncoder<'_>) -> Result {
        let labelled = |(keyspace, name, family)| ([("keyspace", keyspace), ("family", name)], family);
        let families: Vec<_> = self.status.families().map(labelled).collect();
        let mut page = Labelled::<ColumnFamilyStatus> { out, subjects: &families };
        let count = |micros: &Distribution| ConstCounter::new(micros.count());
        let time = |micros: &Distribution| ConstCounter::new(seconds(micros.sum));
        page.add("ilion_family_reads", "Rows read by key.", |family| count(&family.activity.reads))?;
        page.add("ilion_family_read_seconds", "Time of those reads.", |family| time(&family.activity.reads))?;
        page.add("ilion_family_scans", "Reads of a range or by an index.", |family| count(&family.activity.scans))?;
        page.add("ilion_family_scan_seconds", "Time of those reads.", |family| time(&family.activity.scans))?;
        page.add("ilion_family_writes", "Rows written.", |family| count(&family.activity.writes))?;
        page.add("ilion_family_write_seconds", "Time of those writes.", |family| time(&family.activity.writes))?;
        page.add("ilion_family_rows", "An upper estimate of the rows.", |family| ConstGauge::new(family.data.rows))?;
        page.add("ilion_family_tables", "Table files, with those of indexes.", |family| {
            ConstGauge::new(family.total(|table_stats| table_stats.sstables))
        })?;
        page.add("ilion_family_table_bytes", "Size of those files.", |family| {
            ConstGauge::new(family.total(|table_stats| table_stats.sstable_bytes))
        })?;
        page.add("ilion_family_compactions", "Finished compactions.", |family| {
            ConstCounter::new(family.total(|table_stats| table_stats.compactions))
        })?;
        page.add("ilion_family_compactions_pending", "Compactions that run or are due.", |family| {
            ConstGauge::new(family.total(|table_stats| table_stats.pending_compactions()))
        })
    }
}

/// Writes metrics that have a series for each subject.
struct Labelled<'a, 'e, T> {
    out: &'a mut DescriptorEncoder<'e>,
    subjects: &'a [(Labels<'a>, &'a T)],
}

type Labels<'a> = [(&'static str, &'a str); 2];

impl<T> Labelled<'_, '_, T> {
    fn add<M: EncodeMetric + TypedMetric>(&mut self, name: &str, help: &str, value: impl Fn(&T) -> M) -> Result {
        let mut metric = self.out.encode_descriptor(name, help, None, M::TYPE)?;
        self.subjects.iter().try_for_each(|(labels, subject)| value(subject).encode(metric.encode_family(labels)?))
    }
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

/// Each upper bound, with the count above the bound before it.
fn buckets(micros: &Distribution) -> Vec<(f64, u64)> {
    let joined = (0..=BOUNDS.len()).step_by(BUCKETS_JOINED).map(|first| {
        let bound = BOUNDS.get(first + BUCKETS_JOINED - 1).map_or(f64::INFINITY, |&bound| seconds(bound.into()));
        (bound, (first..first + BUCKETS_JOINED).map(|index| micros.bucket(index)).sum())
    });
    joined.collect()
}
