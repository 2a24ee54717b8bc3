//! The checks that implement Sentinel's rules, with one module for each rule type.

pub(crate) mod authority;
pub(crate) mod check_context;
pub(crate) mod compile_context;
pub(crate) mod degrade;
pub(crate) mod flow;
mod flow_check;
pub(crate) mod param;
mod param_config;
mod part_selector;
mod queue;
pub(crate) mod resource_checks;
pub(crate) mod system;
mod warm_up;
