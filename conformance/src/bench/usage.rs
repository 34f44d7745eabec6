//! What processes use, as Linux counts it.

use std::{fs, iter};

use nix::libc;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu_ms: f64,
    /// The most that was ever resident.
    pub peak_mb: f64,
}

impl Usage {
    pub fn of(pids: &[u32]) -> Self {
        Self { cpu_ms: cpu_ms(pids), peak_mb: megabytes(pids, "status", "VmHWM:") }
    }
}

/// A process and its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    let children: String = lists.collect();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    iter::once(pid).chain(children.flat_map(family)).collect()
}

/// A page that several processes share counts once in the sum.
pub fn proportional_mb(pids: &[u32]) -> f64 {
    megabytes(pids, "smaps_rollup", "Pss:")
}

/// By each process's CPU clock: `/proc` counts only in ticks of 10 ms.
pub fn cpu_ms(pids: &[u32]) -> f64 {
    let read = |pid: &u32| {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes one value, through a pointer to a live one of that type.
        let is_read = unsafe {
            libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        is_read.then(|| time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6)
    };
    pids.iter().filter_map(read).sum()
}

fn megabytes(pids: &[u32], file: &str, field: &str) -> f64 {
    let kibibytes = |pid: &u32| -> Option<f64> {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix(field))?;
        value.split_whitespace().next()?.parse().ok()
    };
    pids.iter().filter_map(kibibytes).sum::<f64>() * 1024.0 / 1e6
}
