//! Tidegate rules from Redis or Valkey. As in Java Sentinel, a key contains the document, and each change is
//! published to a channel.
//!
//! ```
//! use tidegate_datasource_core::Binding;
//! use tidegate_datasource_redis::Redis;
//!
//! let redis = Redis::new("127.0.0.1", 6379).login(None, "secret");
//! let binding = Binding::new("flow", redis.source("rules:flow", "rules:flow:changed"));
//! ```

mod address;
mod client;
mod error;
mod script;
mod sentinel;
mod source;
mod transport;

pub use client::Redis;
pub use source::RedisSource;
