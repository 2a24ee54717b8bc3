use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tidegate_rules::{Code, Decoder, Diagnostic, Format, RuleSet, RuleType};

use super::replay::Replay;
use super::table::SummaryTable;
use super::trace::TraceLine;
use crate::input::{open_input, read_document};
use crate::render::{print_diagnostics, report_decode_result};
use crate::rule_type_parser::RuleTypeParser;

#[derive(clap::Args)]
#[command(after_help = r#"A trace has one JSON object on each line, sorted by `at` (milliseconds):
  {"at": 0, "resource": "getUserById", "origin": "billing", "args": [7], "rt": 12, "error": false}
  {"at": 5, "host": {"cpu": 0.9, "load": 3.5}}
A call can also have `entrance`, `count`, and `inbound` (true by default).

Example:
  tidegate simulate --rules next.json yesterday.jsonl"#)]
pub(crate) struct SimulateCommand {
    /// The rules to simulate
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    /// The rule type; by default, it is inferred from the fields
    #[arg(long = "type", value_name = "TYPE", value_parser = RuleTypeParser)]
    rule_type: Option<RuleType>,
    /// The number of buckets in the one-second sliding window; Java uses 2
    #[arg(long, value_name = "N", default_value_t = 10)]
    buckets: u32,
    /// Print one line for each call, instead of a table: pass, wait MS, or block TYPE
    #[arg(long)]
    verdicts: bool,
    /// The recorded calls; - is standard input
    trace: PathBuf,
}

impl SimulateCommand {
    pub(crate) fn run(self) -> Result<()> {
        let mut replay = Replay::new(self.read_rules()?, self.buckets)?;
        let mut stdout = BufWriter::new(io::stdout().lock());
        let mut table = SummaryTable::default();
        for (line_number, text) in (1..).zip(BufReader::new(open_input(&self.trace)?).lines()) {
            let format_location = || format!("{}:{line_number}", self.trace.display());
            let text = text.with_context(format_location)?;
            let Some(line) = TraceLine::parse(&text).with_context(format_location)? else { continue };
            let Some(decision) = replay.apply_line(&line, line_number).with_context(format_location)? else { continue };
            if self.verdicts {
                writeln!(stdout, "{decision}")?;
            } else {
                table.record_call(line.resource.as_deref().unwrap_or_default(), line.time_ms, decision);
            }
        }
        if !self.verdicts {
            table.write_to(&mut stdout)?;
        }
        Ok(stdout.flush()?)
    }

    /// Reads and validates the rule file, and prints its diagnostics.
    fn read_rules(&self) -> Result<RuleSet> {
        let name = self.rules.display().to_string();
        let document = read_document(&self.rules)?;
        let decoder = Decoder::new().rule_type(self.rule_type).format(Format::from_file_name(&name)).with_java(false);
        let rules = report_decode_result(&name, &document, decoder.decode(&document))?.rules;
        if rules.types().contains(&RuleType::Servicecomb) {
            let warning = Diagnostic::warning(Code::Surprising, "servicecomb rules are not simulated");
            print_diagnostics(&name, &[], &[warning])?;
        }
        Ok(rules)
    }
}
