use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use tidegate_rules::RuleType;

/// Parses `--type`. It accepts every alias of a rule type, and lists the canonical names for help and completion.
#[derive(Clone)]
pub(crate) struct RuleTypeParser;

impl TypedValueParser for RuleTypeParser {
    type Value = RuleType;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<RuleType, clap::Error> {
        str::parse::<RuleType>.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(RuleType::ALL.iter().map(|rule_type| PossibleValue::new(rule_type.name()))))
    }
}
