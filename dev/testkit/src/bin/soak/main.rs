//! The soak test: three instances under load while their rules change and their store crashes. Run it through
//! `scripts/soak`.
#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "a test program that prints a report")]

mod documents;
mod instance;
mod load;
mod result;

use std::time::Duration;

use tidegate_testkit::{Server, Store, wait_until};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use documents::{RULE_KEY, build_invalid_document, build_valid_document};
use instance::Instance;
use load::generate_load;
use result::InstanceResult;

const MINUTE: Duration = Duration::from_secs(60);
const OUTAGE_DURATION: Duration = Duration::from_secs(3);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), String> {
    let Some((store, minutes)) = parse_arguments() else {
        return Err(format!("usage: scripts/soak [STORE [MINUTES]], with one of {:?} and 3 to 60", Store::ALL));
    };
    let mut server = Server::start(store).await;
    server.put(RULE_KEY, &build_valid_document(0, 0)).await;
    let instances = [Instance::start(&server).await, Instance::start(&server).await, Instance::start(&server).await];

    let start_time = Instant::now();
    // The load runs two seconds longer, so that the last usage sample is also taken under load.
    let load_deadline = start_time + minutes * MINUTE + Duration::from_secs(2);
    let load_tasks =
        instances.each_ref().map(|instance| tokio::spawn(generate_load(instance.url.clone(), load_deadline)));

    let mut version = 1;
    let mut usage_samples = Vec::new();
    println!("| Minute | Changes | Memory, KiB | Descriptors |\n|---|---|---|---|");
    for minute in 1..=minutes {
        version = update_rules_with_outage(&mut server, version, start_time + minute * MINUTE).await;
        let usages = instances.each_ref().map(Instance::read_usage);
        let memory_kib = usages.map(|usage| usage.memory_kib);
        let descriptor_counts = usages.map(|usage| usage.descriptor_count);
        println!("| {minute} | {version} | {memory_kib:?} | {descriptor_counts:?} |");
        usage_samples.push(usages);
    }

    let propagation_time = propagate_final_document(&server, &instances, version).await;
    println!("\nAll instances applied the last revision after {propagation_time:.0?}.\n");

    let last_sample_index = usage_samples.len() - 1;
    let mut errors = Vec::new();
    InstanceResult::print_header();
    for (index, (instance, load_task)) in instances.iter().zip(load_tasks).enumerate() {
        let result = InstanceResult {
            binding_status: instance.fetch_binding_status().await,
            load: load_task.await.unwrap(),
            midpoint_usage: usage_samples[last_sample_index / 2][index],
            final_usage: usage_samples[last_sample_index][index],
        };
        result.print_row(index);
        for violation in result.list_violations(minutes, version) {
            errors.push(format!("instance {index}: {violation}"));
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
}

/// Returns the store and the duration in minutes, or `None` if an argument is invalid.
fn parse_arguments() -> Option<(Store, u32)> {
    let mut arguments = std::env::args().skip(1);
    let store_name = arguments.next().unwrap_or_else(|| "nacos".to_owned());
    let store = Store::ALL.iter().find(|store| format!("{store:?}").eq_ignore_ascii_case(&store_name))?;
    let minutes = arguments.next().as_deref().unwrap_or("10").parse().ok()?;
    (3..=60).contains(&minutes).then_some((*store, minutes))
}

/// Writes a new document every 100 ms until `deadline`, and crashes the store 30 seconds before it. Returns the next
/// version.
async fn update_rules_with_outage(server: &mut Server, mut version: usize, deadline: Instant) -> usize {
    let crash_time = deadline - MINUTE / 2;
    let mut has_crashed = false;
    let mut ticker = interval(Duration::from_millis(100));
    ticker.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while ticker.tick().await < deadline {
        if !has_crashed && crash_time < Instant::now() {
            has_crashed = true;
            server.kill();
            sleep(OUTAGE_DURATION).await;
            server.start_process().await;
        }
        let document = if version % 10 == 9 {
            build_invalid_document(version)
        } else {
            build_valid_document(version, version % 20)
        };
        server.put(RULE_KEY, &document).await;
        version += 1;
    }
    version
}

/// Writes the last document, and returns the time until every instance has applied it.
async fn propagate_final_document(server: &Server, instances: &[Instance], version: usize) -> Duration {
    // The rule count identifies this document: no earlier version has 100 rules.
    server.put(RULE_KEY, &build_valid_document(version, 96)).await;
    let write_time = Instant::now();
    for instance in instances {
        let check_applied = async || {
            let status = instance.fetch_binding_status().await;
            (status["rules"] == 100 && status["state"] == "applied").then_some(())
        };
        wait_until("every instance to apply the last revision", Duration::from_secs(10), check_applied).await;
    }
    write_time.elapsed()
}
