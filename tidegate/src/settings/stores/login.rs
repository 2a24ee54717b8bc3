//! Reads a user name and a password.

use tidegate_datasource_core::Secret;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::pair::require_pair;

#[derive(PartialEq)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: Secret,
}

/// Reads the keys `user_key` and `password_key`, which default to the environment variables of `store_kind`.
pub(super) fn read_login(
    section: &Section<'_>,
    store_kind: &str,
    user_key: &str,
    password_key: &str,
) -> Result<Option<Login>, SettingsError> {
    let user = section.get_credential(store_kind, user_key)?;
    let password = section.get_credential(store_kind, password_key)?;
    let pair = require_pair(section, (user_key, user), (password_key, password))?;
    Ok(pair.map(|(user, password)| Login { user: user.trim().to_owned(), password: password.into() }))
}
