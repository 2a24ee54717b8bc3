//! Alibaba Sentinel's rules for Rust services, updated live from a configuration store.
//!
//! ```no_run
//! # async fn load_user(id: u64) -> std::io::Result<String> { todo!() }
//! # async fn example(id: u64) -> Result<(), Box<dyn std::error::Error>> {
//! let gate = tidegate::Tidegate::from_config_file("tidegate.yaml").await?;
//! let users = gate.resource("getUserById");
//! let user = users.run(load_user(id)).await?; // records success, error or cancellation
//! let entry = users.try_enter()?; // manual form: the call ends when `entry` is dropped
//! # Ok(()) }
//! ```
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `file` | Rules from a local file | yes |
//! | `nacos` | Rules from Nacos | yes |
//! | `server` | The tower layer for axum, tonic and hyper | yes |
//! | `client`, `reqwest` | The layer for calls to other services: on hyper and tonic, and on reqwest | no |
//! | `macros` | [`#[guard]`](macro@guard) | yes |
//! | `admin` | Status, Prometheus metrics, reports to the console, and the Sentinel Dashboard | yes |
//! | `consul` | Rules from Consul | yes |
//! | `zookeeper`, `redis`, `apollo` | Rules from ZooKeeper, Redis and Apollo | no |
//! | `nacos-sdk` | Rules through a nacos-sdk `ConfigService` that the application already has | no |
//! | `cluster` | Cluster-wide limits on Redis | no |
//! | `tls` | TLS to Nacos, etcd, Consul, Redis and Apollo | no |
//! | `etcd` | Rules from etcd. Needs `protoc` to build | no |

#[cfg(feature = "macros")]
#[doc(hidden)]
#[path = "guard.rs"]
pub mod __guard;
mod builder;
#[cfg(feature = "cluster")]
mod cluster;
mod error;
mod gate;
mod host;
mod outbound;
mod settings;

#[cfg(feature = "macros")]
pub use __guard::{AlreadyInstalled, install};
pub use builder::Builder;
pub use error::Error;
pub use gate::Tidegate;
#[doc(hidden)]
pub use settings::console::ConsoleUser;
pub use settings::model::Settings;
pub use tidegate_datasource_core::{Binding, BindingStatus, Instance, Mode, StartError, State, Status};
pub use tidegate_engine::{Arg, BlockKind, Blocked, Call, Engine, Entry, Resource, RunError, Scope, Verdict};
/// Guards a function or method, as Java's `@SentinelResource` does.
///
/// ```
/// use tidegate::{Blocked, RunError};
///
/// #[tidegate::guard("getUserById", args(id), on_block = report_blocked, fallback = get_cached_user)]
/// async fn get_user(id: u64) -> std::io::Result<String> {
///     Err(std::io::Error::other("the database is down"))
/// }
///
/// async fn report_blocked(_id: u64, blocked: Blocked) -> std::io::Result<String> {
///     Err(std::io::Error::other(blocked))
/// }
///
/// async fn get_cached_user(id: u64, _cause: RunError<std::io::Error>) -> std::io::Result<String> {
///     Ok(format!("user {id}, from the cache"))
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let gate = tidegate::Tidegate::builder().start().await?;
/// gate.install()?;
/// assert_eq!(get_user(7).await?, "user 7, from the cache");
/// # Ok(()) }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `"name"` | The resource. By default the function's path, such as `shop::Orders::get` |
/// | `args(a, _, b.c)` | The hot parameters, by position, each a [`ToArg`](engine::ToArg). `_` is null |
/// | `on_block = f` | Handles a blocked call. It takes the function's parameters, then a [`Blocked`] |
/// | `fallback = f` | Handles an `Err`, and a blocked call if there is no `on_block`. It takes the parameters, then a [`RunError`]. Parameters that are not references are cloned for it |
/// | `ignore = p` | An `Err` for which `p(&error)` is true counts as a success, and gets no fallback |
/// | `inbound` | System rules apply |
/// | `blocking` | A function that is not async waits in a queue by sleeping, instead of being blocked |
///
/// A handler has the function's return type, and is async if the function is. With neither handler, the
/// function must return a `Result` whose error is `From<Blocked>`.
///
/// # Panics
///
/// A guarded function panics if it is called before [`Tidegate::install`] or [`install`].
#[cfg(feature = "macros")]
pub use tidegate_macros::guard;
pub use tidegate_outbound::{Command, CommandError, Registration};
pub use tidegate_settings::SettingsError;

/// Status, metrics and the Sentinel Dashboard.
#[cfg(feature = "admin")]
pub mod admin {
    pub use tidegate_admin::Admin;
}

/// An engine without data sources, custom checks, and statistics.
pub mod engine {
    pub use tidegate_engine::{
        BreakerChange, BreakerState, BuildError, CallInfo, Engine, EngineBuilder, HostReading, ManualClock, Reporter,
        Stats, ToArg,
    };
}

/// The tower layers, and commands.
pub mod middleware {
    #[cfg(feature = "server")]
    pub use tidegate_middleware::ServerLayer;
    pub use tidegate_outbound::Commands;
    #[cfg(feature = "client")]
    pub use tidegate_outbound::{Balanced, ClientBody, ClientError, ClientLayer, RequestHead};
    #[cfg(feature = "server")]
    pub use tidegate_rules::IpRange;
}

/// Typed rules, and the documents that hold them.
///
/// The crate `tidegate-rules` also has the types of gateway rules, ServiceComb policies and diagnostics.
pub mod rules {
    pub use tidegate_rules::{
        AuthorityRule, AuthorityStrategy, Change, ClusterConfig, ControlBehavior, Decoder, DegradeGrade, DegradeRule,
        EditError, FlowRule, FlowStrategy, Format, Grade, ParamFlowItem, ParamFlowRule, Rule, RuleSet, RuleType,
        SystemRule, ThresholdType, ValidationError,
    };
}

/// The stores that rules come from, and the traits for writing a data source or a registry.
pub mod source {
    #[cfg(feature = "apollo")]
    pub use tidegate_datasource_apollo::Apollo;
    #[cfg(feature = "consul")]
    pub use tidegate_datasource_consul::Consul;
    pub use tidegate_datasource_core::{
        Bytes, ChangeError, CompareAndSwap, Discovery, Fetched, Hints, MemorySource, ReadableDataSource, Revision,
        SourceError, Tls, WritableDataSource, WriteError, async_trait, suite,
    };
    #[cfg(feature = "etcd")]
    pub use tidegate_datasource_etcd::Etcd;
    #[cfg(feature = "file")]
    pub use tidegate_datasource_file::FileSource;
    #[cfg(feature = "nacos")]
    pub use tidegate_datasource_nacos::Nacos;
    #[cfg(feature = "nacos-sdk")]
    pub use tidegate_datasource_nacos::NacosSdkSource;
    #[cfg(feature = "redis")]
    pub use tidegate_datasource_redis::Redis;
    #[cfg(feature = "zookeeper")]
    pub use tidegate_datasource_zookeeper::{NodeAccess, ZooKeeper};
}
