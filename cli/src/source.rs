//! The arguments that name a data source.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use tidegate::Settings;
use tidegate_datasource_core::Binding;
use tidegate_rules::RuleType;

#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// A path, a binding's name (with --config), or a URL: nacos://HOST:PORT/GROUP/DATA-ID[?namespace=ID],
    /// zk://HOST:PORT/PATH, apollo://HOST:PORT/APP/NAMESPACE/KEY, or etcd://HOST:PORT/KEY and
    /// the same with consul or redis
    #[arg(id = "SOURCE", value_hint = clap::ValueHint::FilePath)]
    source: String,
    /// The settings file that defines the binding
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SourceArgs {
    /// Returns the binding that the arguments name, restricted to `requested_type` if there is one.
    pub(crate) fn resolve_binding(&self, requested_type: Option<RuleType>) -> Result<Binding> {
        let binding = self.find_or_create_binding()?;
        let Some(requested_type) = requested_type else { return Ok(binding) };
        if let Some(bound_type) = binding.decoder().expected_type() {
            ensure!(
                bound_type == requested_type,
                "the binding is for {bound_type} rules, but --type is {requested_type}"
            );
        }
        Ok(binding.rule_type(requested_type))
    }

    fn find_or_create_binding(&self) -> Result<Binding> {
        let settings = match &self.config {
            Some(path) => Settings::from_file(path)?,
            None => Settings::default(),
        };
        if let Some(binding) = settings.bindings().iter().find(|binding| binding.name() == self.source) {
            return Ok(binding.clone());
        }
        // A misspelt binding name must not be treated as the path of a new file.
        if self.config.is_some() && !self.source.contains(['/', '.']) {
            let binding_names: Vec<_> = settings.bindings().iter().map(Binding::name).collect();
            bail!("the settings have no binding {:?}; their bindings are {binding_names:?}", self.source);
        }
        Ok(settings.source("source", &self.source)?)
    }
}

/// Prints a warning if the last read of `binding` returned a gray release.
pub(crate) fn warn_of_gray_release(binding: &Binding) -> io::Result<()> {
    let Some(name) = binding.gray_release() else { return Ok(()) };
    writeln!(io::stderr(), "warning: {} returned a gray release ({name}), not the formal document", binding.address())
}
