//! The table of store kinds, which selects the module that reads a binding's keys.

use tidegate_datasource_core::Binding;
use tidegate_rules::syntax::is_probable_typo;
use tidegate_settings::{Section, SettingsError};

use crate::settings::features::describe_missing_feature;
use crate::settings::stores::context::StoreContext;

/// The kinds of store that settings can name, including those whose cargo feature is disabled.
pub(crate) const STORE_KINDS: &[&str] = &["file", "nacos", "etcd", "consul", "zk", "redis", "apollo"];

/// Creates the binding with the given name from the keys in a section.
type BindingFactory = fn(&str, &Section<'_>, &StoreContext<'_>) -> Result<Binding, SettingsError>;

/// The factory for each kind of store whose cargo feature is enabled.
const BINDING_FACTORIES: &[(&str, BindingFactory)] = &[
    #[cfg(feature = "file")]
    ("file", crate::settings::stores::file::create_binding),
    #[cfg(feature = "nacos")]
    ("nacos", crate::settings::stores::nacos::create_binding),
    #[cfg(feature = "etcd")]
    ("etcd", crate::settings::stores::etcd::create_binding),
    #[cfg(feature = "consul")]
    ("consul", crate::settings::stores::consul::create_binding),
    #[cfg(feature = "zookeeper")]
    ("zk", crate::settings::stores::zookeeper::create_binding),
    #[cfg(feature = "redis")]
    ("redis", crate::settings::stores::redis::create_binding),
    #[cfg(feature = "apollo")]
    ("apollo", crate::settings::stores::apollo::create_binding),
];

/// Creates the binding `name` from the keys in `section` that are specific to `store_kind`. It does not connect.
pub(crate) fn create_binding(
    name: &str,
    store_kind: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    if let Some((_, factory)) = BINDING_FACTORIES.iter().find(|(kind, _)| *kind == store_kind) {
        return factory(name, section, context);
    }
    if STORE_KINDS.contains(&store_kind) {
        let feature = if store_kind == "zk" { "zookeeper" } else { store_kind };
        return Err(SettingsError::new(format!("binding {name:?} {}", describe_missing_feature(feature))));
    }
    let help = match find_similar_kind(store_kind) {
        Some(similar_kind) => format!("did you mean `{similar_kind}`?"),
        None => format!("use one of {}", STORE_KINDS.join(", ")),
    };
    Err(section.create_section_error(format!("is not a kind of source; {help}")))
}

fn find_similar_kind(unknown_kind: &str) -> Option<&'static str> {
    if unknown_kind == "zookeeper" {
        return Some("zk");
    }
    STORE_KINDS.iter().copied().find(|kind| is_probable_typo(unknown_kind, kind))
}
