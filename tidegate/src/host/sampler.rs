//! Samples the CPU usage and the load average, but only while a system rule needs them.

use std::path::Path;
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tidegate_datasource_core::run_blocking;
use tidegate_engine::{Engine, HostReading};

use crate::host::cgroup::CgroupCpu;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// Gives `engine` a new reading after each [`SAMPLE_INTERVAL`]. It never returns.
pub(crate) async fn sample_host(engine: &Engine) {
    let mut sampler = Sampler::default();
    loop {
        let reading;
        if engine.needs_host_readings() {
            (sampler, reading) = run_blocking(move || {
                let reading = sampler.read_host();
                (sampler, reading)
            })
            .await;
        } else {
            sampler = Sampler::default();
            reading = HostReading::default();
        }
        engine.set_host_reading(reading);
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    }
}

#[derive(Default)]
struct Sampler {
    /// `None` before the first reading, and on platforms that provide no CPU statistics.
    system: Option<System>,
    /// CPU usage is the difference between two samples, so the first reading has none.
    previous_sample: Option<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    time: Instant,
    /// `None` if the process has no CPU quota.
    cgroup: Option<CgroupCpu>,
}

impl Sampler {
    fn read_host(&mut self) -> HostReading {
        let cpu = self.read_cpu_usage().map(|usage| usage.clamp(0.0, 1.0));
        let load = System::load_average().ok().map(|load_average| load_average.one);
        HostReading::new(cpu, load)
    }

    /// Returns the CPU usage since the previous sample, relative to the cgroup's quota if there is one.
    fn read_cpu_usage(&mut self) -> Option<f64> {
        let sample = Sample { time: Instant::now(), cgroup: CgroupCpu::read_smallest_quota(Path::new("/")) };
        let system_usage = self.read_system_cpu_usage();
        let previous_sample = self.previous_sample.replace(sample)?;
        match (sample.cgroup, previous_sample.cgroup) {
            (Some(current), Some(previous)) => {
                Some(current.compute_usage(&previous, sample.time - previous_sample.time))
            }
            _ => system_usage,
        }
    }

    /// Returns the greater of the machine's and this process's CPU usage, as Java Sentinel does.
    fn read_system_cpu_usage(&mut self) -> Option<f64> {
        if self.system.is_none() {
            self.system = System::new().ok();
        }
        let system = self.system.as_mut()?;
        system.refresh_cpu_usage();
        let process_percent = read_process_cpu_percent(system).unwrap_or_default();
        Some(f64::from(system.global_cpu_usage().max(process_percent)) / 100.0)
    }
}

/// Returns this process's CPU usage as a percentage of the cores that it may run on.
fn read_process_cpu_percent(system: &mut System) -> Option<f32> {
    let pid = sysinfo::get_current_pid().ok()?;
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, refresh_kind);
    Some(system.process(pid)?.cpu_usage() / std::thread::available_parallelism().ok()?.get() as f32)
}
