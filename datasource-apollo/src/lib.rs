//! Tidegate rules from Apollo.
//!
//! The source is read-only: a release would also publish the pending edits of other users, and Apollo has no
//! compare-and-swap.
//!
//! ```
//! use tidegate_datasource_apollo::Apollo;
//! use tidegate_datasource_core::Binding;
//!
//! let apollo = Apollo::new(["http://127.0.0.1:8080"], "shop").access_key("secret");
//! let binding = Binding::read_only("flow", apollo.source("application", "flowRules"));
//! ```

mod client;
mod signature;
mod source;

pub use client::Apollo;
pub use source::ApolloSource;
