//! A progress bar on a terminal, and log lines anywhere else.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Counts the uncompressed bytes of Cassandra's data files that have been read.
pub struct Progress {
    bar: ProgressBar,
    description: RefCell<String>,
    /// What this one has added to `bar`.
    own_bytes: Cell<u64>,
    /// `None` if nothing is logged.
    last_log_time: Option<Cell<Instant>>,
}

impl Progress {
    pub fn new(total_bytes: u64) -> Self {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} ({bytes_per_sec}, {eta} left)");
        let bar = ProgressBar::new(total_bytes).with_style(style.expect("the template is valid"));
        Self::with_bar(bar.with_finish(ProgressFinish::AndClear))
    }

    /// For a pass whose consumer reports the progress.
    pub fn create_silent() -> Self {
        Self { last_log_time: None, ..Self::with_bar(ProgressBar::hidden()) }
    }

    /// For another thread, which adds to the same bar.
    pub fn create_sibling(&self) -> Self {
        Self::with_bar(self.bar.clone())
    }

    fn with_bar(bar: ProgressBar) -> Self {
        Self { bar, description: RefCell::default(), own_bytes: 0.into(), last_log_time: Some(Instant::now().into()) }
    }

    pub fn start_step(&self, description: String) {
        self.bar.set_message(description.clone());
        self.description.replace(description);
    }

    pub fn get_position(&self) -> u64 {
        self.own_bytes.get()
    }

    /// Takes back what was counted since [`Self::get_position`] returned `position_bytes`.
    pub fn rewind_to(&self, position_bytes: u64) {
        self.bar.dec(self.own_bytes.replace(position_bytes) - position_bytes);
    }

    pub fn advance(&self, byte_count: u64) {
        self.own_bytes.update(|own_bytes| own_bytes + byte_count);
        self.bar.inc(byte_count);
        if let Some(last_log_time) = &self.last_log_time
            && self.bar.is_hidden()
            && last_log_time.get().elapsed() >= LOG_INTERVAL
        {
            last_log_time.set(Instant::now());
            let (position, total) = (ByteSize::b(self.bar.position()), ByteSize::b(self.bar.length().unwrap_or(0)));
            log::info!("{}: {position} of {total} read", self.description.borrow());
        }
    }
}
