//! The users and the tokens of the console.

use tidegate_datasource_core::Secret;
use tidegate_settings::{Section, SettingsError};

const MIN_TOKEN_LENGTH: usize = 16;

/// A user of the console, configured under `console.users`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConsoleUser {
    /// The name that the console's history shows.
    pub name: String,
    /// The token with which the user signs in.
    pub token: Secret,
    /// `true` for the role `editor`, and `false` for the role `viewer`.
    pub can_edit: bool,
}

pub(super) fn read_console_users(root: &Section<'_>) -> Result<Vec<ConsoleUser>, SettingsError> {
    let console_section = root.select_prefixes(&["console", "spring.cloud.sentinel.console"]);
    let mut users = Vec::new();
    for (name, section) in console_section.get_section("users").list_subsections() {
        section.get_required_text("token")?;
        let can_edit = section.parse_value("role", is_editor_role)?.unwrap_or(false);
        if let Some(token) = read_token(&section, "token")? {
            users.push(ConsoleUser { name, token, can_edit });
        }
    }
    console_section.reject_unknown_keys()?;
    Ok(users)
}

pub(super) fn read_token(section: &Section<'_>, name: &str) -> Result<Option<Secret>, SettingsError> {
    section.parse_value(name, parse_token)
}

fn parse_token(text: &str) -> Result<Secret, String> {
    if text.len() < MIN_TOKEN_LENGTH || !text.chars().all(|character| character.is_ascii_graphic()) {
        return Err(format!(
            "a token has at least {MIN_TOKEN_LENGTH} ASCII characters and no space; try `openssl rand -hex 16`"
        ));
    }
    Ok(text.into())
}

fn is_editor_role(role: &str) -> Result<bool, &'static str> {
    match role {
        "editor" => Ok(true),
        "viewer" => Ok(false),
        _ => Err("use editor or viewer"),
    }
}
