//! Reads a section under `datasource`, with the keys that all kinds of store share.

use tidegate_datasource_core::{Binding, Mode};
use tidegate_rules::syntax::normalize_key;
use tidegate_rules::{Format, RuleType};
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;
use crate::settings::stores::kinds::{STORE_KINDS, create_binding};

/// Reads the binding `name` from `binding_section`, which is `datasource.NAME`.
pub(super) fn read_binding(
    name: &str,
    binding_section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let subsections = binding_section.list_subsections();
    let [(store_kind, section)] = &subsections[..] else {
        let message = format!("must contain exactly one of {}, with its keys below it", STORE_KINDS.join(", "));
        return Err(binding_section.create_section_error(message));
    };
    read_store_binding(name, &normalize_key(store_kind), section, context)
}

/// Reads the binding `name` from `section`, which has the keys of a store of `store_kind`.
pub(super) fn read_store_binding(
    name: &str,
    store_kind: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let mut binding = create_binding(name, store_kind, section, context)?;
    if let Some(rule_type) = section.parse_value("rule-type", str::parse::<RuleType>)? {
        binding = binding.rule_type(rule_type);
    }
    if let Some(format) = section.parse_value("data-type", parse_format)? {
        binding = binding.format(format);
    }
    if let Some(mode) = section.parse_value("mode", parse_mode)? {
        binding = binding.mode(mode);
    }
    if let Some(is_required) = section.get_flag("required")? {
        binding = binding.required(is_required);
    }
    if let Some(path) = section.get_path("fallback", context.base_directory)? {
        binding = binding.fallback(path);
    }
    if let Some(timeout) = section.get_duration("timeout")? {
        binding = binding.timeout(timeout);
    }
    if let Some(interval) = section.get_duration("poll-interval")?.or(section.get_duration("recommend-refresh-ms")?) {
        binding = binding.poll_interval(interval);
    }
    section.parse_value("charset", validate_charset)?;
    section.ignore_keys(&["converter-class", "buf-size"]);
    Ok(binding)
}

fn parse_format(text: &str) -> Result<Format, String> {
    if text.eq_ignore_ascii_case("custom") {
        return Err("`custom` needs a Java converter class; store the rules as json, yaml or xml".to_owned());
    }
    text.parse()
}

fn parse_mode(text: &str) -> Result<Mode, String> {
    match normalize_key(text).as_str() {
        "enforce" => Ok(Mode::Enforce),
        "shadow" => Ok(Mode::Shadow),
        _ => Err(format!("{text:?} is neither enforce nor shadow")),
    }
}

fn validate_charset(charset: &str) -> Result<(), &'static str> {
    if normalize_key(charset) == "utf8" { Ok(()) } else { Err("rules are read as UTF-8; save them in that encoding") }
}
