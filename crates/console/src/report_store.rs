//! The recent reports of one application's instances, in bounded memory.

use std::collections::BTreeMap;

use tidegate_admin::report::{InstanceHealth, Report};

use crate::clock::get_epoch_second;
use crate::time_series::{RECENT_SECONDS, TrafficTable};

/// The number of seconds without a report after which an instance is inactive, and is excluded from counts.
const INACTIVE_AFTER_SECONDS: u64 = 6;
/// The number of seconds without a report after which an instance is removed.
const EVICT_AFTER_SECONDS: u64 = 60;
const MAX_INSTANCES: usize = 2000;

#[derive(Default)]
pub(crate) struct ReportStore {
    /// The instances, by name.
    pub(crate) instances: BTreeMap<String, ReportedInstance>,
    /// The decisions of the enforced rules.
    pub(crate) traffic: TrafficTable,
    /// The decisions of the shadow rules.
    pub(crate) shadow_traffic: TrafficTable,
    last_eviction_second: u64,
}

/// The state of one instance at its latest report.
pub(crate) struct ReportedInstance {
    pub(crate) health: InstanceHealth,
    /// The arrival time of the latest report, in seconds since the Unix epoch.
    pub(crate) last_report_second: u64,
    /// The number of seconds by which the instance's clock is behind the console's. It changes only by more than the
    /// delay of a report can explain.
    clock_skew_seconds: i64,
    /// The latest second of this instance that has been counted, by the console's clock.
    last_counted_second: u64,
}

impl ReportedInstance {
    pub(crate) fn is_active(&self) -> bool {
        self.last_report_second + INACTIVE_AFTER_SECONDS > get_epoch_second()
    }
}

/// A report came from a new instance while the store had `MAX_INSTANCES` instances.
pub(crate) struct InstanceLimitExceeded;

impl ReportStore {
    /// Stores the health in `report`, and adds its recent samples that have not been counted yet.
    pub(crate) fn add_report(&mut self, report: Report) -> Result<(), InstanceLimitExceeded> {
        self.evict_expired();
        let now = get_epoch_second();
        let existing_instance = self.instances.get(&report.instance);
        if existing_instance.is_none() && self.instances.len() >= MAX_INSTANCES {
            return Err(InstanceLimitExceeded);
        }

        let previous_skew = existing_instance.map_or(0, |instance| instance.clock_skew_seconds);
        let measured_skew = (now as i64).saturating_sub_unsigned(report.sent_at);
        let clock_skew_seconds = if measured_skew.abs_diff(previous_skew) > 1 { measured_skew } else { previous_skew };

        let previous_counted_second = existing_instance.map_or(0, |instance| instance.last_counted_second);
        let accepted_seconds = now.saturating_sub(RECENT_SECONDS)..=now + 1;
        let mut last_counted_second = previous_counted_second;
        for (table, samples) in [(&mut self.traffic, report.samples), (&mut self.shadow_traffic, report.shadow_samples)]
        {
            for sample in samples {
                let second = sample.unix_seconds.saturating_add_signed(clock_skew_seconds);
                if second > previous_counted_second && accepted_seconds.contains(&second) {
                    table.add_sample(second, sample);
                    last_counted_second = last_counted_second.max(second);
                }
            }
        }

        let health = report.health.truncated();
        let instance = ReportedInstance { health, last_report_second: now, clock_skew_seconds, last_counted_second };
        self.instances.insert(report.instance, instance);
        Ok(())
    }

    /// Removes expired instances and traffic, at most once a second.
    pub(crate) fn evict_expired(&mut self) {
        let now = get_epoch_second();
        if self.last_eviction_second == now {
            return;
        }
        self.last_eviction_second = now;
        self.instances.retain(|_, instance| instance.last_report_second + EVICT_AFTER_SECONDS > now);
        self.traffic.evict_expired(now);
        self.shadow_traffic.evict_expired(now);
    }

    /// Returns the health of each active instance.
    pub(crate) fn iter_active_instances(&self) -> impl Iterator<Item = &InstanceHealth> {
        self.instances.values().filter(|instance| instance.is_active()).map(|instance| &instance.health)
    }

    pub(crate) fn count_active_instances(&self) -> usize {
        self.iter_active_instances().count()
    }
}
