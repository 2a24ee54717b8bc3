//! `get`, `push` and `watch`.

use tidegate_testkit::{Process, Server, Store};

use crate::fixture::CliFixture;

const TWO_RULES: &str = "// agreed\n[{\"resource\": \"a\", \"count\": 1}, {\"resource\": \"b\", \"count\": 1}]\n";
const ONE_RULE: &str = r#"[{"resource": "a", "count": 5}]"#;

async fn verify_push_get_and_watch(source: &str) {
    let cli = CliFixture::with_files(&[
        ("two.json", TWO_RULES),
        ("one.json", ONE_RULE),
        ("invalid.json", "[{}]"),
        ("app.yaml", "datasource.dev.file.file: stored"),
    ]);
    let watcher = Process::spawn(&mut cli.build_command(&format!("watch --json {source}")));
    let run_push = |arguments: &str| cli.run_command(&format!("push {source} {arguments}"));
    let run_get = || cli.run_command(&format!("get {source}"));
    assert!(watcher.wait_for_line("state").await.starts_with(r#"{"state":"missing","rules":0,"#));
    assert_eq!(run_get().exit_code, 1);

    assert_eq!(run_push("two.json").exit_code, 0);
    assert!(watcher.wait_for_line("state").await.starts_with(r#"{"state":"applied","rules":2,"#));
    assert!(run_push("two.json").stdout.contains("already holds"));

    let dry_run_output = run_push("one.json --dry-run");
    assert_eq!(dry_run_output.exit_code, 0);
    assert_eq!(
        dry_run_output.stdout,
        "~ flow \"a\": count 1 -> 5\n\
         - flow \"b\": count 1\n\
         dry run: nothing was written; a push will ask, since it removes 1 rule\n"
    );
    run_push("one.json").assert_failure("--yes");
    run_push("invalid.json --yes").assert_failure("`count` is missing");
    run_push("one.json --yes --type degrade").assert_failure("`timeWindow` is missing");
    assert_eq!(run_get().stdout, TWO_RULES);

    assert_eq!(run_push("one.json --yes").exit_code, 0);
    assert_eq!(run_get().stdout, ONE_RULE);
    assert!(watcher.wait_for_line("state").await.starts_with(r#"{"state":"applied","rules":1,"#));
}

#[tokio::test]
async fn push_get_and_watch_work_on_a_file() {
    verify_push_get_and_watch("stored.json").await;
    verify_push_get_and_watch("--config app.yaml dev").await;
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn push_get_and_watch_work_on_nacos() {
    let server = Server::start(Store::Nacos).await;
    verify_push_get_and_watch(&server.format_url("rules")).await;
}

#[tokio::test]
#[ignore = "needs etcd and the feature etcd: run scripts/test"]
async fn push_get_and_watch_work_on_etcd() {
    let server = Server::start(Store::Etcd).await;
    verify_push_get_and_watch(&server.format_url("/rules/flow")).await;
}

#[tokio::test]
#[ignore = "needs Consul, ZooKeeper and Redis: run scripts/test"]
async fn push_get_and_watch_work_on_consul_zookeeper_and_redis() {
    for store in [Store::Consul, Store::ZooKeeper, Store::Redis] {
        let server = Server::start(store).await;
        verify_push_get_and_watch(&server.format_url("rules")).await;
    }
}

#[tokio::test]
async fn watch_reports_invalid_and_empty_states_with_last_valid_rules() {
    let cli = CliFixture::with_files(&[("rules.json", TWO_RULES)]);
    let watcher = Process::spawn(&mut cli.build_command("watch rules.json"));
    watcher.wait_for_line("applied     2 rules in force").await;
    for (document, expected_line) in [("[{", "invalid     2 rules in force"), ("", "empty       2 rules in force")] {
        cli.write_file("rules.json", document);
        watcher.wait_for_line(expected_line).await;
    }
}

#[test]
fn push_rejects_ambiguous_writes() {
    let cli = CliFixture::with_files(&[
        ("one.json", ONE_RULE),
        ("invalid.json", "[{"),
        ("breaker.json", r#"[{"resource": "a", "count": 5, "timeWindow": 1}]"#),
        ("one.yaml", "- {resource: a, count: 1}"),
        ("app.yaml", "datasource.dev.file: {file: x.json, rule-type: flow}"),
    ]);
    for (arguments, expected_error) in [
        ("invalid.json one.json", "replaces the invalid document"),
        ("new.json one.yaml", "another format"),
        ("--yes one.json breaker.json", "holds flow rules"),
        ("--config app.yaml dve one.json", "no binding \"dve\""),
        ("--config app.yaml --type system dev one.json", "is for flow rules"),
    ] {
        cli.run_command(&format!("push {arguments}")).assert_failure(expected_error);
    }
    assert_eq!(cli.run_command("push --yes --type degrade one.json breaker.json").exit_code, 0);
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn push_requires_confirmation_to_break_java_compatibility() {
    let bundle = format!(r#"{{"flow": {ONE_RULE}, "system": [{{"qps": 9}}]}}"#);
    let cli = CliFixture::with_files(&[
        ("one.json", ONE_RULE),
        ("bundle.json", &bundle),
        ("changed.json", &bundle.replace('9', "10")),
        ("commented.json", &format!("// why\n{bundle}")),
        ("one.xml", "<Rules><FlowRule><resource>a</resource><count>5</count></FlowRule></Rules>"),
    ]);
    let server = Server::start(Store::Redis).await;
    let url = server.format_url("rules");
    let run_push = |arguments: &str| cli.run_command(&format!("push {url} {arguments}"));
    assert_eq!(run_push("one.json").exit_code, 0);
    run_push("bundle.json").assert_failure("reject or misread, so nothing was written");
    assert!(run_push("one.xml").stderr.contains("changes the format"));
    assert_eq!(cli.run_command(&format!("get {url}")).stdout, ONE_RULE);

    assert_eq!(run_push("bundle.json --yes").exit_code, 0);
    assert_eq!(run_push("changed.json").exit_code, 0);
    assert_eq!(run_push("commented.json").exit_code, 1);
    cli.run_command("push one.json bundle.json").assert_failure("turns the list into a bundle");
}

#[tokio::test]
#[ignore = "needs Alibaba's Nacos: run scripts/test with NACOS_HOME"]
async fn commands_report_a_nacos_beta_release_and_a_lost_description() {
    if !tidegate_testkit::require_java_nacos("commands_report_a_nacos_beta_release_and_a_lost_description") {
        return;
    }
    let server = Server::start(Store::Nacos).await;
    let url = server.format_url("rules");
    let cli = CliFixture::with_files(&[("rules.json", ONE_RULE)]);
    server.put("rules", "[]").await;
    let output = cli.run_command(&format!("push --yes {url}?context-path=/wrong rules.json"));
    assert!(output.exit_code == 0 && output.stderr.contains("may erase the description"), "{output:?}");

    server.put("rules", "[]").await;
    server.nacos_api().start_beta("rules", ONE_RULE).await.unwrap();
    let has_warning =
        async || cli.run_command(&format!("get {url}")).stderr.contains("gray release (beta)").then_some(());
    tidegate_testkit::wait_until("the beta release", std::time::Duration::from_secs(20), has_warning).await;
    cli.run_command(&format!("push --yes {url} rules.json")).assert_failure("gray release");
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn nacos_client_ignores_the_environment_writes_no_file_and_trusts_system_roots() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let server = Server::start(Store::Nacos).await;
    server.put("rules", ONE_RULE).await;
    tidegate_testkit::write_certificates(server.directory());
    let proxy = tidegate_testkit::TlsProxy::start(server.port, server.directory()).await;
    let directory = server.directory().display();
    let keys = format!("tls: {{cert-file: '{directory}/client.pem', key-file: '{directory}/client.key'}}");
    let settings = format!("datasource: {{rules: {{{}}}}}", Store::Nacos.format_settings(proxy.port, "rules", &keys));
    // If this file were loaded into the environment, the client would trust the test's authority.
    let dotenv = format!("SSL_CERT_FILE={directory}/ca.pem");
    let cli = CliFixture::with_files(&[("tidegate.yaml", &settings), (".env", &dotenv)]);
    let home_directory = tempfile::tempdir().unwrap();
    for is_authority_trusted in [false, true] {
        let mut command = cli.build_command("get --config tidegate.yaml rules");
        command.env("NACOS_CLIENT_NAMESPACE", "other").env("GBK_TEXT", OsStr::from_bytes(b"\xc9\xfa\xb2\xfa"));
        command.env("HOME", home_directory.path());
        command.env_remove("SSL_CERT_FILE");
        if is_authority_trusted {
            command.env("SSL_CERT_FILE", server.directory().join("ca.pem"));
        }
        let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        assert_eq!(output.stdout == ONE_RULE.as_bytes(), is_authority_trusted, "{output:?}");
    }
    assert_eq!(home_directory.path().read_dir().unwrap().count(), 0);
}
