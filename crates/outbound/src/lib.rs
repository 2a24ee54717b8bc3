//! Outbound calls: discovery, load balancing, retries, the client layer and commands.
//!
//! | Feature | Adds |
//! |---|---|
//! | `client` | `ClientLayer`, for hyper and tonic |
//! | `reqwest` | The same layer as a `reqwest_middleware::Middleware` |

#[cfg(feature = "client")]
#[doc(hidden)]
pub mod balancer;
#[cfg(feature = "client")]
mod client;
mod command;
mod discovery;
mod registration;
mod retry;
mod timeout;

#[cfg(feature = "client")]
pub use client::{
    error::ClientError, layer::ClientLayer, request_body::ClientBody, request_head::RequestHead,
    response_body::BalancedBody, service::Balanced,
};
pub use command::cached::Cached;
pub use command::error::CommandError;
pub use command::execution::Execution;
pub use command::handle::{Command, Commands};
pub use command::work::Work;
pub use discovery::watch_instances;
pub use registration::Registration;
