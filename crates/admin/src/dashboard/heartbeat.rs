//! The periodic request that registers this instance with the dashboard.

use std::error::Error;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use tidegate_datasource_core::build_http_client;

use super::session::{CLIENT_VERSION, DashboardSession};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct HeartbeatResponse {
    success: bool,
    #[serde(rename = "msg")]
    message: Option<String>,
}

/// Sends heartbeats, and records their results in the dashboard status, until the future is dropped.
pub(super) async fn run_heartbeat_loop(session: &DashboardSession) {
    let DashboardSession { admin, options, .. } = session;
    loop {
        match send_heartbeat(session).await {
            Ok(()) => {
                admin.update_dashboard_status(|status| {
                    status.registered_since.get_or_insert_with(SystemTime::now);
                });
                admin.set_dashboard_error(None);
            }
            Err(error) => {
                admin.update_dashboard_status(|status| status.registered_since = None);
                admin.set_dashboard_error(Some(format!(
                    "the heartbeat to the dashboard at {}:{} failed: {}",
                    options.host,
                    options.dashboard_port,
                    find_root_cause(&*error)
                )));
            }
        }
        tokio::time::sleep(options.heartbeat_interval).await;
    }
}

fn find_root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

async fn send_heartbeat(session: &DashboardSession) -> Result<(), Box<dyn Error + Send + Sync>> {
    let DashboardSession { admin, options, announced_address, allowlist, .. } = session;
    // The host is resolved for every heartbeat, because the dashboard's address can change.
    let dashboard_addresses = options.resolve_dashboard_addresses().await?;
    allowlist.set_dashboard_ips(dashboard_addresses.iter().map(|address| address.ip()).collect());
    let http_client = build_http_client(None)?
        .resolve_to_addrs(&options.host, &dashboard_addresses)
        .timeout(REQUEST_TIMEOUT)
        .build()?;

    let url = format!("http://{}:{}{}/registry/machine", options.host, options.dashboard_port, options.context_path);
    let form = [
        ("app", admin.app.clone()),
        ("app_type", u8::from(options.gateway).to_string()),
        ("v", CLIENT_VERSION.to_owned()),
        ("version", SystemTime::UNIX_EPOCH.elapsed()?.as_millis().to_string()),
        ("hostname", options.hostname.clone().unwrap_or_default()),
        ("ip", announced_address.ip().to_string()),
        ("port", announced_address.port().to_string()),
    ];
    let body = http_client.post(url).form(&form).send().await?.error_for_status()?.bytes().await?;

    // The dashboard also responds with status 200 when it rejects a heartbeat.
    let response: HeartbeatResponse =
        serde_json::from_slice(&body).map_err(|_| "the response is not from a Sentinel Dashboard")?;
    if !response.success {
        return Err(format!("the dashboard rejected it: {:?}", response.message.unwrap_or_default()).into());
    }
    Ok(())
}
