//! `tidegate watch`: prints each change of a binding's status.

use std::io::{self, Write};

use anyhow::Result;
use tidegate_datasource_core::{BindingStatus, RuleSync, SyncOptions};
use tidegate_rules::RuleType;

use crate::render::format_count;
use crate::rule_type_parser::RuleTypeParser;
use crate::source::SourceArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate watch rules.json
  tidegate watch --json --type flow etcd://127.0.0.1:2379//rules/flow")]
pub(crate) struct WatchCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// The rule type; by default, the binding's type, or else it is inferred from the fields
    #[arg(long = "type", value_name = "TYPE", value_parser = RuleTypeParser)]
    rule_type: Option<RuleType>,
    /// Print each change as one JSON object
    #[arg(long)]
    json: bool,
}

impl WatchCommand {
    pub(crate) async fn run(self) -> Result<()> {
        let binding = self.source.resolve_binding(self.rule_type)?.required(false);
        // The default options disable snapshots: the output must reflect the store, and the command must not modify
        // a service's state directory.
        let rule_sync = RuleSync::start(vec![binding], SyncOptions::default(), |_, _| {}).await?;
        let mut status_receiver = rule_sync.subscribe();
        loop {
            let status = status_receiver.borrow_and_update().bindings[0].clone();
            let line = if self.json { serde_json::to_string(&status)? } else { format_status(&status) };
            writeln!(io::stdout(), "{line}")?;
            status_receiver.changed().await?;
        }
    }
}

fn format_status(status: &BindingStatus) -> String {
    let mut line = format!("{:<11} {} in force", status.state, format_count(status.rules, "rule"));
    if let Some(revision) = &status.revision {
        line += &format!(" from revision {revision}");
    }
    if let Some(name) = &status.gray_release {
        line += &format!(" of a gray release ({name})");
    }
    if let Some(error) = &status.error {
        line += &format!(": {error}");
    }
    line
}
