//! `get`, an edit and `push` beside another writer, and `edit`.

use crate::fixture::{CliFixture, CliOutput};

const DOCUMENT: &str = r#"[{"resource": "a", "count": 1}, {"resource": "b", "count": 2}]"#;

#[test]
fn push_asks_before_it_reverts_a_change_since_the_last_get_or_push() {
    let cli = CliFixture::with_files(&[("stored.json", DOCUMENT)]);
    let other_document = DOCUMENT.replace('1', "10");
    cli.write_file("mine.json", &cli.run_command("get stored.json").stdout.replace('2', "20"));
    cli.write_file("stored.json", &other_document);
    assert!(cli.run_command("push --dry-run stored.json mine.json").stdout.contains("a push will ask"));
    cli.run_command("push stored.json mine.json").assert_failure("since you last read the document");
    assert_eq!(cli.read_file("stored.json"), other_document);

    cli.write_file("mine.json", &cli.run_command("get stored.json").stdout.replace('2', "20"));
    assert_eq!(cli.run_command("push stored.json mine.json").exit_code, 0);
    cli.write_file("mine.json", DOCUMENT);
    assert_eq!(cli.run_command("push stored.json mine.json").exit_code, 0);

    cli.write_file("stored.json", &other_document);
    cli.run_command("push stored.json mine.json").assert_failure("since you last read the document");
    assert_eq!(cli.run_command("push --yes stored.json mine.json").exit_code, 0);
}

#[test]
fn push_with_an_expected_revision_fails_on_any_other_revision() {
    let cli = CliFixture::with_files(&[("first.json", DOCUMENT), ("second.json", &DOCUMENT.replace('1', "10"))]);
    let push = |revision: &str, file: &str| {
        cli.run_command(&format!("push --yes --expect-revision {revision} stored.json {file}"))
    };
    assert_eq!(push("none", "first.json").exit_code, 0);
    push("none", "second.json").assert_failure("not none");

    let revision = cli.run_command("get --output copy.json stored.json").stdout.trim().to_owned();
    assert_eq!(cli.read_file("copy.json"), DOCUMENT);
    for _ in 0..2 {
        assert_eq!(push(&revision, "second.json").exit_code, 0);
    }
    push(&revision, "first.json").assert_failure(&format!("not {revision}"));
    assert_eq!(cli.read_file("stored.json"), cli.read_file("second.json"));
}

/// Runs `tidegate edit` on `stored.json`, with the shell script `editor_script` as the editor.
#[cfg(unix)]
fn run_edit(cli: &CliFixture, editor_script: &str) -> CliOutput {
    cli.write_file("editor.sh", editor_script);
    let mut command = cli.build_command("edit stored.json");
    CliOutput::from_command(command.env("EDITOR", "sh editor.sh").env_remove("VISUAL").env("TMPDIR", cli.directory()))
}

#[cfg(unix)]
#[test]
fn edit_stores_the_edited_text_and_keeps_a_text_that_it_cannot_store() {
    let cli = CliFixture::with_files(&[("stored.json", DOCUMENT)]);
    cli.run_command("get --output copy.json stored.json");
    cli.write_file("stored.json", &format!(" {DOCUMENT}"));
    assert!(run_edit(&cli, "true").stdout.contains("unchanged"));
    cli.run_command("push ./state/../stored.json copy.json").assert_failure("since you last read the document");
    cli.write_file("stored.json", DOCUMENT);
    let output = run_edit(&cli, r#"sed s/1/10/ "$1" >next && mv next "$1""#);
    assert!(output.stdout.starts_with("~ flow \"a\": count 1 -> 10\nstored 2 flow rules"), "{output:?}");
    let stored_document = DOCUMENT.replace('1', "10");
    assert_eq!(cli.read_file("stored.json"), stored_document);

    for (text, remaining_script, expected_error) in [
        ("[{}]", "", "`count` is missing"),
        ("[]", "", "removes 2 rules"),
        (DOCUMENT, "exit 3", "the editor `sh editor.sh` failed"),
        (DOCUMENT, "echo >>stored.json", "another writer has changed the document"),
    ] {
        let output = run_edit(&cli, &format!("printf %s '{text}' >\"$1\"\n{remaining_script}"));
        output.assert_failure(expected_error);
        let kept_path = output.stderr.split("your text is kept in ").nth(1).unwrap().split(';').next().unwrap();
        assert_eq!(cli.read_file(kept_path), text);
        assert_eq!(cli.read_file("stored.json").trim(), stored_document);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn command_in_the_error_of_a_failed_start_makes_the_start_succeed() {
    for file_name in ["it's.json", "rules.xml"] {
        let cli = CliFixture::with_files(&[("a b.yaml", &format!("datasource.rules.file.file: \"{file_name}\""))]);
        let start_gate = || tidegate::Tidegate::from_config_file(cli.directory().join("a b.yaml"));
        let message = start_gate().await.unwrap_err().to_string();
        let command = message.lines().find(|line| line.contains("tidegate push --config")).unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &command.replacen("tidegate", env!("CARGO_BIN_EXE_tidegate"), 1)]);
        assert_eq!(CliOutput::from_command(shell.env("TIDEGATE_STATE_DIR", cli.directory())).exit_code, 0, "{command}");
        start_gate().await.unwrap();
    }
}
