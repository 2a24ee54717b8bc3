//! The JSON report that an instance posts to the console every second.

use serde::{Deserialize, Serialize};

/// The console's path for reports. A request carries the token as `Authorization: Bearer`.
pub const PATH: &str = "/api/report";
/// The size of the largest report that the console accepts.
pub const MAX_BYTES: usize = 8 << 20;
/// The version of the report format. Fields may be added without a new version.
pub const VERSION: u32 = 1;

const MAX_LIST_LENGTH: usize = 64;
const MAX_TEXT_BYTES: usize = 400;

/// The health of one instance, and its traffic since its previous report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The version of the format, which must be [`VERSION`].
    pub version: u32,
    /// The name of the application.
    pub app: String,
    /// The unique name of the instance.
    pub instance: String,
    /// The time of the report on the instance's clock, in seconds since the Unix epoch.
    pub sent_at: u64,
    /// The current state of the instance's bindings, circuit breakers and cluster connection.
    #[serde(rename = "condition")]
    pub health: InstanceHealth,
    /// The traffic of each resource in each second that has ended since the previous report.
    #[serde(rename = "seconds")]
    pub samples: Vec<Sample>,
    /// The traffic of the same seconds, as the shadow rules would have decided it.
    #[serde(rename = "shadow")]
    pub shadow_samples: Vec<Sample>,
}

/// The current state of an instance's bindings, circuit breakers and cluster connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceHealth {
    /// The state of each binding.
    pub bindings: Vec<BindingReport>,
    /// The circuit breakers that are open or half-open.
    pub breakers: Vec<BreakerReport>,
    /// Whether the instance currently shares limits with the cluster.
    pub is_clustered: bool,
    /// The error that prevents an instance with a configured cluster from sharing limits.
    pub cluster_error: Option<String>,
}

/// The state of one binding of an instance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BindingReport {
    /// The name of the binding.
    pub name: String,
    /// The location of the binding's document.
    pub source: String,
    /// The name of the binding's state, such as `applied` or `unreachable`.
    pub state: String,
    /// The revision of the active rules.
    pub revision: Option<String>,
    /// Whether the active rules were loaded from the snapshot.
    pub from_snapshot: bool,
    /// The reason why the state is not `applied`.
    pub error: Option<String>,
}

/// A circuit breaker that is open or half-open.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BreakerReport {
    /// The name of the resource, the policy or the upstream service that the circuit breaker guards.
    pub name: String,
    /// The address of the isolated instance, if `name` is an upstream service.
    pub instance: Option<String>,
    /// Whether the circuit breaker is half-open rather than open. It is always false for an isolated instance.
    pub is_half_open: bool,
}

/// The traffic of one resource in one second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// The name of the resource.
    pub resource: String,
    /// The start of the second on the instance's clock, in seconds since the Unix epoch.
    #[serde(rename = "at")]
    pub unix_seconds: u64,
    /// The permits of admitted calls.
    pub passed: u64,
    /// The permits of blocked calls.
    pub blocked: u64,
    /// The number of calls that failed.
    pub failed: u64,
    /// The response times, as the pairs of a bucket and its count that
    /// [`Histogram::counts`](tidegate_engine::Histogram::counts) returns.
    #[serde(rename = "times")]
    pub response_times: Vec<(u8, u32)>,
}

impl Report {
    /// Decodes a report from the JSON `body`.
    ///
    /// # Errors
    ///
    /// Returns a message if `body` is not a JSON report, if its `version` is not [`VERSION`], or if its `instance` is
    /// empty or longer than 400 bytes.
    pub fn decode(body: &[u8]) -> Result<Self, String> {
        let report: Self = serde_json::from_slice(body).map_err(|error| format!("invalid report: {error}"))?;
        if report.version != VERSION {
            return Err(format!("the report has version {}, expected version {VERSION}", report.version));
        }
        let name_length = report.instance.len();
        if !(1..=MAX_TEXT_BYTES).contains(&name_length) {
            return Err(format!("the instance name has {name_length} bytes, expected 1 to {MAX_TEXT_BYTES}"));
        }
        Ok(report)
    }
}

impl InstanceHealth {
    /// Returns the binding named `name`.
    pub fn binding(&self, name: &str) -> Option<&BindingReport> {
        self.bindings.iter().find(|binding| binding.name == name)
    }

    /// Truncates each list to 64 elements and each string to 400 bytes, which bounds the size in memory.
    #[must_use]
    pub fn truncated(mut self) -> Self {
        truncate_list(&mut self.bindings);
        for binding in &mut self.bindings {
            truncate_text(&mut binding.name);
            truncate_text(&mut binding.source);
            truncate_text(&mut binding.state);
            truncate_optional_text(&mut binding.revision);
            truncate_optional_text(&mut binding.error);
        }
        truncate_list(&mut self.breakers);
        for breaker in &mut self.breakers {
            truncate_text(&mut breaker.name);
            truncate_optional_text(&mut breaker.instance);
        }
        truncate_optional_text(&mut self.cluster_error);
        self
    }
}

fn truncate_list<T>(list: &mut Vec<T>) {
    list.truncate(MAX_LIST_LENGTH);
    list.shrink_to_fit();
}

/// Replaces a long `text` with a new string, which also releases the original allocation.
fn truncate_text(text: &mut String) {
    if text.len() > MAX_TEXT_BYTES {
        let prefix_length = text.floor_char_boundary(MAX_TEXT_BYTES - '…'.len_utf8());
        *text = format!("{}…", &text[..prefix_length]);
    }
}

fn truncate_optional_text(text: &mut Option<String>) {
    if let Some(text) = text {
        truncate_text(text);
    }
}
