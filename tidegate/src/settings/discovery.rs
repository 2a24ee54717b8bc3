//! The `discovery` section: fixed instance lists, and the service registry.

use std::collections::HashMap;
use std::sync::Arc;

use tidegate_datasource_core::{Discovery, Instance};
use tidegate_rules::syntax::normalize_key;
use tidegate_settings::{Section, SettingsError};

#[cfg(not(all(feature = "nacos", feature = "zookeeper")))]
use crate::settings::features::describe_missing_feature;
use crate::settings::stores::context::StoreContext;
#[cfg(feature = "nacos")]
use crate::settings::stores::nacos::create_nacos_registry;
#[cfg(feature = "zookeeper")]
use crate::settings::stores::zookeeper::create_zookeeper_registry;

type RegistryResult = Result<Arc<dyn Discovery>, SettingsError>;

#[derive(Debug)]
pub(crate) struct DiscoverySettings {
    /// The instances under `discovery.fixed` by service name, which is normalized like every key.
    #[cfg_attr(not(feature = "client"), expect(dead_code, reason = "the keys are validated without the client layer"))]
    fixed_instances: HashMap<String, Vec<Instance>>,
    /// An error is deferred until a caller needs the registry.
    pub(crate) registry: RegistryResult,
}

impl Default for DiscoverySettings {
    fn default() -> Self {
        Self { fixed_instances: HashMap::new(), registry: Err(create_no_registry_error()) }
    }
}

impl DiscoverySettings {
    pub(super) fn from_root(root: &Section<'_>, context: &StoreContext<'_>) -> Result<Self, SettingsError> {
        let section = root.get_section("discovery");
        let mut fixed_instances = HashMap::new();
        for (service, service_section) in section.get_section("fixed").list_subsections() {
            fixed_instances.insert(normalize_key(&service), read_instances(&service_section)?);
        }
        let nacos_section = section.get_section("nacos");
        let zookeeper_section = section.get_section("zk");
        let registry = match (nacos_section.has_any_key(), zookeeper_section.has_any_key()) {
            (true, true) => {
                return Err(zookeeper_section.create_section_error("cannot be used together with `discovery.nacos`"));
            }
            (true, false) => Ok(create_nacos_registry(&nacos_section, context)?),
            (false, true) => Ok(create_zookeeper_registry(&zookeeper_section, context)?),
            // An error in a Java service's keys matters only if a registry is needed.
            (false, false) => create_spring_cloud_registry(root, context),
        };
        Ok(Self { fixed_instances, registry })
    }

    #[cfg(feature = "client")]
    pub(crate) fn get_fixed_instances(&self, service: &str) -> Option<&[Instance]> {
        self.fixed_instances.get(&normalize_key(service)).map(Vec::as_slice)
    }
}

/// Reads `discovery.fixed.SERVICE`.
fn read_instances(section: &Section<'_>) -> Result<Vec<Instance>, SettingsError> {
    let is_retryable = section.get_flag("retryable")?.unwrap_or(false);
    section.get_required_text("instances")?;
    let mut instances = Vec::new();
    for address in section.get_list("instances")?.unwrap_or_default() {
        let instance: Instance =
            address.parse().map_err(|error| section.create_invalid_value_error("instances", error))?;
        instances.push(if is_retryable { instance.retryable() } else { instance });
    }
    Ok(instances)
}

/// Creates the registry that a Java service configures under `spring.cloud.nacos` or `spring.cloud.zookeeper`.
fn create_spring_cloud_registry(root: &Section<'_>, context: &StoreContext<'_>) -> RegistryResult {
    let nacos_section = root.select_prefixes(&["spring.cloud.nacos", "spring.cloud.nacos.discovery"]);
    if nacos_section.get_text("server-addr")?.is_some() || nacos_section.get_text("endpoint")?.is_some() {
        return create_nacos_registry(&nacos_section, context);
    }
    let zookeeper_section = root.select_prefixes(&["spring.cloud.zookeeper", "spring.cloud.zookeeper.discovery"]);
    if zookeeper_section.get_text("connect-string")?.is_some() {
        return create_zookeeper_registry(&zookeeper_section, context);
    }
    Err(create_no_registry_error())
}

fn create_no_registry_error() -> SettingsError {
    SettingsError::new(
        "there is no registry; set `discovery.nacos` or `discovery.zk`, or list the service under `discovery.fixed`",
    )
}

#[cfg(not(feature = "nacos"))]
fn create_nacos_registry(section: &Section<'_>, _context: &StoreContext<'_>) -> RegistryResult {
    Err(section.create_section_error(describe_missing_feature("nacos")))
}

#[cfg(not(feature = "zookeeper"))]
fn create_zookeeper_registry(section: &Section<'_>, _context: &StoreContext<'_>) -> RegistryResult {
    Err(section.create_section_error(describe_missing_feature("zookeeper")))
}
