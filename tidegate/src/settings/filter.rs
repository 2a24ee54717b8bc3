//! The settings of the server layer, which Spring Cloud Alibaba calls the filter.

use http::HeaderName;
use tidegate_engine::Engine;
use tidegate_middleware::ServerLayer;
use tidegate_rules::IpRange;
use tidegate_settings::{Section, SettingsError};

#[derive(Debug, Default)]
pub(crate) struct FilterSettings {
    is_disabled: bool,
    url_patterns: Option<Vec<String>>,
    /// Whether resource names start with the HTTP method.
    includes_method: bool,
    has_entrance_per_resource: bool,
    origin_header: Option<HeaderName>,
    trusted_proxies: Vec<IpRange>,
}

impl FilterSettings {
    pub(super) fn from_root(root: &Section<'_>) -> Result<Self, SettingsError> {
        let section = root.get_section("filter");
        Ok(Self {
            is_disabled: section.get_flag("enabled")? == Some(false),
            url_patterns: section.get_list("url-patterns")?,
            includes_method: root.get_flag("http-method-specify")? == Some(true),
            has_entrance_per_resource: root.get_flag("web-context-unify")? == Some(false),
            origin_header: section.parse_value("origin-header", str::parse)?,
            trusted_proxies: section.get_networks("trusted-proxies")?,
        })
    }

    pub(crate) fn build_layer(&self, engine: &Engine) -> ServerLayer {
        let mut layer = ServerLayer::new(engine).enabled(!self.is_disabled).with_method(self.includes_method);
        if let Some(patterns) = &self.url_patterns {
            layer = layer.only_paths(patterns);
        }
        if let Some(header) = &self.origin_header {
            layer = layer.origin_header(header.clone());
        }
        if self.has_entrance_per_resource {
            layer = layer.entrance_per_resource();
        }
        layer.trusted_proxies(self.trusted_proxies.clone())
    }
}
