//! Measures the host's CPU usage and load average for system rules.

mod cgroup;
pub(crate) mod sampler;
