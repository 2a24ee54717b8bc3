//! Nacos: Alibaba's server if `NACOS_HOME` names an installation, and otherwise r-nacos.

pub(crate) mod api;
pub(crate) mod driver;
pub(crate) mod java_client;
pub(crate) mod launch;
