//! The `console` group: the console under reports from many instances.
//!
//! The console runs in a child process, so that its memory can be measured in isolation.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegate::Settings;
use tidegate_admin::report::{self, BindingReport, InstanceHealth, Report, Sample};
use tidegate_console::Console;
use tidegate_testkit::{Process, build_http_client, get_epoch_second};
use tokio::task::JoinSet;

use crate::measure::{compute_quantile, print_table_header};
use crate::support::{build_child_command, build_current_thread_runtime};

/// Makes this process run the console. The value is the path of its settings file.
pub(crate) const SETTINGS_VARIABLE: &str = "TIDEGATE_BENCH_CONSOLE";
const REPORT_TOKEN: &str = "bench-0123456789abcdef";
const RULE_COUNT: usize = 5000;
const INSTANCE_COUNT: usize = 200;
const RESOURCES_PER_INSTANCE: usize = 200;
/// Longer than the five minutes for which the console retains traffic.
const LOAD_SECONDS: u64 = 400;
const MEMORY_SAMPLE_COUNT: u64 = 8;
const REQUESTS_PER_PAGE: usize = 20;

/// A signed-in client of the console.
struct Session {
    client: reqwest::Client,
    base_url: String,
    cookie: String,
}

struct TimedResponse {
    body: String,
    duration_ms: f64,
}

impl Session {
    async fn sign_in(base_url: &str, login_path: &str) -> Self {
        // This client does not follow redirects.
        let client = tidegate_datasource_core::build_http_client(None).unwrap().build().unwrap();
        let response = client.get(format!("{base_url}{login_path}")).send().await.unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        Self { client, base_url: base_url.to_owned(), cookie }
    }

    async fn get_page(&self, path: &str) -> TimedResponse {
        self.send_request(self.client.get(format!("{}{path}", self.base_url)), path).await
    }

    async fn post_form(&self, path: &str, form: &[(&str, &str)]) -> TimedResponse {
        self.send_request(self.client.post(format!("{}{path}", self.base_url)).form(form), path).await
    }

    async fn send_request(&self, request: reqwest::RequestBuilder, path: &str) -> TimedResponse {
        let start_time = Instant::now();
        let response = request.header("cookie", &self.cookie).send().await.unwrap();
        assert!(response.status().as_u16() < 400, "{path}");
        let body = response.text().await.unwrap();
        TimedResponse { body, duration_ms: start_time.elapsed().as_secs_f64() * 1000.0 }
    }
}

pub(crate) fn run_group() {
    let directory = tempfile::tempdir().unwrap();
    let settings_path = directory.path().join("tidegate.yaml");
    let settings = format!(
        "app: shop\n\
         state-dir: .\n\
         transport.console-token: {REPORT_TOKEN}\n\
         datasource.rules.file.file: rules.json\n\
         datasource.tried.file: {{file: next.json, mode: shadow}}"
    );
    std::fs::write(&settings_path, settings).unwrap();
    std::fs::write(directory.path().join("rules.json"), build_document(RULE_COUNT)).unwrap();
    std::fs::write(directory.path().join("next.json"), build_document(100)).unwrap();
    build_current_thread_runtime().block_on(measure_console(&settings_path));
}

/// Runs the console in a child process, and prints its URL and its login path.
pub(crate) fn run_console(settings_path: &str) {
    build_current_thread_runtime().block_on(async {
        let console = Console::start(vec![Settings::from_file(settings_path).unwrap()], Vec::new()).await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        println!("console http://{} {}", listener.local_addr().unwrap(), console.login_path());
        console.serve(listener).await;
    });
}

fn format_resource_name(index: usize) -> String {
    format!("GET:/api/v1/service-{}/{{id}}", index % RULE_COUNT)
}

fn build_document(rule_count: usize) -> String {
    let rules: Value =
        (0..rule_count).map(|index| json!({ "resource": format_resource_name(index), "count": 1000 })).collect();
    format!("{rules:#}")
}

