//! One editor for each front end that writes rules: the library, the dashboard's command port, the console and `push`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tidegate::{Builder, Settings, Tidegate};
use tidegate_datasource_core::{Binding, build_http_client};
use tidegate_rules::{Change, Decoder, Rule, RuleSet, RuleType};
use tidegate_testkit::{Process, wait_until};

use crate::fixture::CliFixture;

/// The flow rules that an editor has read, with what it needs to submit an edit of them.
pub(crate) struct View {
    pub(crate) rules: Vec<Rule>,
    text: String,
    revision: String,
}

impl View {
    fn new(text: String, revision: String) -> Self {
        Self { rules: decode_flow_rules(&text), text, revision }
    }
}

pub(crate) fn decode_flow_rules(text: &str) -> Vec<Rule> {
    let decoded = Decoder::new().rule_type(RuleType::Flow).decode(text.as_bytes()).unwrap();
    decoded.rules.iter().map(|rule| Rule::clone(rule)).collect()
}

/// An editor of the binding `rules` in the `tidegate.yaml` of a fixture.
pub(crate) enum Editor {
    Library(Tidegate),
    Dashboard { command_url: String, _gate: Tidegate },
    Console(Box<ConsoleSession>),
    Cli(Arc<CliFixture>),
}

impl Editor {
    /// Starts one editor of each kind.
    pub(crate) async fn start_all(cli: &Arc<CliFixture>) -> [Self; 4] {
        let load_settings = || Settings::from_file(cli.directory().join("tidegate.yaml")).unwrap();
        let start_gate = async || Builder::from(load_settings()).start().await.unwrap();
        let gate = start_gate().await;
        let get_address = async || gate.admin().dashboard_status()?.address;
        let command_url =
            format!("http://{}", wait_until("the command port", Duration::from_secs(10), get_address).await);
        [
            Self::Library(start_gate().await),
            Self::Dashboard { command_url, _gate: gate },
            Self::Console(Box::new(ConsoleSession::start(cli, load_settings().bindings()[0].clone()).await)),
            Self::Cli(Arc::clone(cli)),
        ]
    }

    pub(crate) async fn read_view(&self) -> View {
        match self {
            Self::Library(gate) => View::new(gate.engine().rules().to_json(), String::new()),
            Self::Dashboard { command_url, .. } => {
                let response = create_client().get(format!("{command_url}/getRules?type=flow")).send().await.unwrap();
                View::new(response.text().await.unwrap(), String::new())
            }
            Self::Console(session) => {
                let (body, revision) = session.binding.fetch().await.unwrap().unwrap();
                View::new(String::from_utf8(body.into()).unwrap(), revision.to_string())
            }
            Self::Cli(cli) => {
                let revision = run_cli(cli, "get --config tidegate.yaml --output copy.json rules".to_owned()).await;
                View::new(cli.read_file("copy.json"), revision.unwrap().trim().to_owned())
            }
        }
    }

    /// Submits `change`, which is based on `view`. Returns the acknowledged change, or `None` if it was rejected.
    pub(crate) async fn submit_change(&self, view: &View, change: Change) -> Option<Change> {
        match self {
            Self::Library(gate) => gate.change(&change).await.ok().map(|_| change),
            Self::Dashboard { command_url, .. } => {
                let form = [("type", "flow"), ("data", &edit_dashboard_list(view, &change))];
                let response = post_form(format!("{command_url}/setRules"), &form).send().await.unwrap();
                response.status().is_success().then_some(change)
            }
            Self::Console(session) => session.submit_change(view, change).await,
            Self::Cli(cli) => {
                cli.write_file("copy.json", &Decoder::new().edit(Some(view.text.as_bytes()), &change).unwrap());
                // Without `--yes`, the record of the last `get` protects the other writers.
                let options = match change {
                    Change::Remove(_) => format!("--yes --expect-revision {} ", view.revision),
                    _ => String::new(),
                };
                run_cli(cli, format!("push --config tidegate.yaml {options}rules copy.json")).await.map(|_| change)
            }
        }
    }
}

/// Returns the standard output of the command, or `None` if it fails.
async fn run_cli(cli: &Arc<CliFixture>, arguments: String) -> Option<String> {
    let cli = Arc::clone(cli);
    let output = tokio::task::spawn_blocking(move || cli.run_command(&arguments)).await.unwrap();
    (output.exit_code == 0).then_some(output.stdout)
}

