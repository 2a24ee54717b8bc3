//! One driver for each store, which launches its server and calls its native API.

pub(crate) mod consul;
pub(crate) mod context;
mod driver;
pub(crate) mod etcd;
pub(crate) mod nacos;
mod redis;
pub(crate) mod store;
mod zookeeper;
