//! The error of startup.

use std::path::PathBuf;

use crate::sync::status::{BindingStatus, State};

/// The reason that [`RuleSync::start`](crate::RuleSync::start) failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Two bindings have the same name.
    #[error("two bindings are named {0:?}; rename one")]
    DuplicateName(String),
    /// A required binding has no valid document, no snapshot and no fallback.
    #[error(
        "binding {:?} ({}) is {}: {}\n{}\nTo start without its rules, give the binding this key:\n    required: false",
        .0.name, .0.source, .0.state, .0.error.as_deref().unwrap_or_default(), describe_repair(.0)
    )]
    Required(Box<BindingStatus>),
    /// The fallback file of a binding is unreadable or invalid.
    #[error("the fallback {} of binding {binding:?} cannot be used: {cause}", path.display())]
    #[non_exhaustive]
    Fallback {
        /// The name of the binding.
        binding: String,
        /// The path of the file.
        path: PathBuf,
        /// The I/O error, or the validation errors.
        cause: String,
    },
}

fn describe_repair(status: &BindingStatus) -> String {
    // Storing `[]` is never suggested for a document that may have rules.
    match (status.state, &status.clear_command) {
        (State::Missing | State::Empty, Some(command)) => {
            format!("Check the address. If it is right and there are no rules yet, store an empty list:\n    {command}")
        }
        (State::Missing | State::Empty, None) => {
            "Check the address. If it is right and there are no rules yet, store `[]` there.".to_owned()
        }
        _ => "Fix that, or ship rules with the service and name their file in the binding's `fallback`.".to_owned(),
    }
}
