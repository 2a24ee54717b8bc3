//! The keys of each kind of store. A shared module is compiled only if a store that uses it is enabled.

pub(super) mod context;
pub(super) mod kinds;

#[cfg(feature = "apollo")]
mod apollo;
#[cfg(feature = "consul")]
mod consul;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "file")]
mod file;
#[cfg(feature = "nacos")]
pub(super) mod nacos;
#[cfg(feature = "redis")]
pub(super) mod redis;
#[cfg(feature = "zookeeper")]
pub(super) mod zookeeper;

#[cfg(any(feature = "consul", feature = "etcd", feature = "redis"))]
mod addresses;
#[cfg(any(feature = "consul", feature = "redis"))]
mod endpoint;
#[cfg(any(feature = "etcd", feature = "nacos", feature = "zookeeper"))]
mod login;
#[cfg(any(
    feature = "apollo",
    feature = "consul",
    feature = "etcd",
    feature = "nacos",
    feature = "redis",
    feature = "zookeeper"
))]
mod pair;
#[cfg(any(feature = "apollo", feature = "consul", feature = "etcd", feature = "nacos", feature = "redis"))]
mod tls;
