//! `console` with 256 descriptors, under 300 silent connections.

use std::net::Ipv4Addr;
use std::time::Duration;

use tidegate_datasource_core::build_http_client;
use tidegate_testkit::{Process, SilentConnections, limit_descriptors, wait_until};

use crate::fixture::CliFixture;

/// Shorter than the stall timeout, so that no check passes only because the silent connections have timed out.
const TIMEOUT: Duration = Duration::from_secs(5);
const REPORT_TOKEN: &str = "report-0123456789abcdef";

#[tokio::test]
async fn silent_connections_block_neither_users_nor_reports_nor_file_binding() {
    let settings = format!("app: shop\ndatasource.dev.file.file: rules.json\ntransport.console-token: {REPORT_TOKEN}");
    let cli = CliFixture::with_files(&[("tidegate.yaml", &settings), ("rules.json", "[]")]);
    let command = cli.build_command("console --config tidegate.yaml --listen 127.0.0.1:0");
    let console = Process::spawn(&mut limit_descriptors(&command, 256));
    let line = console.wait_for_line("is at http://127.0.0.1:").await;
    let login_url = line.rsplit(' ').next().unwrap();
    let base_url = login_url.split("/login").next().unwrap();
    let port = base_url.rsplit(':').next().unwrap().parse().unwrap();
    // Each request has a new connection, and no redirect is followed.
    let client = build_http_client(None).unwrap().pool_max_idle_per_host(0).timeout(TIMEOUT).build().unwrap();

    let head = "POST /save HTTP/1.1\r\nHost: localhost\r\n";
    let half_body = format!("{head}Content-Length: 60000\r\n\r\n{}", "x".repeat(30_000));
    for (index, partial_request) in ["", head, &half_body].into_iter().enumerate() {
        let connections = SilentConnections::open(Ipv4Addr::LOCALHOST, port, 300, partial_request).await;

        let login = client.get(login_url).send().await.unwrap();
        let cookie = login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let resource = format!("resource-{index}");
        cli.write_file("rules.json", &format!(r#"[{{"resource": "{resource}", "count": 1}}]"#));
        wait_until("the page to show the file's rule", TIMEOUT, async || {
            let response = client.get(base_url).header("cookie", cookie).send().await.unwrap();
            response.text().await.unwrap().contains(&resource).then_some(())
        })
        .await;
        let report = client.post(format!("{base_url}/api/report")).bearer_auth(REPORT_TOKEN);
        let response = report.body(r#"{"version": 1, "app": "shop", "instance": "a"}"#).send().await.unwrap();
        assert_eq!(response.status(), 204);

        connections.wait_for_open_count(128, TIMEOUT).await;
    }
}
