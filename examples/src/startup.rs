//! Command-line options, logging and the listener.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use axum::Router;
use clap::Parser;
use tidegate::Tidegate;
use tokio::net::TcpListener;

/// An error of any type.
pub type BoxError = Box<dyn std::error::Error>;

/// An example service, guarded by Tidegate.
#[derive(Debug, Parser)]
struct Options {
    /// The settings file, instead of the example's default; try examples/nacos.yaml or examples/etcd.yaml
    #[arg(long)]
    config: Option<PathBuf>,
    /// The port on 127.0.0.1, instead of the example's default; 0 selects a free port
    #[arg(long)]
    port: Option<u16>,
}

/// Parses the command line, initializes logging, starts Tidegate and binds a loopback listener.
///
/// `--config` overrides `default_config`, which is relative to the `examples` directory, and `--port` overrides
/// `default_port`.
///
/// # Errors
///
/// Returns an error if Tidegate fails to start or the port cannot be bound.
///
/// # Panics
///
/// Panics if a global tracing subscriber is already set.
pub async fn start_example(default_config: &str, default_port: u16) -> Result<(Tidegate, TcpListener), BoxError> {
    let options = Options::parse();
    init_logging();

    let config_path = options.config.unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join(default_config));
    let gate = Tidegate::from_config_file(config_path).await?;
    let port = options.port.unwrap_or(default_port);
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .map_err(|error| format!("cannot listen on port {port}: {error}; choose another with --port"))?;
    Ok((gate, listener))
}

/// Serves `app`, and attaches the peer address to each request. Gateway rules that match the client IP need it.
///
/// # Errors
///
/// Returns the error of `axum::serve`.
pub async fn serve_with_peer_address(listener: TcpListener, app: Router) -> io::Result<()> {
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await
}

fn init_logging() {
    tracing_subscriber::fmt()
        .with_env_filter("tidegate=info")
        .with_target(false)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        .init();
}
