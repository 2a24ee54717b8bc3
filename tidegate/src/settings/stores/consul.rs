//! The keys of a `consul` binding.

use tidegate_datasource_consul::Consul;
use tidegate_datasource_core::{Binding, Secret};
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;
use crate::settings::stores::endpoint::{Endpoint, read_endpoint};

const DEFAULT_PORT: u16 = 8500;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    section.ignore_keys(&["wait-timeout-in-second"]);
    let config = ConsulConfig {
        endpoint: read_endpoint(section, DEFAULT_PORT, context.base_directory)?,
        token: section.get_credential("consul", "token")?.map(Secret::from),
    };
    let client = context.get_or_create_client(config, ConsulConfig::create_client);
    Ok(Binding::new(name, client.source(&section.get_required_text("rule-key")?)))
}

#[derive(PartialEq)]
struct ConsulConfig {
    endpoint: Endpoint,
    token: Option<Secret>,
}

impl ConsulConfig {
    fn create_client(&self) -> Consul {
        let mut client = Consul::new(&self.endpoint.host, self.endpoint.port);
        if let Some(tls) = &self.endpoint.tls {
            client = client.tls(tls.clone());
        }
        if let Some(token) = &self.token {
            client = client.token(token.clone());
        }
        client
    }
}
