//! The keys of an `etcd` binding.

use tidegate_datasource_core::{Binding, Tls};
use tidegate_datasource_etcd::Etcd;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::addresses::read_addresses;
use crate::settings::stores::context::StoreContext;
use crate::settings::stores::login::{Login, read_login};
use crate::settings::stores::tls::read_tls;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    section.ignore_keys(&["authority"]);
    let endpoints = read_addresses(section, "endpoints")?.unwrap_or_else(|| vec!["127.0.0.1:2379".to_owned()]);
    let tls = read_tls(section, &endpoints, &[], context.base_directory)?;
    let login = read_login(section, "etcd", "user", "password")?;
    let client = context.get_or_create_client(EtcdConfig { endpoints, tls, login }, EtcdConfig::create_client);
    Ok(Binding::new(name, client.source(section.get_required_text("rule-key")?)))
}

#[derive(PartialEq)]
struct EtcdConfig {
    endpoints: Vec<String>,
    tls: Option<Tls>,
    login: Option<Login>,
}

impl EtcdConfig {
    fn create_client(&self) -> Etcd {
        let mut client = Etcd::new(&self.endpoints);
        if let Some(tls) = &self.tls {
            client = client.tls(tls.clone());
        }
        if let Some(login) = &self.login {
            client = client.login(&login.user, login.password.clone());
        }
        client
    }
}
