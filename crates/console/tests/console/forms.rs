//! The values that rule forms can represent, their validation, and their translations.

use serde_json::{Value, json};
use tidegate_rules::{Policy, RuleType};

use crate::fixture::{ConsoleFixture, INITIAL_RULES, TestResponse, get_field_value};

/// Stores `document`, waits until the console has read it, and returns the link to the form of its only rule.
async fn store_and_get_form_link(fixture: &ConsoleFixture, document: &str) -> String {
    fixture.write_document(document);
    let page = fixture.wait_for_text("/", &fixture.fetch_stored_revision().await).await;
    page.split(r#"">Change<"#).next().unwrap().rsplit('"').next().unwrap().replace("&amp;", "&")
}

fn build_policy_document(kind: &str, policy: Value) -> Value {
    json!({ "servicecomb": { kind: { "p": policy } } })
}

fn build_match_group_document(condition: Value) -> Value {
    build_policy_document("matchGroup", json!({ "matches": [{ "method": ["GET", "PUT"] }, condition] }))
}

fn build_param_flow_document(object: &str) -> Value {
    json!([{ "resource": "a", "paramIdx": 0, "count": 1, "paramFlowItemList": [{ "object": object, "count": 2 }] }])
}

/// Returns documents whose only rule a form can represent.
fn build_representable_documents() -> Vec<Value> {
    let cluster_config = json!({ "flowId": 7, "thresholdType": 1, "fallbackToLocalWhenFail": false, "sampleCount": 5 });
    let mut documents = vec![
        json!([{ "resource": "a", "count": 0.25, "clusterMode": true, "clusterConfig": cluster_config }]),
        json!([{ "resource": "a", "count": 1, "intervalSec": 2, "paramItem": { "parseStrategy": 0 } }]),
        json!([{ "resource": "a", "count": 1, "intervalSec": 2 }]),
        json!([{ "apiName": "a", "predicateItems": [{ "pattern": "/a/**", "matchStrategy": 1 }] }]),
        json!([{ "resource": "a", "grade": 1, "count": 0.5, "timeWindow": 3 }]),
        json!([{ "resource": "a", "limitApp": "b,c", "strategy": 1 }]),
        json!([{ "qps": 100 }]),
        build_param_flow_document("x, y"),
        build_match_group_document(json!({ "headers": { "tier": { "exact": "gold" } } })),
        build_policy_document("retry", json!({ "retryOnResponseStatus": ["5xx", 429], "waitDuration": "0.5S" })),
    ];
    for &kind in Policy::KINDS {
        match kind {
            "matchGroup" => {}
            "identifierRateLimiting" => documents.push(build_policy_document(kind, json!({ "identifier": "user" }))),
            _ => documents.push(build_policy_document(kind, json!({ "order": 1 }))),
        }
    }
    documents
}

#[tokio::test]
async fn rule_that_form_cannot_represent_opens_in_text_editor() {
    let fixture = ConsoleFixture::start().await;
    for document in build_representable_documents() {
        let form_link = store_and_get_form_link(&fixture, &document.to_string()).await;
        assert_eq!(fixture.send_get(&form_link).await.status, 200, "{document}");
    }
    for document in [
        build_param_flow_document("two\nlines"),
        build_match_group_document(json!({ "headers": { "tier": { "exact": "" } } })),
        build_match_group_document(json!({})),
    ] {
        let form_link = store_and_get_form_link(&fixture, &document.to_string()).await;
        let response = fixture.send_get(&form_link).await;
        assert_eq!(response.status, 303, "{document}");
        assert!(fixture.get_page(response.get_header("location")).await.contains("a form cannot hold"));
    }

    store_and_get_form_link(&fixture, INITIAL_RULES).await;
    let response = fixture.send_get(&store_and_get_form_link(&fixture, "[{").await).await;
    assert!(fixture.get_page(response.get_header("location")).await.contains("The stored text is invalid"));
}

#[tokio::test]
async fn duplicate_header_rows_are_rejected_and_preserved_in_form() {
    let fixture = ConsoleFixture::start().await;
    let fields = [
        ("intent", "rule"),
        ("kind", "matchGroup"),
        ("f.name", "gold"),
        ("f.matches.0.headers.0.name", "tier"),
        ("f.matches.0.headers.0.prefix", "go"),
        ("f.matches.0.headers.1.name", "tier"),
        ("f.matches.0.headers.1.suffix", "ld"),
    ];
    let response = fixture.submit_edit(&fields).await;
    let form = &response.body;
    assert_eq!(response.status, 422, "{form}");
    assert!(form.contains("Two rows have the same name"), "{form}");
    assert_eq!(get_field_value(form, "matches.0.headers.0.prefix"), "go");
    assert_eq!(get_field_value(form, "matches.0.headers.1.suffix"), "ld");
}

#[tokio::test]
async fn every_form_is_translated_to_chinese() {
    let fixture = ConsoleFixture::start().await;
    let sentinel_kinds = RuleType::ALL.iter().map(|rule_type| rule_type.name()).filter(|name| *name != "servicecomb");
    for kind in sentinel_kinds.chain(Policy::KINDS.iter().copied()) {
        let page = fixture.get_page(&format!("/rule?binding=rules&kind={kind}&lang=zh&grow=f.paramFlowItemList")).await;
        let form = page.split(r#"<div class="fields">"#).skip(1).collect::<String>();
        let text_nodes = form.split('>').filter_map(|suffix| suffix.split('<').next()).map(str::trim);
        let untranslated_texts: Vec<_> =
            text_nodes.filter(|text| text.is_ascii() && !["", "*", "rules", "Cookie"].contains(text)).collect();
        assert!(form.contains("<label"), "{kind}");
        assert!(untranslated_texts.is_empty(), "{kind}: {untranslated_texts:?}");
    }
}

/// Submits a new rule of `kind`. `inputs` is a list of `path=value`, separated by `&`.
async fn submit_rule(fixture: &ConsoleFixture, kind: &str, inputs: &str) -> TestResponse {
    let inputs = inputs.split('&').map(|input| input.split_once('=').unwrap());
    let inputs: Vec<_> = inputs.map(|(path, value)| (format!("f.{path}"), value)).collect();
    let mut fields = vec![("intent", "rule"), ("kind", kind)];
    fields.extend(inputs.iter().map(|(name, value)| (name.as_str(), *value)));
    fixture.submit_edit(&fields).await
}

/// Returns the error message beside the input at `path`.
fn get_input_error(form: &str, path: &str) -> String {
    let Some((_, suffix)) = form.split_once(&format!(r#"id="f.{path}.fault" role="alert"><p>"#)) else {
        panic!("no error at {path} in {form}");
    };
    suffix.split("</p>").next().unwrap().replace("&quot;", "\"").replace("&gt;", ">").replace("&lt;", "<")
}

#[tokio::test]
async fn error_is_shown_at_its_input_with_labels_of_form() {
    let fixture = ConsoleFixture::start().await;
    for (kind, inputs, path, expected_message) in [
        (
            "gw-api-group",
            "apiName=a&predicateItems.0.pattern=&predicateItems.0.matchStrategy=0",
            "predicateItems.0.pattern",
            "Paths has no “Pattern”, so no request is in the group; add a path, or remove the group",
        ),
        (
            "gw-api-group",
            "apiName=a&predicateItems.0.pattern= ",
            "predicateItems.0.pattern",
            "Pattern is missing or blank",
        ),
        (
            "gw-flow",
            "resource=a&count=1&paramItem=on&paramItem.parseStrategy=2&paramItem.fieldName=X-Tenant:",
            "paramItem.fieldName",
            r#"Its name cannot be "X-Tenant:": no request has such a header; write the name alone, in ASCII, without spaces or a colon"#,
        ),
        (
            "system",
            "qps=-100",
            "qps",
            "Calls per second is negative, which means not set, so this rule limits nothing; write a limit of at least 0",
        ),
        ("retry", "name=  ", "name", "Name is missing or blank"),
        (
            "retry",
            "name=/orders",
            "name",
            "Name cannot start with “_”, “$”, “/”, “#” or “@”; those characters mark a comment, so choose another name",
        ),
        (
            "matchGroup",
            "name=a&matches.0.headers.0.name=z.y/~&matches.0.headers.0.compare=`z`&matches.0.headers.1.name=a&matches.0.headers.1.exact=b",
            "matches.0.headers.1.compare",
            r#"Compares cannot be "`z`"; write “>”, “>=”, “<”, “<=”, “=” or “!=” and a number, such as “>=18”"#,
        ),
        (
            "matchGroup",
            "name=a&matches.0.headers.0.name=x tier&matches.0.headers.0.exact=b",
            "matches.0.headers.0.name",
            r#"Name cannot be "x tier": no request has such a header; write the name alone, in ASCII, without spaces or a colon"#,
        ),
        (
            "matchGroup",
            "name=a&matches.0.queries.0.name=n",
            "matches.0.queries.0.exact",
            "This row has no test. Fill in one, or empty the row.",
        ),
        (
            "matchGroup",
            "name=a&matches.0.method=GET, 7",
            "matches.0.method",
            r#"Methods cannot be "7"; write a method such as GET"#,
        ),
        (
            "flow",
            "resource=a&count=1&regex=on&controlBehavior=2",
            "controlBehavior",
            "At the limit must be “reject”, not “queue”; Java Sentinel drops a regex rule that warms up or queues; name each resource instead",
        ),
        (
            "flow",
            "resource=a&count=1&regex=on&clusterMode=on&clusterConfig.flowId=1",
            "clusterMode",
            "Cluster mode must be off; Java Sentinel drops a regex rule in cluster mode; name each resource instead",
        ),
        (
            "flow",
            "resource=a&count=1&controlBehavior=2&maxQueueingTimeMs=0",
            "maxQueueingTimeMs",
            "Longest wait (ms) must be at least 1, not 0; a queueing rule needs time to wait; use “reject” to reject at once",
        ),
        ("degrade", "resource=a&count=1", "timeWindow", "Stays open (s) is missing or blank"),
    ] {
        let response = submit_rule(&fixture, kind, inputs).await;
        assert_eq!(response.status, 422, "{inputs}");
        assert_eq!(get_input_error(&response.body, path), expected_message);
        assert!(!response.body.contains(", column "), "{}", response.body);
    }
    assert_eq!(fixture.read_document(), INITIAL_RULES);
}

#[tokio::test]
async fn review_of_form_shows_warnings_with_labels_and_without_positions() {
    let fixture = ConsoleFixture::start().await;
    for (inputs, expected_text) in [
        ("resource=a&count=50", "Flow “a”: “Limit” 50 has no effect, because another rule limits the same calls to 1"),
        ("resource=b&count=5&grade=0&controlBehavior=2", "set “Unit” to “calls per second” to limit the rate"),
    ] {
        let review = submit_rule(&fixture, "flow", inputs).await.body;
        assert!(review.contains(expected_text) && !review.contains(", column "), "{review}");
    }
}

#[tokio::test]
async fn status_pages_omit_password_that_makes_document_invalid() {
    let fixture = ConsoleFixture::start().await;
    fixture.write_document(r#"{"password": s3cr3t, "flow": []}"#);
    fixture.wait_for_text("/", "line 1, column 14").await;
    for path in ["/", "/rollout", "/history", "/switches"] {
        assert!(!fixture.get_page(path).await.contains("s3cr3t"), "{path}");
    }
}
