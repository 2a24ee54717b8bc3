//! Benchmarks of Tidegate and of comparable libraries. Run them through `scripts/bench`.
#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "a benchmark that prints a report on fixed inputs")]

mod calls;
mod cluster;
mod console;
mod measure;
mod native_watch;
mod outbound;
mod rejections;
mod scaling;
mod sentinel;
mod server;
mod stores;
mod support;
mod swaps;

/// A part of the group `stores`, so it runs only on request.
const NACOS_GROUP: &str = "nacos";

/// The name of each group on the command line, and its entry point.
const GROUPS: &[(&str, fn())] = &[
    ("swaps", swaps::run_group),
    ("calls", calls::run_group),
    ("server", server::run_group),
    ("outbound", outbound::run_group),
    ("cluster", cluster::run_group),
    ("console", console::run_group),
    ("refusals", rejections::run_group),
    ("stores", stores::run_group),
    (NACOS_GROUP, stores::run_nacos_group),
    ("wide", scaling::run_group),
];

/// A task that a group runs in a child process, by executing this program with `variable` in its environment.
struct ChildTask {
    variable: &'static str,
    /// Receives the value of `variable`.
    entry_point: fn(&str),
}

const CHILD_TASKS: &[ChildTask] = &[
    ChildTask { variable: rejections::CASE_VARIABLE, entry_point: rejections::run_case },
    ChildTask { variable: cluster::INSTANCE_VARIABLE, entry_point: cluster::run_instance },
    ChildTask { variable: console::SETTINGS_VARIABLE, entry_point: console::run_console },
];

fn main() -> Result<(), String> {
    for task in CHILD_TASKS {
        if let Ok(value) = std::env::var(task.variable) {
            (task.entry_point)(&value);
            return Ok(());
        }
    }

    let group_names: Vec<&str> = GROUPS.iter().map(|(name, _)| *name).collect();
    let requested_names: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown_name) = requested_names.iter().find(|name| !group_names.contains(&name.as_str())) {
        return Err(format!("there is no group {unknown_name}; choose from {group_names:?}"));
    }
    sentinel_core::init_default().map_err(|error| error.to_string())?;
    for (name, run_group) in GROUPS {
        let is_default = requested_names.is_empty() && *name != NACOS_GROUP;
        if is_default || requested_names.iter().any(|requested_name| requested_name == name) {
            run_group();
        }
    }
    Ok(())
}
