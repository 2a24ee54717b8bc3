//! The top-level arguments, and the dispatch to each subcommand.

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::check::CheckCommand;
use crate::console::ConsoleCommand;
use crate::edit::EditCommand;
use crate::get::GetCommand;
use crate::push::PushCommand;
use crate::simulate::SimulateCommand;
use crate::watch::WatchCommand;

/// Check, read, write, watch and simulate Alibaba Sentinel rules.
///
/// Exits with 0 on success, 1 if a document was rejected or an operation failed, and 2 on a usage error.
#[derive(Parser)]
#[command(name = "tidegate", version)]
#[command(after_help = "Examples:
  tidegate check rules.json
  tidegate push nacos://127.0.0.1:8848/SENTINEL_GROUP/user-service-flow-rules flow.json
  tidegate console --config application.yaml")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Validate rule files, or settings and every document that they bind
    Check(CheckCommand),
    /// Print the stored document
    Get(GetCommand),
    /// Validate a file, show how its rules differ from the stored rules, and store it
    Push(PushCommand),
    /// Open the stored document in $EDITOR, and store the result as `push` does
    Edit(EditCommand),
    /// Watch a data source as a service does, and print one line for each change
    Watch(WatchCommand),
    /// Replay recorded traffic against rules, in virtual time
    Simulate(SimulateCommand),
    /// Serve the web console, which edits the stored rules and shows each instance's revision
    Console(ConsoleCommand),
    /// Print the completion script for a shell
    #[command(after_help = "Examples:
  source <(tidegate completions bash)
  tidegate completions fish > ~/.config/fish/completions/tidegate.fish")]
    Completions {
        /// The shell to generate the script for
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub(crate) async fn run(self) -> Result<()> {
        match self.command {
            Command::Check(check) => check.run().await,
            Command::Get(get) => get.run().await,
            Command::Push(push) => push.run().await,
            Command::Edit(edit) => edit.run().await,
            Command::Watch(watch) => watch.run().await,
            Command::Simulate(simulate) => simulate.run(),
            Command::Console(console) => console.run().await,
            Command::Completions { shell } => print_completions(shell),
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // Generate into a buffer, because the generator panics on a broken pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tidegate", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
