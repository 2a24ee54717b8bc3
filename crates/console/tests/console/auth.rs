//! Sessions, tokens and roles.

use serde_json::json;

use crate::fixture::{
    ConsoleFixture, EDITOR_TOKEN, INITIAL_RULES, REPORT_TOKEN, create_directory, get_input_value, start_console,
    write_file,
};

#[tokio::test]
async fn write_requires_same_origin_session_csrf_token_app_role_and_matching_review() {
    let fixture = ConsoleFixture::start().await;
    let clear_rules = [("intent", "text"), ("text", "[]")];
    let review = fixture.submit_edit(&clear_rules).await.body;
    let confirmation = ("confirm", get_input_value(&review, "confirm"));
    for (field, header, expected_status) in [
        (("proof", "guessed"), ("accept", "*/*"), 403),
        (("app", "stock"), ("accept", "*/*"), 403),
        (("app", "shop"), ("sec-fetch-site", "same-site"), 403),
        (("app", "shop"), ("host", "evil.example:1"), 421),
        (("app", "shop"), ("cookie", "tidegate1=guessed"), 401),
        (("text", "[] "), ("host", "console.internal:1"), 200),
        (("base.rules", "older"), ("accept", "*/*"), 409),
    ] {
        let fields = [&clear_rules[..], &[confirmation, field]].concat();
        let response = fixture.submit_edit_with_headers(&fields, &[header]).await;
        assert_eq!(response.status, expected_status, "{field:?} {header:?}");
    }
    assert_eq!(fixture.send_get("/save?intent=text&text=[]").await.status, 404);
    assert_eq!(fixture.send_get("/?app=stock").await.status, 404);
    assert_eq!(fixture.read_document(), INITIAL_RULES);

    let response = fixture.send_get("/").await;
    let policy = response.get_header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'"), "{policy}");
    assert!(!policy.contains("unsafe"), "{policy}");
}

#[tokio::test]
async fn each_token_is_valid_only_for_its_purpose_and_app() {
    let fixture = ConsoleFixture::start().await;
    let state_directory = fixture.directory.path().join("console");
    let read_token = |name| std::fs::read_to_string(state_directory.join(name)).unwrap().trim().to_owned();
    let admin_token = read_token("access-token");
    let generated_report_token = read_token("report-token");
    for (token, app, expected_status) in [
        (REPORT_TOKEN, "shop", 204),
        (REPORT_TOKEN, "stock", 404),
        (&generated_report_token, "stock", 204),
        (&generated_report_token, "shop", 404),
        (EDITOR_TOKEN, "shop", 401),
        (&admin_token, "shop", 401),
        ("", "shop", 401),
    ] {
        assert_eq!(fixture.send_report(token, json!({ "app": app })).await, expected_status);
    }
    assert_eq!(fixture.send_report(REPORT_TOKEN, json!({ "version": 2 })).await, 400);
    assert_eq!(fixture.send_get(&format!("/login?token={REPORT_TOKEN}")).await.status, 401);
    assert_eq!(start_console(&fixture.directory).await.unwrap().login_path(), format!("/login?token={admin_token}"));
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(state_directory.join("access-token").metadata().unwrap().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn invalid_user_settings_fail_startup_without_revealing_tokens() {
    for (settings, expected_text) in [
        ("console.users.ada.token: hunter2".to_owned(), "at least 16"),
        ("console.users.ada.token: ${UNSET}".to_owned(), "UNSET"),
        (format!("console.users.ada: {{token: {EDITOR_TOKEN}, rol: editor}}"), "not a setting"),
        (format!("console.users.ada.token: {EDITOR_TOKEN}\ntransport.console-token: {EDITOR_TOKEN}"), "also used"),
    ] {
        let message = start_console(&create_directory(&settings)).await.unwrap_err().to_string();
        assert!(message.contains(expected_text), "{message}");
        assert!(!message.contains("hunter2") && !message.contains(EDITOR_TOKEN), "{message}");
    }
}

#[tokio::test]
async fn viewer_sees_rules_of_application_file_but_not_its_passwords() {
    let document =
        r#"{"spring": {"password": "hunter2"}, "servicecomb": {"bulkhead": {"sms": "maxConcurrentCalls: 77"}}}"#;
    for role in ["editor", "viewer"] {
        let is_editor = role == "editor";
        let directory = create_directory(&format!("console.users.ada: {{token: {EDITOR_TOKEN}, role: {role}}}"));
        write_file(&directory, "shop.json", document);
        let fixture = ConsoleFixture::start_in(directory).await;
        assert_eq!(fixture.send_get("/rule?binding=rules&kind=flow").await.status, if is_editor { 200 } else { 403 });
        assert_eq!(fixture.wait_for_text("/text?binding=rules", "77").await.contains("hunter2"), is_editor, "{role}");
        assert!(!fixture.wait_for_text("/revision?id=1", "77").await.contains("hunter2"), "{role}");
    }
}

#[tokio::test]
async fn login_resumes_requested_page_or_submitted_edit() {
    let mut fixture = ConsoleFixture::start().await;
    let fields = [("intent", "rule"), ("kind", "flow"), ("f.resource", "b"), ("f.count", "2")];
    let review = fixture.submit_edit(&fields).await.body;
    fixture.session_cookie.clear();
    assert_eq!(get_input_value(&fixture.get_page("/history?page=2").await, "next"), "/history?page=2");
    for (next, expected_location) in
        [("/history", "/history"), ("//elsewhere", "/"), ("/%5Celsewhere", "/"), ("/%09/x", "/")]
    {
        let response = fixture.send_post("/login", format!("token={EDITOR_TOKEN}&next={next}")).await;
        assert_eq!(response.get_header("location"), expected_location);
    }

    let digest = get_input_value(&review, "confirm");
    let form = format!("binding=rules&intent=rule&kind=flow&f.resource=b&f.count=2&confirm={digest}");
    let login = fixture.send_post("/save", form.clone()).await;
    assert_eq!(login.status, 401);
    assert_eq!(get_input_value(&login.body, "f.resource"), "b");

    let resumed_review = fixture.send_post("/login", format!("{form}&token={EDITOR_TOKEN}")).await;
    assert_eq!(resumed_review.status, 200);
    assert!(resumed_review.body.contains("Store it"));
    assert!(!resumed_review.body.contains(EDITOR_TOKEN));
    assert_eq!(fixture.read_document(), INITIAL_RULES);
}
