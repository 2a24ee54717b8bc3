use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// Runs the `tidegate` binary in a temporary working directory.
pub(crate) struct CliFixture {
    directory: TempDir,
}

#[derive(Debug)]
pub(crate) struct CliOutput {
    pub(crate) exit_code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl CliFixture {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap() }
    }

    /// Creates a fixture whose directory contains `files`, each given as its name and its content.
    pub(crate) fn with_files(files: &[(&str, &str)]) -> Self {
        let fixture = Self::new();
        for (name, content) in files {
            fixture.write_file(name, content);
        }
        fixture
    }

    pub(crate) fn write_file(&self, name: &str, content: &str) {
        std::fs::write(self.directory.path().join(name), content).unwrap();
    }

    pub(crate) fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    pub(crate) fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Builds a command from space-separated `arguments`.
    pub(crate) fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidegate"));
        command
            .args(arguments.split(' '))
            .current_dir(&self.directory)
            .env("TIDEGATE_STATE_DIR", self.directory.path().join("state"))
            .env_remove("CLICOLOR_FORCE")
            .env_remove("NO_COLOR");
        command
    }

    pub(crate) fn run_command(&self, arguments: &str) -> CliOutput {
        CliOutput::from_command(&mut self.build_command(arguments))
    }
}

impl CliOutput {
    pub(crate) fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            exit_code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts that the command exited with 1, and that its standard error contains `expected_text`.
    #[track_caller]
    pub(crate) fn assert_failure(&self, expected_text: &str) {
        assert_eq!(self.exit_code, 1, "{self:?}");
        assert!(self.stderr.contains(expected_text), "expected {expected_text:?} in {self:?}");
    }
}
