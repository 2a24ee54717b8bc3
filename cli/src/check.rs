//! `tidegate check`: validates rule files, settings and stored documents.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tidegate::{Settings, SettingsError};
use tidegate_datasource_core::Binding;
use tidegate_rules::{Decoded, Decoder, Format, RuleType, ValidationError};

use crate::error::AlreadyReported;
use crate::input::read_document;
use crate::render::{format_count, format_error, format_rule_counts, print_diagnostics};
use crate::rule_type_parser::RuleTypeParser;

const NO_BINDINGS_MESSAGE: &str = "no rules would be loaded; add a `datasource`, or set `enabled: false`";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate check rules.json
  tidegate check --type degrade --print export.json
  tidegate check --config application.yaml --format json")]
pub(crate) struct CheckCommand {
    /// Rule files in JSON, YAML or XML; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "config")]
    files: Vec<PathBuf>,
    /// The files' rule type; by default, it is inferred from their fields
    #[arg(long = "type", value_name = "TYPE", value_parser = RuleTypeParser)]
    rule_type: Option<RuleType>,
    /// Print the rules as Sentinel JSON, with the defaults filled in
    #[arg(long)]
    print: bool,
    /// Check these settings, and every document that they bind
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The report format: text on standard error, or JSON on standard output
    #[arg(long, value_enum, default_value_t, conflicts_with = "print")]
    format: ReportFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    #[default]
    Text,
    Json,
}

/// The result of checking one document or settings file.
enum CheckResult {
    ValidDocument {
        document: Vec<u8>,
        decoded: Decoded,
    },
    InvalidDocument {
        document: Vec<u8>,
        error: ValidationError,
    },
    ValidSettings {
        binding_count: usize,
        warnings: Vec<SettingsError>,
    },
    /// The settings are enabled and have no binding.
    NoBindings {
        warnings: Vec<SettingsError>,
    },
    /// The settings are invalid, or the document could not be read.
    Failed(anyhow::Error),
}

/// The results so far.
#[derive(Default)]
struct Report {
    has_errors: bool,
    /// Stays empty in the text format, which prints each result immediately.
    json_entries: Vec<Value>,
}

impl CheckCommand {
    pub(crate) async fn run(self) -> Result<()> {
        let mut report = Report::default();
        if let Some(path) = &self.config {
            self.check_settings(path, &mut report).await?;
        }
        for path in &self.files {
            let name = path.display().to_string();
            let decoder = Decoder::new().rule_type(self.rule_type).format(Format::from_file_name(&name));
            self.record_result(&name, &check_file(decoder, path), &mut report)?;
        }
        if self.format == ReportFormat::Json {
            writeln!(io::stdout(), "{:#}", json!({ "valid": !report.has_errors, "documents": report.json_entries }))?;
        }
        if report.has_errors { Err(AlreadyReported.into()) } else { Ok(()) }
    }

    /// Checks the settings file at `path`, and then, concurrently, the documents that it binds.
    async fn check_settings(&self, path: &Path, report: &mut Report) -> Result<()> {
        let name = path.display().to_string();
        let settings = match Settings::from_file(path) {
            Ok(settings) => settings,
            Err(error) => return self.record_result(&name, &CheckResult::Failed(error.into()), report),
        };
        let bindings = settings.bindings();
        let warnings = settings.warnings().to_vec();
        let result = if bindings.is_empty() && settings.is_enabled() {
            CheckResult::NoBindings { warnings }
        } else {
            CheckResult::ValidSettings { binding_count: bindings.len(), warnings }
        };
        self.record_result(&name, &result, report)?;

        let tasks: Vec<_> = bindings.iter().map(|binding| tokio::spawn(check_binding(binding.clone()))).collect();
        for (binding, task) in bindings.iter().zip(tasks) {
            self.record_result(&binding.address(), &task.await?, report)?;
            if let Some(path) = binding.fallback_path() {
                self.record_result(&path.display().to_string(), &check_file(binding.decoder(), path), report)?;
            }
        }
        Ok(())
    }

    fn record_result(&self, name: &str, result: &CheckResult, report: &mut Report) -> Result<()> {
        report.has_errors |= !matches!(result, CheckResult::ValidDocument { .. } | CheckResult::ValidSettings { .. });
        match self.format {
            ReportFormat::Json => report.json_entries.push(build_json_entry(name, result)),
            ReportFormat::Text => self.print_result(name, result)?,
        }
        Ok(())
    }

