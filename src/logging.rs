//! The log, which clients can neither forge nor flood.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Context;
use parking_lot::Mutex;

static OUTPUTS: Mutex<Outputs> = Mutex::new(Outputs { console: Some(Console::Stderr), file: None });

struct Outputs {
    console: Option<Console>,
    file: Option<File>,
}

#[derive(Clone, Copy)]
pub enum Console {
    Stdout,
    Stderr,
}

impl Outputs {
    /// A closed pipe or a full disk must not stop the server.
    fn write(&mut self, level: log::Level, message: impl Display) {
        let line = format!("{:.3} {level:5} {}\n", jiff::Timestamp::now(), Printable(message));
        let _unread = match self.console {
            Some(Console::Stdout) => io::stdout().write_all(line.as_bytes()),
            Some(Console::Stderr) => io::stderr().write_all(line.as_bytes()),
            None => Ok(()),
        };
        let _unwritten = self.file.as_mut().map(|file| file.write_all(line.as_bytes()));
    }
}

/// Logs to stderr, one line a message. `RUST_LOG` sets the level.
pub fn init() {
    // The logger only filters, because its own output is fixed before the flags are read.
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("info"))
        .format(|_, record| {
            let message = record.args().to_string();
            OUTPUTS.lock().write(record.level(), message);
            Ok(())
        })
        .init();
}

/// Sends the log here from now on.
pub fn redirect(console: Option<Console>, file: Option<File>) {
    *OUTPUTS.lock() = Outputs { console, file };
}

/// Appends, so that the file can be rotated by truncating it.
pub fn open(path: &Path) -> anyhow::Result<File> {
    let file = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = file.and_then(|()| File::options().create(true).append(true).open(path));
    file.with_context(|| format!("cannot open the log file {}", path.display()))
}

/// An error whose remedy takes several lines.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct WithSteps {
    pub problem: String,
    pub steps: Vec<String>,
}

/// Gives the error that ends the program on stderr, and in the log file if there is one.
pub fn report_failure(error: &anyhow::Error) {
    let steps = error.downcast_ref::<WithSteps>().into_iter().flat_map(|error| &error.steps);
    let steps = (1..).zip(steps).map(|(number, step)| format!("  {number}. {step}"));
    let mut outputs = OUTPUTS.lock();
    outputs.console = None;
    for line in [format!("error: {error:#}")].into_iter().chain(steps) {
        let _unread = writeln!(io::stderr(), "{}", Printable(&line));
        outputs.write(log::Level::Error, line);
    }
}

/// Shows text with escapes in place of what could start a line, or steer a terminal.
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Besides control codes: Unicode's line breaks, and the marks that reorder text.
        let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let text = self.0.to_string();
        text.chars().try_for_each(|c| if is_unsafe(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

/// Logs at a `log::Level`, at most once a second from each place.
#[macro_export]
macro_rules! log_limited {
    ($level:ident, $($message:tt)*) => {{
        static LIMIT: $crate::logging::OncePerSecond = $crate::logging::OncePerSecond::new();
        if LIMIT.allows() {
            ::log::log!(::log::Level::$level, $($message)*);
        }
    }};
}

#[derive(Default)]
pub struct OncePerSecond(AtomicU64);

impl OncePerSecond {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn allows(&self) -> bool {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        self.0.swap(second, Relaxed) != second
    }
}
