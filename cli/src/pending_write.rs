//! Shows a planned write, asks about its risks, and stores it. `push` and `edit` share these steps.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use tidegate_datasource_core::{Binding, Stored};
use tidegate_rules::{EditPlan, Risk};

use crate::last_read::LastRead;
use crate::render::format_rule_counts;

#[derive(clap::Args)]
pub(crate) struct ConfirmArgs {
    /// Show the changes, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask about risks, such as removing rules or overwriting another writer's change
    #[arg(long, short)]
    yes: bool,
}

/// A plan, and the stored document that it was made on.
pub(crate) struct PendingWrite<'b> {
    pub(crate) binding: &'b Binding,
    pub(crate) stored: Stored,
    pub(crate) plan: EditPlan,
}

impl PendingWrite<'_> {
    pub(crate) async fn confirm_and_store(self, options: &ConfirmArgs) -> Result<()> {
        let Self { binding, stored, plan } = self;
        let address = binding.address();
        let mut stdout = io::stdout();
        let (stored_body, stored_revision) = stored.unzip();
        if stored_body.as_deref() == Some(plan.text.as_bytes()) {
            if !options.dry_run {
                LastRead::from_binding(binding).record_document(plan.text.as_bytes())?;
            }
            return Ok(writeln!(stdout, "{address} already holds this document")?);
        }

        write!(stdout, "{}", plan.changes.iter().map(|change| format!("{change}\n")).collect::<String>())?;
        if plan.risks.contains(&Risk::ReplacesInvalidDocument) {
            writeln!(stdout, "the stored document is invalid, so its rules cannot be compared")?;
        } else if plan.changes.is_empty() {
            writeln!(stdout, "no rule changes")?;
        }
        let risks: Vec<_> = plan.risks.iter().map(Risk::to_string).collect();
        let risk_summary = (!risks.is_empty() && !options.yes).then(|| risks.join(" and "));
        if options.dry_run {
            let note = risk_summary.map(|risks| format!("; a push will ask, since it {risks}")).unwrap_or_default();
            return Ok(writeln!(stdout, "dry run: nothing was written{note}")?);
        }
        if let Some(risk_summary) = risk_summary {
            confirm_risks(&risk_summary)?;
        }

        let revision =
            binding.store(plan.text.clone().into(), stored_revision.as_ref()).await.with_context(|| address.clone())?;
        LastRead::from_binding(binding).record_document(plan.text.as_bytes())?;
        let rule_counts = format_rule_counts(&plan.decoded.rules);
        Ok(writeln!(stdout, "stored {rule_counts} in {address} as revision {revision}")?)
    }
}

fn confirm_risks(risks: &str) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "this {risks}, so nothing was written; pass --yes to continue");
    ensure!(ask_user(&format!("This {risks}. Continue?"))?, "nothing was written");
    Ok(())
}

/// Asks `question` on the terminal, and returns whether the response is yes.
pub(crate) fn ask_user(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let response = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(response.trim().to_lowercase().as_str(), "y" | "yes"))
}
