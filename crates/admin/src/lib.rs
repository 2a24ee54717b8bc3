//! The monitoring and administration interfaces of an instance: the JSON status, Prometheus metrics, reports to the
//! console, and the protocol of the unmodified Sentinel Dashboard, including write-back of its edits.

mod admin;
mod cluster_status;
mod console_reporter;
mod dashboard;
mod dashboard_status;
mod http_server;
mod metrics;
pub mod report;
mod report_collector;
mod state;
mod status;
mod unix_time;

pub use admin::Admin;
pub use console_reporter::{ConsoleOptions, report_to_console};
pub use dashboard::options::DashboardOptions;
pub use dashboard_status::{DashboardStatus, RejectedEdit};
pub use http_server::accept_loop::serve_http;
