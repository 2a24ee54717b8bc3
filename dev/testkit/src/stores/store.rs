use super::consul::ConsulDriver;
use super::driver::Driver;
use super::etcd::EtcdDriver;
use super::nacos::driver::NacosDriver;
use super::nacos::launch::NACOS_USER;
use super::redis::RedisDriver;
use super::zookeeper::ZooKeeperDriver;
use crate::credentials::USER;

/// A store that tests can run a server of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// The Nacos server of [`NacosKind::detect`](crate::NacosKind::detect). Its keys are data ids in the group `G`.
    Nacos,
    /// etcd.
    Etcd,
    /// Consul.
    Consul,
    /// ZooKeeper. Its keys are nodes under `/rules`.
    ZooKeeper,
    /// Redis. The notification channel of a key has the key's name.
    Redis,
}

impl Store {
    /// All stores.
    pub const ALL: [Self; 5] = [Self::Nacos, Self::Etcd, Self::Consul, Self::ZooKeeper, Self::Redis];

    /// Formats the settings of a binding to `key` on the server at `port`, as one line of YAML.
    ///
    /// `extra_keys` is appended to the binding's flow mapping, for example `rule-type: flow, mode: shadow`.
    pub fn format_settings(self, port: u16, key: &str, extra_keys: &str) -> String {
        match self {
            Self::Nacos => {
                format!("nacos: {{server-addr: '127.0.0.1:{port}', group-id: G, data-id: {key}, {extra_keys}}}")
            }
            Self::Etcd => format!("etcd: {{endpoints: '127.0.0.1:{port}', rule-key: {key}, {extra_keys}}}"),
            Self::Consul => format!("consul: {{host: 127.0.0.1, port: {port}, rule-key: {key}, {extra_keys}}}"),
            Self::ZooKeeper => {
                format!("zk: {{server-addr: '127.0.0.1:{port}', group-id: rules, data-id: {key}, {extra_keys}}}")
            }
            Self::Redis => format!(
                "redis: {{host: 127.0.0.1, port: {port}, rule-key: {key}, channel: {key}, master-id: unused, \
                 {extra_keys}}}"
            ),
        }
    }

    /// Formats the settings keys that log in to a secured server with `password`.
    pub fn format_credentials(self, password: &str) -> String {
        match self {
            Self::Nacos => format!("username: {NACOS_USER}, password: {password}"),
            Self::ZooKeeper => format!("username: {USER}, password: {password}"),
            Self::Etcd => format!("user: {USER}, password: {password}"),
            Self::Consul => format!("token: {password}"),
            Self::Redis => format!("password: {password}"),
        }
    }

    pub(crate) fn driver(self) -> &'static dyn Driver {
        match self {
            Self::Nacos => &NacosDriver,
            Self::Etcd => &EtcdDriver,
            Self::Consul => &ConsulDriver,
            Self::ZooKeeper => &ZooKeeperDriver,
            Self::Redis => &RedisDriver,
        }
    }
}
