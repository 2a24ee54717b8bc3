//! Settings, startup, write-back and service discovery.

use tidegate::middleware::ClientLayer;
use tidegate::{Settings, Tidegate};
use tidegate_datasource_core::{Binding, Instance};
use tidegate_engine::Engine;
use tidegate_rules::{Change, FlowRule};

use super::case::{Case, block_on, measure_operation};
use super::inputs::{build_array, build_bundle, build_flow_rule, create_memory_binding};

pub(super) const CASES: &[Case] = &[
    Case::new("Read settings with N bindings", 10, measure_binding_settings),
    Case::new("Read a Spring file with N other keys", 300, measure_spring_properties),
    Case::new("Start with N bindings of 100 rules", 10, measure_startup),
    Case::new("`change`: add one to N rules, and remove it", 500, measure_write_back),
    Case::new("Replace one of N instances", 100, measure_instance_update),
];

fn measure_binding_settings(binding_count: usize) -> f64 {
    let mut settings = "state-dir: .\ndatasource:\n".to_owned();
    for index in 0..binding_count {
        settings += &format!("  rules{index}:\n    nacos: {{data-id: shop{index}, rule-type: flow}}\n");
    }
    measure_settings_file("tidegate.yaml", &settings)
}

fn measure_spring_properties(unrelated_key_count: usize) -> f64 {
    let mut properties = String::new();
    for index in 0..unrelated_key_count {
        properties += &format!("mall.shops.shop{}.hosts[{}]=10.0.0.{index}\n", index / 3, index % 3);
    }
    properties += "spring.cloud.sentinel.datasource.dev.file.file=rules.json\n";
    measure_settings_file("application.properties", &properties)
}

fn measure_settings_file(file_name: &str, content: &str) -> f64 {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(file_name), content).unwrap();
    measure_operation(|| assert!(!Settings::from_file(directory.path().join(file_name)).unwrap().bindings().is_empty()))
}

fn measure_startup(binding_count: usize) -> f64 {
    let mut bindings = Vec::new();
    for binding_index in 0..binding_count {
        let rules = build_array(100, |rule_index| build_flow_rule(100 * binding_index + rule_index));
        bindings.push(create_memory_binding(&format!("rules{binding_index}"), &rules.to_string()));
    }
    measure_operation(|| block_on(async { start_gate(&bindings).await.shutdown().await }))
}

fn measure_write_back(rule_count: usize) -> f64 {
    let gate = block_on(start_gate(&[create_memory_binding("rules", &build_bundle(rule_count))]));
    let rule = FlowRule::qps("new", 1.0);
    let changes = [Change::Add(rule.clone().into()), Change::Remove(rule.into())];
    measure_operation(|| changes.each_ref().map(|change| block_on(gate.change(change)).unwrap()))
}

fn measure_instance_update(instance_count: usize) -> f64 {
    let layer = ClientLayer::new(&Engine::new(), "orders");
    let instances: Vec<_> =
        (1..=instance_count as u16 + 1).map(|port| Instance::new("10.1.0.9", port).unwrap()).collect();
    let mut instance_lists = instances.windows(instance_count).cycle();
    measure_operation(|| layer.set_instances(instance_lists.next().unwrap()))
}

async fn start_gate(bindings: &[Binding]) -> Tidegate {
    // The state directory is a file, so that no snapshot is written and disk I/O is not measured.
    let mut builder = Tidegate::builder().state_dir(std::env::current_exe().unwrap());
    for binding in bindings {
        builder = builder.binding(binding.clone());
    }
    builder.start().await.unwrap()
}
