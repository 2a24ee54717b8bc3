//! The keys of a `file` binding.

use tidegate_datasource_core::Binding;
use tidegate_datasource_file::FileWatcher;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    section.get_required_text("file")?;
    let path = section.get_path("file", context.base_directory)?.unwrap_or_default();
    // A watcher has no configuration, so all file bindings share one.
    let watcher = context.get_or_create_client((), |()| FileWatcher::default());
    Ok(Binding::new(name, watcher.source(path)))
}
