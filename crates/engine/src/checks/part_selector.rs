//! Selects the part of a request by which a gateway rule limits calls.

use std::borrow::Cow;

use tidegate_rules::{GatewayParam, Pattern, RequestPart, RuleSet, ValueMatch};

use crate::types::gateway_request::GatewayRequest;

pub(super) struct PartSelector {
    param: GatewayParam,
    regex: Option<Pattern>,
}

impl PartialEq for PartSelector {
    fn eq(&self, other: &Self) -> bool {
        self.param == other.param
    }
}

impl PartSelector {
    pub(super) fn new(param: &GatewayParam, rule_set: &RuleSet) -> Self {
        let regex = param.pattern.as_deref().and_then(|pattern| rule_set.pattern(pattern)).cloned();
        let mut param = param.clone();
        if param.parse_strategy == RequestPart::Host && param.match_strategy != ValueMatch::Regex {
            param.pattern = param.pattern.map(|pattern| pattern.to_ascii_lowercase());
        }
        Self { param, regex }
    }

    /// Returns the value that the rule limits. Returns `None`, which means no limit, if the value is
    /// missing or does not match the rule's pattern.
    pub(super) fn select_value<'r>(&self, request: &'r dyn GatewayRequest) -> Option<Cow<'r, [u8]>> {
        let value = request.part(self.param.parse_strategy, self.param.field_name.as_deref().unwrap_or_default())?;
        self.matches_value(&value).then_some(value)
    }

    fn matches_value(&self, value: &[u8]) -> bool {
        let Some(pattern) = self.param.pattern.as_deref() else { return true };
        match self.param.match_strategy {
            ValueMatch::Exact => value == pattern.as_bytes(),
            ValueMatch::Prefix => value.starts_with(pattern.as_bytes()),
            ValueMatch::Contains => String::from_utf8_lossy(value).contains(pattern),
            ValueMatch::Regex => {
                self.regex.as_ref().is_some_and(|regex| regex.matches(&String::from_utf8_lossy(value)))
            }
        }
    }
}
