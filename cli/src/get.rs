//! `tidegate get`: prints a stored document.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::last_read::LastRead;
use crate::source::{SourceArgs, warn_of_gray_release};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate get nacos://127.0.0.1:8848/SENTINEL_GROUP/user-service-flow-rules > flow.json
  tidegate get --config application.yaml flow-rule")]
pub(crate) struct GetCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// Write the document to this file, and print its revision for `push --expect-revision`
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl GetCommand {
    pub(crate) async fn run(self) -> Result<()> {
        let binding = self.source.resolve_binding(None)?;
        let stored_document = binding.fetch().await.with_context(|| binding.address())?;
        let last_read = LastRead::from_binding(&binding);
        let Some((body, revision)) = stored_document else {
            last_read.record_document(b"")?;
            bail!("{}: there is no such document", binding.address());
        };
        warn_of_gray_release(&binding)?;
        match &self.output {
            Some(path) => {
                std::fs::write(path, &body).with_context(|| format!("cannot write {}", path.display()))?;
                writeln!(io::stdout(), "{revision}")?;
            }
            None => io::stdout().write_all(&body)?,
        }
        Ok(last_read.record_document(&body)?)
    }
}
