//! Opens the command port, and runs its server and the heartbeat loop.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, UdpSocket};

use super::commands::build_command_router;
use super::heartbeat::run_heartbeat_loop;
use super::options::DashboardOptions;
use super::session::DashboardSession;
use crate::http_server::accept_loop::serve_http;
use crate::state::AdminState;

/// The number of ports above the configured port that are tried if it is in use.
const FALLBACK_PORT_COUNT: u16 = 100;
/// The command port shares the descriptors of the service. A dashboard sends only a few requests at a time.
const MAX_CONNECTIONS: usize = 32;

struct CommandPort {
    listener: TcpListener,
    announced_address: SocketAddr,
}

/// Serves the dashboard protocol until the future is dropped.
pub(crate) async fn serve_dashboard(admin: Arc<AdminState>, options: DashboardOptions) {
    let CommandPort { listener, announced_address } = loop {
        match open_command_port(&options).await {
            Ok(command_port) => break command_port,
            Err(error) => {
                let message = format!("cannot open the command port for the dashboard at {}: {error}", options.host);
                admin.set_dashboard_error(Some(message));
            }
        }
        tokio::time::sleep(options.heartbeat_interval).await;
    };
    tracing::info!(announced = %announced_address, write_back = options.write_back, "serving the Sentinel Dashboard");
    admin.update_dashboard_status(|status| status.address = Some(announced_address));

    let session = Arc::new(DashboardSession::new(admin, options, announced_address));
    // A dashboard that knew the previous process on this port connects before the first heartbeat. If the host does not
    // resolve, that heartbeat reports the error.
    if let Ok(addresses) = session.options.resolve_dashboard_addresses().await {
        session.allowlist.set_dashboard_ips(addresses.iter().map(SocketAddr::ip).collect());
    }
    let router = build_command_router(Arc::clone(&session));
    let server = serve_http(listener, router, MAX_CONNECTIONS, |peer| session.allowlist.authorize_peer(peer));
    // Neither future completes.
    tokio::join!(server, run_heartbeat_loop(&session));
}

async fn open_command_port(options: &DashboardOptions) -> io::Result<CommandPort> {
    let announced_ip = match options.client_ip {
        Some(client_ip) => client_ip,
        None => detect_local_ip(options).await?,
    };
    let bind_ip = options.bind.unwrap_or(announced_ip);
    for port in options.port..=options.port.saturating_add(FALLBACK_PORT_COUNT) {
        match TcpListener::bind((bind_ip, port)).await {
            Ok(listener) => {
                let announced_address = SocketAddr::new(announced_ip, listener.local_addr()?.port());
                return Ok(CommandPort { listener, announced_address });
            }
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            Err(error) => {
                let message = format!("{error}; if {announced_ip} is not a local address, set `transport.bind`");
                return Err(io::Error::other(message));
            }
        }
    }
    Err(io::Error::other(format!(
        "port {} and the {FALLBACK_PORT_COUNT} ports above it are in use; set `transport.port`",
        options.port
    )))
}

/// Returns the local IPv4 address of the route to the dashboard. An IPv6 address would not work, because the dashboard
/// inserts it into URLs without brackets.
async fn detect_local_ip(options: &DashboardOptions) -> io::Result<IpAddr> {
    let dashboard_address = options
        .resolve_dashboard_addresses()
        .await?
        .into_iter()
        .find(SocketAddr::is_ipv4)
        .ok_or_else(|| io::Error::other("the dashboard host has no IPv4 address"))?;
    // Connecting a UDP socket selects the route without sending a packet.
    let socket = UdpSocket::bind(("0.0.0.0", 0)).await?;
    socket.connect(dashboard_address).await?;
    Ok(socket.local_addr()?.ip())
}
