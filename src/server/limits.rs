//! What clients may ask of the server. Each default is above what applications need.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;

/// Thrift's lengths are signed 32-bit numbers.
pub const MESSAGE_SIZES: RangeInclusive<ByteSize> = ByteSize::kib(1)..=ByteSize::gib(1);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest request
    #[arg(long, value_name = "BYTES", default_value = "15MiB", value_parser = message_size)]
    pub max_frame: ByteSize,
    /// The largest reply
    #[arg(long, value_name = "BYTES", default_value = "256MiB", value_parser = message_size)]
    pub max_reply: ByteSize,
    /// Memory for all the requests being received and the replies being sent
    #[arg(long, value_name = "BYTES", default_value = "512MiB")]
    pub max_in_flight: ByteSize,
    /// Open connections. Fewer are accepted if the limit on open files is too low for them
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_connections: u32,
    /// Time to finish sending a request that has begun, or to take a reply. Idle time has no limit
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub frame_timeout: u32,
}

impl Limits {
    pub fn frame_time(&self) -> Duration {
        Duration::from_secs(self.frame_timeout.into())
    }
}

fn message_size(text: &str) -> Result<ByteSize, String> {
    Some(text.parse()?).filter(|size| MESSAGE_SIZES.contains(size)).ok_or_else(|| "it must be 1KiB to 1GiB".into())
}

/// Each connection and each table file takes a descriptor, and the usual soft limit is 1,024, or 256 on macOS.
pub fn raise_open_file_limit() {
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        log::warn!("cannot raise the limit on open files: {error}");
    }
}
