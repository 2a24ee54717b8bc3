//! The history, and the last valid rules that the console loads from it.

use std::time::Duration;

use rusqlite::Connection;
use tidegate_rules::Decoder;
use tidegate_testkit::wait_until;

use crate::fixture::{
    ConsoleFixture, EDITOR_TOKEN, INITIAL_RULES, create_default_directory, create_directory, start_console, write_file,
};

#[tokio::test]
async fn edit_of_deleted_document_preserves_last_valid_rules() {
    let fixture = ConsoleFixture::start().await;
    fixture.wait_for_text("/history", "1 added").await;
    fixture.write_document("// nothing");
    assert!(fixture.get_page("/text?binding=rules").await.contains("This is the last valid one"));
    fixture.delete_document();
    fixture.wait_for_text("/history", "Deleted").await;
    fixture.save_edit(&[("intent", "rule"), ("kind", "flow"), ("f.resource", "b"), ("f.count", "2")]).await;
    assert_eq!(Decoder::new().decode(fixture.read_document().as_bytes()).unwrap().rules.len(), 2);
    fixture.wait_for_text("/history", r#"<td class="tight">ada</td>"#).await;

    fixture.save_edit(&[("intent", "text"), ("text", "[\r\n]")]).await;
    assert_eq!(fixture.read_document(), "[\n]");
    let response = fixture.submit_edit(&[("intent", "text"), ("text", "[{</textarea>")]).await;
    assert_eq!(response.status, 422);
    assert!(response.body.contains("[{&lt;/textarea&gt;"));
    assert!(response.body.contains("line 1"));
}

#[tokio::test]
async fn restart_loads_last_valid_rules_from_history() {
    let shadow_binding = "datasource.next.file: {file: next.json, mode: shadow}";
    let directory =
        create_directory(&format!("{shadow_binding}\nconsole.users.ada: {{token: {EDITOR_TOKEN}, role: editor}}"));
    write_file(&directory, "next.json", &INITIAL_RULES.replace('1', "7"));
    let fixture = ConsoleFixture::start_in(directory).await;
    fixture.wait_for_text("/history?binding=rules", "1 added").await;
    drop(fixture.console);
    std::fs::remove_file(fixture.directory.path().join("shop.json")).unwrap();

    let fixture = ConsoleFixture::start_in(fixture.directory).await;
    assert!(!fixture.get_page("/").await.contains("0 rules"));
    let review = fixture.submit_edit(&[("intent", "promote"), ("binding", "next")]).await.body;
    assert!(review.contains("Changed") && !review.contains("Added"), "{review}");
    write_file(&fixture.directory, "next.json", "[{");
    fixture.wait_for_text("/shadow", "Invalid").await;
}

#[tokio::test]
async fn history_format_1_is_readable_and_newer_format_is_rejected() {
    let directory = create_default_directory();
    let database_path = directory.path().join("console/history.sqlite");
    std::fs::create_dir(database_path.parent().unwrap()).unwrap();
    Connection::open(&database_path).unwrap().execute_batch(include_str!("../data/history-1.sql")).unwrap();
    let fixture = ConsoleFixture::start_in(directory).await;
    assert!(fixture.wait_for_text("/history", "1 changed").await.contains("2023-11-14T22:13:20Z"));
    assert!(fixture.get_page("/revision?id=1").await.contains("grace"));
    fixture.save_edit(&[("intent", "rollback"), ("id", "1")]).await;
    assert_eq!(fixture.read_document(), r#"[{"resource": "a", "count": 5}]"#);

    Connection::open(&database_path).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(start_console(&fixture.directory).await.unwrap_err().to_string().contains("needs a newer Tidegate"));
}

#[tokio::test]
async fn revisions_are_recorded_with_their_authors_once_a_locked_history_is_released() {
    let fixture = ConsoleFixture::start().await;
    fixture.write_recorded_document(INITIAL_RULES).await;
    let lock_holder = fixture.open_history();
    lock_holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let add_rule = async |name| {
        fixture.save_edit(&[("intent", "rule"), ("kind", "flow"), ("f.resource", name), ("f.count", "2")]).await;
    };
    add_rule("b").await;
    fixture.write_document("[]");
    add_rule("c").await;
    // Nothing else shows that the console's first attempt has failed, after SQLite's busy timeout of 5 seconds.
    let contender = fixture.open_history();
    contender.busy_timeout(Duration::from_secs(6)).unwrap();
    tokio::task::spawn_blocking(move || contender.execute_batch("BEGIN IMMEDIATE").unwrap_err()).await.unwrap();
    drop(lock_holder);

    let list_authors = async || {
        let authors: Vec<_> =
            fixture.list_history_rows().into_iter().map(|row| row.author.unwrap_or_default()).collect();
        (authors == ["", "ada", "", "ada"]).then_some(())
    };
    wait_until("all four revisions", Duration::from_secs(20), list_authors).await;
}

#[tokio::test]
async fn two_consoles_on_one_directory_record_each_revision_once() {
    let fixture = ConsoleFixture::start().await;
    let _second_console = start_console(&fixture.directory).await.unwrap();
    for count in [2, 3, 2, 3, 4, 5, 6, 7] {
        let replacement_path = fixture.directory.path().join("next.json");
        std::fs::write(&replacement_path, INITIAL_RULES.replace('1', &count.to_string())).unwrap();
        std::fs::rename(replacement_path, fixture.directory.path().join("shop.json")).unwrap();
        let revision = fixture.fetch_stored_revision().await;
        fixture.wait_for_latest_revision(&revision).await;
    }
    let rows = fixture.list_history_rows();
    assert_eq!(rows.len(), 9, "{rows:?}");
}

#[tokio::test]
async fn damaged_history_stops_the_start_with_advice() {
    let directory = create_default_directory();
    std::fs::create_dir(directory.path().join("console")).unwrap();
    write_file(&directory, "console/history.sqlite", &"not a database ".repeat(100));
    assert!(start_console(&directory).await.unwrap_err().to_string().contains("move it away"));
}