    fn print_result(&self, name: &str, result: &CheckResult) -> Result<()> {
        let summary = match result {
            CheckResult::ValidDocument { document, decoded } => {
                print_diagnostics(name, document, &decoded.warnings)?;
                if self.print {
                    writeln!(io::stdout(), "{}", decoded.rules.to_json())?;
                }
                let mut summary = format!("{name}: ok, {}", format_rule_counts(&decoded.rules));
                if !decoded.warnings.is_empty() {
                    summary += &format!(", {}", format_count(decoded.warnings.len(), "warning"));
                }
                summary
            }
            CheckResult::InvalidDocument { document, error } => {
                print_diagnostics(name, document, error.errors())?;
                format!("{name}: rejected, {}", format_count(error.errors().len(), "error"))
            }
            CheckResult::NoBindings { warnings } => {
                format!("{}{name}: {NO_BINDINGS_MESSAGE}", format_warnings(warnings))
            }
            CheckResult::ValidSettings { binding_count: 0, warnings } => {
                format!("{}{name}: ok, but no rules will be loaded: `enabled` is false", format_warnings(warnings))
            }
            CheckResult::ValidSettings { binding_count, warnings } => {
                format!("{}{name}: ok, {}", format_warnings(warnings), format_count(*binding_count, "binding"))
            }
            CheckResult::Failed(error) => format_error(error),
        };
        Ok(writeln!(anstream::stderr(), "{summary}")?)
    }
}

async fn check_binding(binding: Binding) -> CheckResult {
    match fetch_document(&binding).await {
        Ok(document) => check_document(binding.decoder(), document),
        Err(error) => {
            CheckResult::Failed(error.context(format!("binding {:?} ({})", binding.name(), binding.address())))
        }
    }
}

async fn fetch_document(binding: &Binding) -> Result<Vec<u8>> {
    let (body, _) = binding.fetch().await?.context("there is no such document")?;
    crate::source::warn_of_gray_release(binding)?;
    Ok(body.into())
}

fn check_file(decoder: Decoder, path: &Path) -> CheckResult {
    match read_document(path) {
        Ok(document) => check_document(decoder, document),
        Err(error) => CheckResult::Failed(error),
    }
}

fn check_document(decoder: Decoder, document: Vec<u8>) -> CheckResult {
    match decoder.decode(&document) {
        Ok(decoded) => CheckResult::ValidDocument { document, decoded },
        Err(error) => CheckResult::InvalidDocument { document, error },
    }
}

fn format_warnings(warnings: &[SettingsError]) -> String {
    warnings.iter().map(|warning| format!("warning: {warning}\n")).collect()
}

fn build_json_warnings(warnings: &[SettingsError]) -> Vec<Value> {
    let build_diagnostic = |warning: &SettingsError| json!({ "severity": "warning", "code": "settings", "message": warning.to_string(), "line": warning.line });
    warnings.iter().map(build_diagnostic).collect()
}

fn build_json_entry(name: &str, result: &CheckResult) -> Value {
    match result {
        CheckResult::ValidDocument { decoded, .. } => json!({
            "source": name,
            "valid": true,
            "rules": decoded.rules.len(),
            "types": decoded.rules.types(),
            "diagnostics": decoded.warnings,
        }),
        CheckResult::InvalidDocument { error, .. } => json!({ "source": name, "valid": false, "diagnostics": error }),
        CheckResult::NoBindings { warnings } => {
            let mut diagnostics = build_json_warnings(warnings);
            diagnostics.push(json!({ "severity": "error", "code": "settings", "message": NO_BINDINGS_MESSAGE }));
            json!({ "source": name, "valid": false, "bindings": 0, "diagnostics": diagnostics })
        }
        CheckResult::ValidSettings { binding_count, warnings } => {
            json!({ "source": name, "valid": true, "bindings": binding_count, "diagnostics": build_json_warnings(warnings) })
        }
        CheckResult::Failed(error) => {
            let settings_error = error.downcast_ref::<SettingsError>();
            let diagnostic = json!({
                "severity": "error",
                "code": if settings_error.is_some() { "settings" } else { "unreadable" },
                "message": crate::render::describe_error_chain(error),
                "line": settings_error.and_then(|error| error.line),
            });
            json!({ "source": name, "valid": false, "diagnostics": [diagnostic] })
        }
    }
}
