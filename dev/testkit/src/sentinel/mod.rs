//! Alibaba's Sentinel Dashboard, and a Java service that Sentinel protects.

pub(crate) mod dashboard;
pub(crate) mod service;
