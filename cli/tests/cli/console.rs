//! `console`.

use tidegate_datasource_core::build_http_client;
use tidegate_testkit::Process;

use crate::fixture::CliFixture;

#[tokio::test]
async fn console_prints_a_working_login_url() {
    let cli = CliFixture::with_files(&[
        ("tidegate.yaml", "app: shop\ndatasource.dev.file.file: rules.json"),
        ("rules.json", "[]"),
    ]);
    let console = Process::spawn(&mut cli.build_command("console --config tidegate.yaml --listen 127.0.0.1:0"));
    let line = console.wait_for_line("is at http://127.0.0.1:").await;
    let login_url = line.rsplit(' ').next().unwrap();
    let base_url = login_url.split("/login").next().unwrap();
    // This client does not follow redirects.
    let client = build_http_client(None).unwrap().build().unwrap();
    assert_eq!(client.get(login_url).send().await.unwrap().status(), 303);
    assert_eq!(client.get(base_url).send().await.unwrap().status(), 401);

    let duplicate_output =
        cli.run_command("console --config tidegate.yaml --config tidegate.yaml --listen 127.0.0.1:0");
    assert!(duplicate_output.stderr.contains("two settings files"));
    assert!(cli.run_command("console --help").stdout.contains("[default: 127.0.0.1:8700]"));
}
