//! Reads a container's CPU quota and CPU time from cgroup v1 or v2.

use std::fs::read_to_string;
use std::path::Path;
use std::time::Duration;

/// The CPU quota of a cgroup, and the total CPU time that the cgroup has used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct CgroupCpu {
    quota_cores: f64,
    cpu_time: Duration,
}

impl CgroupCpu {
    /// Reads the cgroup with the smallest quota among this process's cgroup and its ancestors, or returns `None` if
    /// none has a quota. `root` is the directory that contains `proc` and `sys`.
    pub(super) fn read_smallest_quota(root: &Path) -> Option<Self> {
        let memberships = read_to_string(root.join("proc/self/cgroup")).ok()?;
        let mount_point = root.join("sys/fs/cgroup");
        let mut cgroups = Vec::new();
        // Each line is `ID:CONTROLLERS:PATH`. The line for cgroup v2 has no controllers.
        for (controllers, path) in memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
            // A container often sees the host's path while its own cgroup is mounted at the root, which is the last
            // ancestor.
            let ancestors = Path::new(path.trim_start_matches('/')).ancestors();
            if controllers.split(',').any(|controller| controller == "cpu") {
                cgroups.extend(ancestors.filter_map(|cgroup_path| Self::read_v1(&mount_point, cgroup_path)));
            } else if controllers.is_empty() {
                cgroups.extend(ancestors.filter_map(|cgroup_path| Self::read_v2(&mount_point.join(cgroup_path))));
            }
        }
        cgroups.into_iter().min_by(|left, right| left.quota_cores.total_cmp(&right.quota_cores))
    }

    /// Returns the fraction of the quota that was used since `previous`, which was read `elapsed` earlier.
    pub(super) fn compute_usage(&self, previous: &Self, elapsed: Duration) -> f64 {
        self.cpu_time.saturating_sub(previous.cpu_time).div_duration_f64(elapsed) / self.quota_cores
    }

    fn read_v1(mount_point: &Path, cgroup_path: &Path) -> Option<Self> {
        let read_integer = |controller, file_name| {
            let path = mount_point.join(controller).join(cgroup_path).join(file_name);
            read_to_string(path).ok()?.trim().parse().ok()
        };
        let cpu_time = Duration::from_nanos(read_integer("cpuacct", "cpuacct.usage")?);
        Self::new(read_integer("cpu", "cpu.cfs_quota_us")?, read_integer("cpu", "cpu.cfs_period_us")?, cpu_time)
    }

    fn read_v2(directory: &Path) -> Option<Self> {
        let limit = read_to_string(directory.join("cpu.max")).ok()?;
        let (quota, period) = limit.trim().split_once(' ')?;
        let statistics = read_to_string(directory.join("cpu.stat")).ok()?;
        let usage_micros = statistics.lines().find_map(|line| line.strip_prefix("usage_usec "))?.parse().ok()?;
        Self::new(quota.parse().ok()?, period.parse().ok()?, Duration::from_micros(usage_micros))
    }

    fn new(quota_micros: u64, period_micros: u64, cpu_time: Duration) -> Option<Self> {
        if quota_micros == 0 || period_micros == 0 {
            return None;
        }
        Some(Self { quota_cores: quota_micros as f64 / period_micros as f64, cpu_time })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a file tree that has `memberships` in `/proc/self/cgroup` and `files` under `/sys/fs/cgroup`.
    fn read_cgroup(memberships: &str, files: &[(&str, &str)]) -> Option<CgroupCpu> {
        let root = tempfile::tempdir().unwrap();
        write_file(&root.path().join("proc/self/cgroup"), memberships);
        for (name, text) in files {
            write_file(&root.path().join("sys/fs/cgroup").join(name), text);
        }
        CgroupCpu::read_smallest_quota(root.path())
    }

    fn write_file(path: &Path, text: &str) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    #[test]
    fn v2_selects_smallest_quota_among_ancestors() {
        let files = [
            ("pod/app/cpu.max", "max 100000\n"),
            ("pod/app/cpu.stat", "usage_usec 1\n"),
            ("pod/cpu.max", "50000 100000\n"),
            ("pod/cpu.stat", "usage_usec 400000\nuser_usec 3\n"),
            ("cpu.max", "400000 100000\n"),
            ("cpu.stat", "usage_usec 9\n"),
        ];
        let cgroup = read_cgroup("0::/pod/app\n", &files).unwrap();
        let previous = CgroupCpu { quota_cores: 0.5, cpu_time: Duration::ZERO };
        assert_eq!(cgroup.compute_usage(&previous, Duration::from_secs(1)), 0.8);
    }

    #[test]
    fn v1_finds_container_cgroup_at_mount_root() {
        let read_with_quota = |quota| {
            let files = [
                ("cpu/cpu.cfs_quota_us", quota),
                ("cpu/cpu.cfs_period_us", "100000\n"),
                ("cpuacct/cpuacct.usage", "7\n"),
            ];
            read_cgroup("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n", &files)
        };
        assert_eq!(
            read_with_quota("200000\n"),
            Some(CgroupCpu { quota_cores: 2.0, cpu_time: Duration::from_nanos(7) })
        );
        assert_eq!(read_with_quota("-1\n"), None);
    }
}