/// Returns the list that the dashboard sends after `change`, which may change only the `count` of an existing rule.
fn edit_dashboard_list(view: &View, change: &Change) -> String {
    let mut items: Vec<Value> = serde_json::from_str(&view.text).unwrap();
    let find_index = |rule: &Rule| view.rules.iter().position(|candidate| candidate == rule).unwrap();
    match change {
        Change::Add(rule) => items.push(serde_json::to_value(rule).unwrap()),
        Change::Remove(rule) => _ = items.remove(find_index(rule)),
        Change::Replace { old, new } => {
            items[find_index(old)]["count"] = serde_json::to_value(new).unwrap()["count"].take()
        }
    }
    Value::from(items).to_string()
}

/// Creates a client that does not follow redirects.
fn create_client() -> reqwest::Client {
    build_http_client(None).unwrap().build().unwrap()
}

fn post_form(url: String, fields: &[(&str, &str)]) -> reqwest::RequestBuilder {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    create_client().post(url).header("content-type", "application/x-www-form-urlencoded").body(body)
}

pub(crate) struct ConsoleSession {
    binding: Binding,
    base_url: String,
    cookie: String,
    csrf_token: String,
    _process: Process,
}

impl ConsoleSession {
    async fn start(cli: &CliFixture, binding: Binding) -> Self {
        let process = Process::spawn(&mut cli.build_command("console --config tidegate.yaml --listen 127.0.0.1:0"));
        let line = process.wait_for_line("is at http://127.0.0.1:").await;
        let login_url = line.rsplit(' ').next().unwrap();
        let base_url = login_url.split("/login").next().unwrap().to_owned();
        let login_response = create_client().get(login_url).send().await.unwrap();
        let cookie = login_response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        let page = create_client().get(&base_url).header("cookie", &cookie).send().await.unwrap().text().await.unwrap();
        let csrf_token = find_input_value(&page, "proof").unwrap();
        Self { binding, base_url, cookie, csrf_token, _process: process }
    }

    /// Reviews and confirms `change`. After a conflict, it continues once with the form that the console returns.
    async fn submit_change(&self, view: &View, mut change: Change) -> Option<Change> {
        let mut revision = view.revision.clone();
        let (status, mut page) = self.post_edit(&change, &revision, "").await;
        if status == 409 {
            revision = find_input_value(&page, "base.rules")?;
            if let Change::Replace { old, .. } = &mut change {
                let successor =
                    decode_flow_rules(&find_input_value(&page, "old").filter(|json| !json.is_empty())?).remove(0);
                assert_eq!(successor.key(), old.key(), "the form has moved to a sibling");
                *old = successor;
            }
            (_, page) = self.post_edit(&change, &revision, "").await;
        }
        let (status, _) = self.post_edit(&change, &revision, &find_input_value(&page, "confirm")?).await;
        (status == 303).then_some(change)
    }

    /// Returns the status and the body of the response.
    async fn post_edit(&self, change: &Change, revision: &str, confirmation: &str) -> (u16, String) {
        let Rule::Flow(rule) = change.after().unwrap_or(change.rule()) else { panic!("{change} is not a flow rule") };
        let old_json = change.before().map(|old| RuleSet::new([old.clone()]).unwrap().to_json()).unwrap_or_default();
        let fields = [
            ("proof", self.csrf_token.as_str()),
            ("binding", "rules"),
            ("base.rules", revision),
            ("confirm", confirmation),
            ("intent", if change.after().is_some() { "rule" } else { "delete" }),
            ("kind", "flow"),
            ("old", &old_json),
            ("f.resource", &rule.resource),
            ("f.limitApp", &rule.limit_app),
            ("f.grade", &(rule.grade as u8).to_string()),
            ("f.count", &rule.count.to_string()),
        ];
        let request = post_form(format!("{}/save", self.base_url), &fields).header("cookie", &self.cookie);
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

fn find_input_value(page: &str, name: &str) -> Option<String> {
    let (_, suffix) = page.split_once(&format!(r#"name="{name}" value=""#))?;
    Some(suffix.split('"').next()?.replace("&quot;", "\""))
}
