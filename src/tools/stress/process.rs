//! A local process's use of CPU and memory.

use std::time::Duration;

use anyhow::{Context, Result};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Follows a process from the moment that it is made.
pub struct Watch {
    pid: u32,
    cpu_at_start: Duration,
    pub peak_resident_bytes: u64,
    /// Resident memory that is not a mapped file. Only Linux reports it.
    pub peak_anonymous_bytes: Option<u64>,
}

impl Watch {
    pub fn start(pid: u32) -> Result<Self> {
        Ok(Self { pid, cpu_at_start: read_usage(pid)?.cpu_time, peak_resident_bytes: 0, peak_anonymous_bytes: None })
    }

    /// The kernel's own peak covers the process's whole life, and counts mapped files. So we sample.
    pub fn sample_memory(&mut self) -> Result<()> {
        self.peak_resident_bytes = self.peak_resident_bytes.max(read_usage(self.pid)?.resident_bytes);
        #[cfg(target_os = "linux")]
        {
            let status = procfs::process::Process::new(self.pid.try_into()?)?.status()?;
            self.peak_anonymous_bytes = self.peak_anonymous_bytes.max(status.rssanon.map(|kibibytes| kibibytes << 10));
        }
        Ok(())
    }

    pub fn cpu_used(&self) -> Result<Duration> {
        Ok(read_usage(self.pid)?.cpu_time - self.cpu_at_start)
    }
}

struct Usage {
    cpu_time: Duration,
    resident_bytes: u64,
}

fn read_usage(pid: u32) -> Result<Usage> {
    let (mut system, pid) = (System::new()?, Pid::from_u32(pid));
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
    // A zombie has no resident memory.
    let process = system.process(pid).filter(|process| process.memory() > 0);
    let process = process.with_context(|| format!("process {pid} is not running"))?;
    Ok(Usage { cpu_time: Duration::from_millis(process.accumulated_cpu_time()), resident_bytes: process.memory() })
}
