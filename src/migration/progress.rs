//! Progress on stderr: a moving line on a terminal, and plain lines anywhere else.

use std::fmt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use bytesize::ByteSize;
use indicatif::{HumanCount, ProgressBar, ProgressFinish};

use super::chunk::{Chunk, full_name};
use crate::logging::Printable;

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(5);

struct Amount {
    rows: u64,
    cells: u64,
    tombstones: u64,
    bytes: u64,
    since: Instant,
}

impl Amount {
    fn new() -> Self {
        Self { rows: 0, cells: 0, tombstones: 0, bytes: 0, since: Instant::now() }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.since.elapsed().as_secs_f64();
        let rate = |count: u64| (count as f64 / seconds) as u64;
        let [rows, cells, tombstones] = [(self.rows, "row"), (self.cells, "cell"), (self.tombstones, "tombstone")]
            .map(|(count, noun)| format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" }));
        let (rows_a_second, bytes_a_second) = (HumanCount(rate(self.rows)), ByteSize::b(rate(self.bytes)));
        let tombstones = if self.tombstones == 0 { String::new() } else { format!(", {tombstones}") };
        write!(f, "{rows}, {cells}{tombstones} in {seconds:.1} s ({rows_a_second} rows/s, {bytes_a_second}/s)")
    }
}

pub struct ProgressReporter {
    verb: &'static str,
    /// Whether each family leaves a line behind.
    reports: bool,
    spinner: ProgressBar,
    shown: Instant,
    /// A row that spans chunks counts once.
    last_key: Option<Bytes>,
    family: Amount,
    total: Amount,
}

impl ProgressReporter {
    pub fn new(verb: &'static str) -> Self {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let (family, total) = (Amount::new(), Amount::new());
        Self { verb, reports: true, spinner, shown: Instant::now(), last_key: None, family, total }
    }

    /// For a step that matters only while it takes time.
    pub fn passing(verb: &'static str) -> Self {
        Self { reports: false, ..Self::new(verb) }
    }

    /// How much it has counted, in words.
    pub fn into_total(self) -> String {
        self.total.to_string()
    }

    pub fn count(&mut self, chunk: &Chunk) {
        let should_continue = chunk.rows.first().is_some_and(|row| Some(&row.key) == self.last_key.as_ref());
        self.last_key = chunk.rows.last().filter(|_| !chunk.is_last).map(|row| row.key.clone());
        let live_count = chunk.get_live_cells().count() as u64;
        for amount in [&mut self.family, &mut self.total] {
            amount.rows += chunk.rows.len() as u64 - u64::from(should_continue);
            amount.cells += live_count;
            amount.tombstones += chunk.rows.iter().map(|row| row.cells.len() as u64).sum::<u64>() - live_count;
            amount.bytes += chunk.bytes as u64;
        }
        let line = format!("{}: {} {}", Printable(full_name(&chunk.family)), self.verb, self.family);
        if chunk.is_last {
            if self.reports {
                self.spinner.suspend(|| eprintln!("{line}"));
            }
            self.family = Amount::new();
        } else if !self.spinner.is_hidden() {
            self.spinner.set_message(line);
            self.spinner.tick();
        } else if self.shown.elapsed() >= PLAIN_LINE_INTERVAL {
            eprintln!("{line} so far");
            self.shown = Instant::now();
        }
    }
}
