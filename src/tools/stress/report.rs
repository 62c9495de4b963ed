//! Results: printed, saved and compared.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Report {
    /// The stem of the file that it was read from.
    #[serde(skip)]
    pub name: String,
    pub scale: f64,
    pub results: Vec<Measurement>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Measurement {
    pub workload: String,
    pub connections: usize,
    pub seconds: f64,
    /// Successful calls a second.
    pub rate: f64,
    /// Calls that failed with `TimedOutException`. They count in neither the rate nor the latencies.
    pub timeouts: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
    /// For each call.
    pub client_cpu_us: f64,
    pub server: Option<ServerUse>,
    pub floor_rate: Option<f64>,
    pub intervals: Vec<Interval>,
}

#[derive(Serialize, Deserialize)]
pub struct Interval {
    pub end_seconds: f64,
    pub rate: f64,
    /// The longest time in which no call on any connection succeeded.
    pub worst_stall_ms: f64,
}

#[derive(Serialize, Deserialize)]
pub struct ServerUse {
    /// For each call.
    pub cpu_us: f64,
    pub peak_resident_bytes: u64,
    pub peak_anonymous_bytes: Option<u64>,
}

impl Report {
    pub fn read(file: &Path) -> Result<Self> {
        let context = || format!("reading {}", file.display());
        let report = serde_json::from_slice(&fs::read(file).with_context(context)?).with_context(context)?;
        Ok(Self { name: file.file_stem().unwrap_or_default().display().to_string(), ..report })
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        fs::write(file, serde_json::to_string_pretty(self)? + "\n")
            .with_context(|| format!("writing {}", file.display()))
    }

    fn find(&self, like: &Measurement) -> Option<&Measurement> {
        self.results.iter().find(|result| result.workload == like.workload && result.connections == like.connections)
    }
}

/// A heading, and the value under it.
type Column = (&'static str, fn(&Measurement) -> Option<f64>);

const MIB: f64 = (1 << 20) as f64;
const COLUMNS: &[Column] = &[
    ("calls/s", |result| Some(result.rate)),
    ("floor/s", |result| result.floor_rate),
    ("p50 ms", |result| Some(result.p50_ms)),
    ("p99 ms", |result| Some(result.p99_ms)),
    ("p99.9 ms", |result| Some(result.p999_ms)),
    ("max ms", |result| Some(result.max_ms)),
    ("stall ms", |result| result.intervals.iter().map(|interval| interval.worst_stall_ms).reduce(f64::max)),
    ("client µs", |result| Some(result.client_cpu_us)),
    ("server µs", |result| Some(result.server.as_ref()?.cpu_us)),
    ("RSS MiB", |result| Some(result.server.as_ref()?.peak_resident_bytes as f64 / MIB)),
    ("anon MiB", |result| Some(result.server.as_ref()?.peak_anonymous_bytes? as f64 / MIB)),
];

pub fn heading() -> String {
    COLUMNS.iter().fold(format!("{:<24}{:>6}{:>9}", "workload", "conns", "timeouts"), |line, (title, _)| {
        format!("{line}{title:>10}")
    })
}

impl fmt::Display for Measurement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:<24}{:>6}{:>9}", self.workload, self.connections, self.timeouts)?;
        COLUMNS.iter().try_for_each(|(_, value)| write!(out, "{:>10}", format_number(value(self))))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { end_seconds, rate, worst_stall_ms } = self;
        write!(out, "{end_seconds:>9.1} s{rate:>10.0} calls/s, worst stall {worst_stall_ms:.1} ms")
    }
}

/// At least three significant digits down to 0.1, or a dash.
fn format_number(value: Option<f64>) -> String {
    let Some(value) = value else { return "-".to_owned() };
    let decimals = [100.0, 10.0, 1.0].into_iter().filter(|&bound| value < bound).count();
    format!("{value:.decimals$}")
}

/// A Markdown table of the first report's workloads.
pub fn compare(reports: &[Report]) -> Result<String> {
    let (first, others) = reports.split_first().context("there is nothing to compare")?;
    ensure!(others.iter().all(|other| other.scale == first.scale), "the results are for different scales");
    let mut titles = vec!["Workload".to_owned()];
    titles.extend(reports.iter().map(|report| format!("{}, calls/s", report.name)));
    titles.extend(["Floor", "Ratio", &format!("{} p99, ms", first.name), "Best other p99, ms"].map(str::to_owned));
    let rule = (0..titles.len()).map(|column| if column == 0 { "---" } else { "---:" }.to_owned()).collect();
    let mut lines = vec![titles, rule];
    for ours in &first.results {
        let rivals = || others.iter().filter_map(|other| other.find(ours)).filter(|rival| rival.rate > 0.0);
        let fastest = rivals().map(|rival| rival.rate).reduce(f64::max);
        let mut cells = vec![ours.workload.clone()];
        cells.extend(reports.iter().map(|report| match report.find(ours) {
            Some(result) if result.timeouts > 0 => {
                format!("{} ({} timed out)", format_number(Some(result.rate)), result.timeouts)
            }
            result => format_number(result.map(|result| result.rate)),
        }));
        cells.extend([
            format_number(reports.iter().find_map(|report| report.find(ours)?.floor_rate)),
            fastest.map_or(format_number(None), |fastest| format!("**{:.1}×**", ours.rate / fastest)),
            format_number(Some(ours.p99_ms)),
            format_number(rivals().map(|rival| rival.p99_ms).reduce(f64::min)),
        ]);
        lines.push(cells);
    }
    Ok(lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_to_the_fastest_of_the_others() {
        let report = |name: &str, rate, p99_ms| {
            let result = Measurement { workload: "read".to_owned(), rate, p99_ms, ..Measurement::default() };
            Report { name: name.to_owned(), scale: 1.0, results: vec![result] }
        };
        let table = compare(&[report("a", 900.0, 0.5), report("b", 100.0, 4.0), report("c", 300.0, 12.0)]).unwrap();
        assert_eq!(table.lines().last(), Some("| read | 900 | 100 | 300 | - | **3.0×** | 0.500 | 4.00 |"));
    }
}
