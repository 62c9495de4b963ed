//! What the shell prints. Stored text cannot break a line or steer the terminal.

use std::fmt::Arguments;
use std::io::{self, BufWriter, Write};
use std::time::Instant;

use crate::logging::Printable;

pub struct Output(BufWriter<Box<dyn Write>>);

/// Prints one line, and returns from the calling function if it cannot.
macro_rules! say {
    ($output:expr) => { say!($output, "") };
    ($output:expr, $($line:tt)*) => { $output.line("", format_args!($($line)*))? };
}
pub(super) use say;

impl Output {
    pub fn stdout() -> Self {
        Self(BufWriter::new(Box::new(io::stdout())))
    }

    pub fn silent() -> Self {
        Self(BufWriter::new(Box::new(io::sink())))
    }

    pub fn line(&mut self, indent: &'static str, text: Arguments) -> io::Result<()> {
        writeln!(self.0, "{indent}{}", Printable(text))
    }

    pub fn elapsed(&mut self, start: Instant) -> io::Result<()> {
        match start.elapsed().as_secs_f64() * 1000.0 {
            millis @ ..10.0 => say!(self, "Elapsed time: {:?} msec(s).", (millis * 100.0).round() / 100.0),
            millis => say!(self, "Elapsed time: {millis:.0} msec(s)."),
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
