//! The `tidegate` command.

mod check;
mod cli;
mod console;
mod edit;
mod error;
mod get;
mod input;
mod last_read;
mod logging;
mod pending_write;
mod push;
mod render;
mod rule_type_parser;
mod simulate;
mod source;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use cli::Cli;
use error::AlreadyReported;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = Cli::parse().run().await else { return ExitCode::SUCCESS };
    // A broken pipe is not worth a message: the reader has closed the output, as `head` does.
    let is_broken_pipe =
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !is_broken_pipe && !error.is::<AlreadyReported>() {
        let _ = writeln!(anstream::stderr(), "{}", render::format_error(&error));
    }
    ExitCode::FAILURE
}
