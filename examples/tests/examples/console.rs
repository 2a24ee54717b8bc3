//! The console in Chromium, with an etcd server and two `user-service` processes.
//!
//! Screenshots are saved in `target/tmp/screens`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tidegate::Settings;
use tidegate::rules::Decoder;
use tidegate_console::Console;
use tidegate_testkit::{Browser, Server, Store, build_http_client, wait_until};
use tokio::net::TcpListener;

use crate::fixture::ExampleService;

const XSS_PAYLOAD: &str = "<img src=x onerror=alert(1)>";
const VIEWER_TOKEN: &str = "viewer-0123456789abcdef";
const POLICIES: &str =
    "servicecomb:\n  circuitBreaker:\n    # the first carrier\n    sms: |\n      minimumNumberOfCalls: 20\n";

/// At least one rule of each type, with as many fields set as possible.
const ALL_RULE_TYPES: &str = r#"
flow: [{resource: f, count: 1.5, limitApp: a, strategy: 1, refResource: r, controlBehavior: 3, warmUpPeriodSec: 3, clusterMode: true, clusterConfig: {flowId: 3, fallbackToLocalWhenFail: false}}]
degrade: [{resource: 'd.*', regex: true, grade: 1, count: 0.5, timeWindow: 3, statIntervalMs: 500}]
param-flow: [{resource: p, paramIdx: -1, count: 2, paramFlowItemList: [{object: 7, classType: long, count: 0}, {object: b, count: 9}]}]
system: [{qps: 100000, highestCpuUsage: 1}]
authority: [{resource: a, limitApp: 'x,y', strategy: 1}]
gw-flow: [{resource: g, count: 1, paramItem: {parseStrategy: 0}}, {resource: h, count: 1}]
gw-api-group: [{apiName: api, predicateItems: [{pattern: /a}, {pattern: /b/**, matchStrategy: 1}]}]
servicecomb:
  matchGroup: {m: {matches: [{apiPath: {prefix: /m}, method: [GET, PUT], headers: {x-a: {exact: b}}}, {queries: {n: {compare: '>1'}}, serviceName: s}]}}
  identifierRateLimiting: {m: {identifier: user, rate: 5, order: -1}}
  instanceIsolation: {m: {slidingWindowType: COUNT_BASED, recordFailureStatus: [5xx], forceClosed: true, services: 'a:1'}}
  retry: {m: {retryStrategy: RandomBackoff, multiplier: 1.5}}
  loadbalance: {m: {rule: ConsistentHash, hashHeader: user}}
  timeLimiter: {m: {timeoutDuration: 2S}}
"#;

struct ConsoleFixture {
    browser: Browser,
    server: Server,
    instances: Vec<ExampleService>,
    base_url: String,
    config_path: PathBuf,
    directory: TempDir,
}

impl ConsoleFixture {
    /// Starts etcd, the console and a browser that is signed in as the administrator.
    async fn start() -> Self {
        let server = Server::start(Store::Etcd).await;
        server.put("live", r#"{"flow": []}"#).await;
        server.put("next", r#"[{"resource": "queryItem", "count": 0}]"#).await;
        server.put("policies", POLICIES).await;

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}", listener.local_addr().unwrap());
        let mut settings = "app: shop\nstate-dir: .\ndatasource:\n".to_owned();
        for (key, extra_keys) in [("live", ""), ("next", "mode: shadow"), ("policies", "rule-type: servicecomb")] {
            settings += &format!("  {key}:\n    {}\n", server.format_settings(key, extra_keys));
        }
        settings += &format!("transport.console: {base_url}\nconsole.users.oncall.token: {VIEWER_TOKEN}");
        let directory = TempDir::new().unwrap();
        let config_path = directory.path().join("tidegate.yaml");
        std::fs::write(&config_path, settings).unwrap();

        let settings = Settings::from_file_with(&config_path, |_| None).unwrap();
        let console = Console::start(vec![settings], Vec::new()).await.unwrap();
        let login_url = format!("{base_url}{}", console.login_path());
        tokio::spawn(console.serve(listener));
        let browser = Browser::start().await;
        browser.open_url(&login_url).await;
        Self { browser, server, instances: Vec::new(), base_url, config_path, directory }
    }

    /// Starts two instances, and a task that sends one request every 20 ms, to each of their routes in rotation.
    async fn start_instances_with_traffic(&mut self) {
        let program = env!("CARGO_BIN_EXE_user-service");
        let mut urls = Vec::new();
        for _ in 0..2 {
            let instance = ExampleService::start(program, Some(&self.config_path), self.directory.path()).await;
            urls.extend(["users", "items"].map(|route| format!("{}/{route}/1", instance.base_url)));
            self.instances.push(instance);
        }
        let client = build_http_client();
        tokio::spawn(async move {
            let mut ticker = tokio::time::interval(Duration::from_millis(20));
            for url in urls.iter().cycle() {
                ticker.tick().await;
                drop(client.get(url).send().await);
            }
        });
    }

    async fn save_screenshot(&self, name: &str) {
        let output_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screens");
        std::fs::create_dir_all(&output_directory).unwrap();
        self.browser.save_screenshot(&output_directory.join(name).with_extension("png")).await;
    }

    async fn open_page(&self, path: &str) {
        self.browser.open_url(&format!("{}{path}", self.base_url)).await;
    }

    async fn read_stored_document(&self, key: &str) -> String {
        self.server.get(key).await.unwrap()
    }

    async fn confirm_change(&self) {
        self.browser.click_control("Store it").await;
        self.browser.wait_for_text("Your change is stored").await;
    }

    async fn open_rule_form(&self, resource: &str) {
        self.open_page(&format!("/?binding=live&q={resource}")).await;
        self.browser.click_control("Change").await;
    }

    async fn wait_until_blocked(&self, path: &str) {
        for instance in &self.instances {
            let check_blocked = async || (instance.fetch_status_code(path).await == 429).then_some(());
            wait_until("a blocked request", Duration::from_secs(20), check_blocked).await;
        }
    }

    async fn verify_rule_creation(&self) {
        let browser = &self.browser;
        browser.click_control("Traffic").await;
        browser.click_control("getUserById").await;
        browser.click_control("Add a rule").await;
        self.save_screenshot("kinds").await;
        browser.click_control("Flow").await;
        browser.fill_input("f.count", "-5").await;
        browser.click_control("Review").await;
        browser
            .wait_for_condition(
                "document.getElementById('f.count.fault').innerText.includes('Limit must be at least 0')",
            )
            .await;
        assert_eq!(
            browser.evaluate_script("[document.activeElement.name, document.activeElement.value]").await,
            json!(["f.count", "-5"])
        );
        self.save_screenshot("form-error").await;
        browser.fill_input("f.count", "5\n").await;
        browser.wait_for_text("Added Flow getUserById Limit 5 calls per second").await;
        self.save_screenshot("review").await;
        assert!(!self.read_stored_document("live").await.contains("getUserById"));
        self.confirm_change().await;
        let is_rollout_complete = "[...document.querySelectorAll('#progress .card')]\
            .every((card) => card.innerText.includes('2 of 2 instances run this revision'))";
        browser.wait_for_condition(is_rollout_complete).await;
        self.save_screenshot("rollout").await;
        self.open_page("/resource?name=getUserById").await;
        let has_charts = "document.querySelector('svg path.blocked') && document.querySelector('svg path.limit') \
            && document.querySelector('svg path.time')";
        browser.wait_for_condition(has_charts).await;
        browser.wait_for_text("Limit for the cluster: 10").await;
        self.save_screenshot("resource").await;
    }

    async fn verify_edit_conflict(&self) {
        let browser = &self.browser;
        let [first_tab, second_tab] = browser.open_second_tab().await;
        for (tab, count) in [(&first_tab, "6"), (&second_tab, "7")] {
            browser.switch_to_tab(tab).await;
            self.open_rule_form("getUserById").await;
            browser.fill_input("f.count", count).await;
            browser.click_control("Review").await;
        }
        self.confirm_change().await;
        browser.switch_to_tab(&first_tab).await;
        browser.click_control("Store it").await;
        browser.wait_for_text("admin has changed live meanwhile").await;
        browser.wait_for_text("Limit 5 → 7").await;
        assert_eq!(browser.evaluate_script("document.getElementById('f.count').value").await, "6");
        assert!(self.read_stored_document("live").await.contains(r#""count": 7"#));
        self.save_screenshot("conflict").await;
        browser.click_control("Review").await;
        browser.wait_for_text("Limit 7 → 6").await;
        self.confirm_change().await;
    }

    async fn verify_rollback_and_repair(&self) {
        let browser = &self.browser;
        let original_document = self.read_stored_document("live").await;
        self.server.put("live", r#"{"flow": []}"#).await;
        browser.click_control("History").await;
        browser.wait_for_text("Outside the console 1 removed getUserById").await;
        self.save_screenshot("history").await;
        browser.click_control("Roll back to this").await;
        self.confirm_change().await;
        assert_eq!(self.read_stored_document("live").await, original_document);

        self.server.put("live", &original_document.replace("count", "cuont")).await;
        browser.wait_for_text("0 of 2 instances run this revision").await;
        browser.wait_for_text("live Rejected runs").await;
        self.save_screenshot("rejected").await;
        browser.click_control("Rules").await;
        self.save_screenshot("rules-invalid").await;
        browser.click_control("Repair").await;
        browser.wait_for_text("did you mean `count`?").await;
        self.save_screenshot("text").await;
        browser.fill_input("text", &original_document).await;
        browser.click_control("Review").await;
        self.confirm_change().await;
        assert_eq!(self.read_stored_document("live").await, original_document);
    }

    async fn verify_shadow_promotion(&self) {
        let browser = &self.browser;
        browser.click_control("Shadow").await;
        browser.wait_for_text("queryItem Flow No such rule Limit 0 calls per second 100%").await;
        self.save_screenshot("shadow").await;
        assert_eq!(self.instances[0].fetch_status_code("/items/1").await, 200);
        browser.click_control_within("//tbody", "Promote").await;
        self.save_screenshot("promote").await;
        self.confirm_change().await;
        self.wait_until_blocked("/items/1").await;
        assert!(self.read_stored_document("live").await.contains("queryItem"));
        assert!(!self.read_stored_document("next").await.contains("queryItem"));
    }

    async fn verify_force_open(&self) {
        let browser = &self.browser;
        browser.click_control("Switches").await;
        browser.click_control("Force open sms").await;
        browser.wait_for_text("Force open off → on").await;
        self.confirm_change().await;
        assert_eq!(self.read_stored_document("policies").await, format!("{POLICIES}      forceOpen: true\n"));
        browser.click_control("Switches").await;
        browser.wait_for_text("Blocks every call").await;
        self.save_screenshot("switches").await;
    }

    async fn verify_form_round_trips(&self) {
        let browser = &self.browser;
        let rules = Decoder::new().decode(ALL_RULE_TYPES.as_bytes()).unwrap().rules;
        let original_document = self.read_stored_document("live").await;
        self.server.put("live", &rules.to_json()).await;
        browser.click_control("Rules").await;
        browser.wait_for_text("14 rules").await;
        self.save_screenshot("rules-every-kind").await;
        for row_number in 1..=rules.len() {
            self.open_page("/?binding=live").await;
            browser.click_control_within(&format!("//tbody/tr[{row_number}]"), "Change").await;
            self.save_screenshot(&format!("form-{row_number}")).await;
            browser.click_control("Review").await;
            browser
                .wait_for_condition("/holds exactly this already|No rule changes/.test(document.body.innerText)")
                .await;
        }
        self.open_rule_form("param-flow").await;
        browser.click_control("Add a row").await;
        browser.fill_input("f.paramFlowItemList.2.object", "c").await;
        browser.fill_input("f.paramFlowItemList.2.count", "many").await;
        browser.click_control("Review").await;
        browser.wait_for_condition("document.getElementById('f.paramFlowItemList.2.count.fault')").await;
        browser.click_control("Delete this rule").await;
        browser.wait_for_text("Removed Hot parameter p").await;
        self.confirm_change().await;
        assert!(!self.read_stored_document("live").await.contains("paramIdx"));
        self.server.put("live", &original_document).await;
    }

    async fn verify_html_escaping(&self) {
        let browser = &self.browser;
        self.open_page("/rule?binding=live&kind=flow").await;
        browser.fill_input("f.resource", XSS_PAYLOAD).await;
        browser.fill_input("f.count", "1\n").await;
        browser.wait_for_text(&format!("Added Flow {XSS_PAYLOAD}")).await;
        self.confirm_change().await;
        for label in ["History", "Rules", XSS_PAYLOAD] {
            browser.click_control(label).await;
            browser.wait_for_text(XSS_PAYLOAD).await;
            assert_eq!(browser.evaluate_script("document.querySelectorAll('main img').length").await, 0);
        }
    }

    /// Posts a form that would clear the rules, with the browser's current session, and returns the response's status.
    async fn submit_clearing_form(&self) -> Value {
        let csrf_token = "document.querySelector('[name=proof]')?.value ?? ''";
        let body = format!("new URLSearchParams({{intent: 'text', binding: 'live', text: '[]', proof: {csrf_token}}})");
        self.browser
            .evaluate_script(&format!(
                "fetch('/save', {{method: 'POST', body: {body}}}).then((response) => response.status)"
            ))
            .await
    }

    async fn verify_write_authorization(&self) {
        let browser = &self.browser;
        assert_eq!(self.submit_clearing_form().await, 200);
        browser.click_control("Sign out").await;
        assert_eq!(self.submit_clearing_form().await, 401);
        self.save_screenshot("login").await;
        browser.fill_input("token", VIEWER_TOKEN).await;
        browser.click_control("Sign in").await;
        browser.wait_for_text("oncall (viewer)").await;
        assert_eq!(browser.evaluate_script("/Add a rule|Change/.test(document.body.innerText)").await, false);
        assert_eq!(self.submit_clearing_form().await, 403);
        browser.click_control("Dark").await;
        browser.click_control("中文").await;
        browser.click_control("流量").await;
        browser.wait_for_text("最近一分钟").await;
        self.save_screenshot("traffic-dark-zh").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server and Chromium: run scripts/test"]
async fn console_edits_monitors_and_repairs_rules_of_two_instances() {
    let mut fixture = ConsoleFixture::start().await;
    fixture.browser.click_control("Traffic").await;
    fixture.browser.wait_for_text("No instance is reporting").await;
    fixture.save_screenshot("empty").await;
    fixture.start_instances_with_traffic().await;

    fixture.verify_rule_creation().await;
    fixture.verify_edit_conflict().await;
    fixture.verify_rollback_and_repair().await;
    fixture.verify_shadow_promotion().await;
    fixture.verify_force_open().await;
    fixture.verify_form_round_trips().await;
    fixture.verify_html_escaping().await;
    fixture.verify_write_authorization().await;
    assert_eq!(fixture.browser.read_console_errors().await, [""; 0]);
}