async fn measure_console(settings_path: &Path) {
    let console = Process::spawn(&mut build_child_command(SETTINGS_VARIABLE, settings_path));
    let line = console.wait_for_line("console ").await;
    let [_, base_url, login_path] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let session = Session::sign_in(base_url, login_path).await;
    let mut instances: JoinSet<()> =
        (0..INSTANCE_COUNT).map(|index| simulate_instance(index, base_url.to_owned(), build_http_client())).collect();

    print_table_header(&["The console after, s", "Memory, MiB"]);
    let sample_seconds = LOAD_SECONDS / MEMORY_SAMPLE_COUNT;
    for sample_number in 1..=MEMORY_SAMPLE_COUNT {
        tokio::time::sleep(Duration::from_secs(sample_seconds)).await;
        println!("| {} | {} |", sample_number * sample_seconds, console.read_memory_kib() / 1024);
    }

    let last_page = session.get_page("/?page=100").await.body;
    let csrf_token = extract_attribute(&last_page, r#"name="proof" value=""#);
    let rule_form_path = format!("/rule?{}", extract_attribute(&last_page, "/rule?").replace("&amp;", "&"));
    print_table_header(&["Its pages then, ms", "p50", "slowest of 20"]);
    measure_edits(&session, csrf_token).await;
    measure_pages(&session, &rule_form_path).await;
    assert!(instances.try_join_next().is_none(), "the console rejected an instance's report");
}

/// Sends one report each second. Never returns.
async fn simulate_instance(instance_index: usize, base_url: String, client: reqwest::Client) {
    let start_time = Instant::now() + Duration::from_millis(5 * instance_index as u64);
    let mut ticker = tokio::time::interval_at(start_time.into(), Duration::from_secs(1));
    loop {
        ticker.tick().await;
        let report = build_report(instance_index);
        let request = client.post(format!("{base_url}{}", report::PATH)).bearer_auth(REPORT_TOKEN);
        let response = request.body(serde_json::to_vec(&report).unwrap()).send().await.unwrap();
        assert_eq!(response.status(), 204);
    }
}

/// Each instance reports a different subset of the 5,000 resources, which is the worst case for memory.
fn build_report(instance_index: usize) -> Report {
    let binding = BindingReport {
        name: "rules".into(),
        state: "applied".into(),
        revision: Some("old".into()),
        ..Default::default()
    };
    Report {
        version: report::VERSION,
        app: "shop".to_owned(),
        instance: format!("host-{instance_index}:1"),
        sent_at: get_epoch_second(),
        health: InstanceHealth { bindings: vec![binding], ..Default::default() },
        samples: (0..RESOURCES_PER_INSTANCE).map(|offset| generate_sample(25 * instance_index + offset)).collect(),
        shadow_samples: Vec::new(),
    }
}

fn generate_sample(resource_index: usize) -> Sample {
    let first_bucket = fastrand::u8(50..110);
    let passed = fastrand::u64(50..500);
    let response_times = (first_bucket..first_bucket + 12).map(|bucket| (bucket, fastrand::u32(1..40))).collect();
    Sample {
        resource: format_resource_name(resource_index),
        unix_seconds: get_epoch_second() - 1,
        passed,
        blocked: passed / 50,
        failed: passed / 100,
        response_times,
    }
}

async fn measure_edits(session: &Session, csrf_token: &str) {
    let mut review_durations = Vec::new();
    let mut write_durations = Vec::new();
    for index in 0..REQUESTS_PER_PAGE {
        let resource = format!("new-{index}");
        let mut form = vec![
            ("proof", csrf_token),
            ("binding", "rules"),
            ("intent", "rule"),
            ("kind", "flow"),
            ("f.resource", &resource),
            ("f.count", "5"),
        ];
        let review = session.post_form("/save", &form).await;
        review_durations.push(review.duration_ms);
        form.push(("confirm", extract_attribute(&review.body, r#"name="confirm" value=""#)));
        write_durations.push(session.post_form("/save", &form).await.duration_ms);
    }
    print_row("Review a new rule", review_durations);
    print_row("Store it", write_durations);
}

async fn measure_pages(session: &Session, rule_form_path: &str) {
    let resource_path = format!("/resource?span=5m&name={}", format_resource_name(RULE_COUNT - 1));
    for (label, path) in [
        ("Rules", "/"),
        ("Rules, searched", "/?q=service-49"),
        ("The form of one of the last rules", rule_form_path),
        ("The whole text", "/text?binding=rules&opened=r"),
        ("Traffic", "/traffic"),
        ("One resource, five minutes", &resource_path),
        ("Roll-out", "/rollout"),
        ("Shadow", "/shadow"),
        ("Switches", "/switches"),
        ("History", "/history"),
        ("The revision that added 5,000 rules", "/revision?id=1"),
    ] {
        let mut durations = Vec::new();
        for _ in 0..REQUESTS_PER_PAGE {
            durations.push(session.get_page(path).await.duration_ms);
        }
        print_row(label, durations);
    }
}

fn print_row(label: &str, durations_ms: Vec<f64>) {
    let median_ms = compute_quantile(durations_ms.clone(), 0.5);
    let max_ms = compute_quantile(durations_ms, 1.0);
    println!("| {label} | {median_ms:.0} | {max_ms:.0} |");
}

/// Returns the text of `html` between the first occurrence of `prefix` and the next double quote.
fn extract_attribute<'a>(html: &'a str, prefix: &str) -> &'a str {
    html.split(prefix).nth(1).unwrap().split('"').next().unwrap()
}
