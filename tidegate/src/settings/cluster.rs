//! The `cluster` section, which configures cluster limits.

use tidegate_settings::{Section, SettingsError};

#[cfg(feature = "cluster")]
use crate::cluster::ClusterOptions;
#[cfg(not(feature = "cluster"))]
use crate::settings::features::describe_missing_feature;
use crate::settings::model::Settings;
use crate::settings::stores::context::StoreContext;
#[cfg(feature = "cluster")]
use crate::settings::stores::redis;

/// Reads the cluster options. Call it after the bindings are read, because it updates them.
#[cfg(feature = "cluster")]
pub(super) fn read_cluster_settings(
    section: &Section<'_>,
    context: &StoreContext<'_>,
    settings: &mut Settings,
) -> Result<(), SettingsError> {
    let redis_section = section.get_section("redis");
    let namespace = section.get_text("namespace")?;
    let timeout = section.get_duration("timeout")?;
    if !redis_section.has_any_key() {
        return Ok(());
    }
    let mut options = ClusterOptions::new(redis::read_client(&redis_section, context)?);
    options.namespace = namespace;
    options.timeout = timeout.unwrap_or(options.timeout);
    settings.cluster = Some(options);
    settings.bindings = settings.bindings.drain(..).map(|binding| binding.with_cluster(true)).collect();
    Ok(())
}

/// Rejects `cluster.redis`, and accepts the keys that have no effect without it.
#[cfg(not(feature = "cluster"))]
pub(super) fn read_cluster_settings(
    section: &Section<'_>,
    _context: &StoreContext<'_>,
    _settings: &mut Settings,
) -> Result<(), SettingsError> {
    section.ignore_keys(&["namespace", "timeout"]);
    if section.get_section("redis").has_any_key() {
        return Err(section.create_error("redis", describe_missing_feature("cluster")));
    }
    Ok(())
}
