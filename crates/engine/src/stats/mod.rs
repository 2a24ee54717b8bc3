//! Call statistics. Counting a call takes no lock.

pub(crate) mod call_stats;
pub(crate) mod counter;
pub(crate) mod counter_limits;
pub(crate) mod histogram;
pub(crate) mod history;
pub(crate) mod inbound;
mod sharded;
pub(crate) mod sharded_total;
mod sliding_window;
