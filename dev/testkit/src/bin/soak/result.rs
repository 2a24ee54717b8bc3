//! The measurements of one instance, and the pass criteria.

use serde_json::Value;

use crate::documents::MAX_RATE;
use crate::instance::ResourceUsage;
use crate::load::LoadReport;

/// The allowed growth in the second half of a run. In the first half, an instance fills its statistics history and
/// its pool of Nacos clients.
const MAX_GROWTH: ResourceUsage = ResourceUsage { memory_kib: 1024, descriptor_count: 6 };

pub(crate) struct InstanceResult {
    pub(crate) binding_status: Value,
    pub(crate) load: LoadReport,
    pub(crate) midpoint_usage: ResourceUsage,
    pub(crate) final_usage: ResourceUsage,
}

impl InstanceResult {
    pub(crate) fn print_header() {
        println!("| Instance | Applied | Rejected | Requests | Failed | Passed | Most in 900 ms |");
        println!("|{}", "---|".repeat(7));
    }

    pub(crate) fn print_row(&self, instance_index: usize) {
        println!(
            "| {instance_index} | {} | {} | {} | {} | {:?} | {:?} |",
            self.applied_count(),
            self.rejected_count(),
            self.load.request_count,
            self.load.failures.len(),
            self.load.count_passes(),
            self.load.count_peak_passes(),
        );
    }

    /// Returns a message for each criterion that the instance failed, in a run that wrote `version_count` documents.
    pub(crate) fn list_violations(&self, minutes: u32, version_count: usize) -> Vec<String> {
        let mut violations = Vec::new();
        if let Some(failure) = self.load.failures.first() {
            violations.push(format!("a request failed: {failure}"));
        }
        if self.load.count_peak_passes().iter().any(|pass_count| *pass_count > MAX_RATE) {
            violations.push(format!("more than {MAX_RATE} requests passed within 900 ms"));
        }
        let [constant_limit_passes, changing_limit_passes] = self.load.count_passes();
        if constant_limit_passes < MAX_RATE * 54 * minutes as usize {
            violations.push("less than 90% of the constant limit passed".to_owned());
        }
        // The changing limit averages 75.5% of the constant limit.
        let percentage = 100 * changing_limit_passes / constant_limit_passes.max(1);
        if !(68..=83).contains(&percentage) {
            violations.push(format!("the changing limit passed {percentage}% of the constant one, expected 68 to 83%"));
        }
        if self.applied_count().as_u64() < Some(version_count as u64 / 2) || self.rejected_count() == 0 {
            violations.push(format!("less than half of {version_count} documents were applied, or none was rejected"));
        }
        if self.final_usage.memory_kib > self.midpoint_usage.memory_kib + MAX_GROWTH.memory_kib {
            violations.push(format!("memory grew by more than {} KiB", MAX_GROWTH.memory_kib));
        }
        if self.final_usage.descriptor_count > self.midpoint_usage.descriptor_count + MAX_GROWTH.descriptor_count {
            violations.push(format!("the descriptor count grew by more than {}", MAX_GROWTH.descriptor_count));
        }
        violations
    }

    fn applied_count(&self) -> &Value {
        &self.binding_status["reloads"]
    }

    fn rejected_count(&self) -> &Value {
        &self.binding_status["refusals"]
    }
}
