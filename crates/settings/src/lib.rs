//! Spring Boot's property handling: YAML and `.properties` files, profiles, placeholders and relaxed key names.
//!
//! This crate is internal to `tidegate`, which re-exports only [`SettingsError`]. Settings are read in three steps:
//!
//! 1. [`load_properties`] flattens a file, its active profiles and its imports into [`Properties`].
//! 2. [`Section::from_settings_file`] selects Tidegate's keys. The getters of a [`Section`] parse their values and
//!    record each key that was requested.
//! 3. [`Section::reject_unknown_keys`] reports a key that was never requested, with the probable correction.

mod candidates;
mod error;
mod files;
mod key;
mod key_tree;
mod loader;
mod placeholders;
mod profile_expression;
mod profiles;
mod properties;
mod properties_file;
mod property;
mod section;
mod unknown_keys;
mod values;
mod yaml_file;

pub use error::SettingsError;
pub use key::is_secret_key;
pub use loader::load_properties;
pub use properties::{Environment, Properties};
pub use section::Section;
