//! Code that the example programs share.

mod orders;
mod startup;

pub use orders::{ProviderHealth, build_orders_router};
pub use startup::{BoxError, serve_with_peer_address, start_example};

/// Runs the Rust code blocks of the manual as doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal),* $(,)?) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        clients: "docs/clients.md",
        commands: "docs/commands.md",
        custom_sources: "docs/custom-sources.md",
        engine: "docs/engine.md",
        monitoring: "docs/monitoring.md",
        services: "docs/services.md",
        settings: "docs/settings.md",
        sources: "docs/sources.md",
    }
}
