//! The Sentinel Dashboard's protocol and write-back, against the dashboard, recordings of it, and a mock.

mod ambiguous_lists;
mod command_port;
mod concurrent_edits;
mod fixture;
mod mock_dashboard;
mod propagation;
mod recordings;
mod scenario;
mod stock;
mod write_back;
