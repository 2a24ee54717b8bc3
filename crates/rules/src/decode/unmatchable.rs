//! Reports the names and conditions that nothing can match, with [`Code::Unmatchable`]. The checks run on the
//! normalized tree, so that they also report errors in a rule that violates its schema.

use crate::decode::aliases::is_comment_key;
use crate::decode::collector::{Checkpoint, DiagnosticCollector};
use crate::decode::request_syntax::{
    Mismatch, Operator, check_ant_pattern, check_name, check_path, check_value, is_qualified_java_name,
};
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::model::gateway::RequestPart;
use crate::model::rule_type::RuleType;
use crate::span::Span;
use crate::syntax::tree::{Node, Value};

/// The request part of each `parseStrategy`, indexed by its code.
const REQUEST_PARTS: [RequestPart; 5] =
    [RequestPart::ClientIp, RequestPart::Host, RequestPart::Header, RequestPart::Query, RequestPart::Cookie];

/// The operators of a ServiceComb condition that compare text, by field name.
const TEXT_OPERATORS: [(&str, Operator); 4] = [
    ("exact", Operator::Exact),
    ("prefix", Operator::Prefix),
    ("suffix", Operator::Suffix),
    ("contains", Operator::Contains),
];

/// Returns an error without a span if `name` cannot be the name of a ServiceComb entry.
pub(super) fn diagnose_entry_name(name: &str) -> Option<Diagnostic> {
    let error = if name.trim().is_empty() {
        Diagnostic::error(Code::Unmatchable, "`name` is missing or blank")
    } else if is_comment_key(name) {
        Diagnostic::error(Code::Unmatchable, "`name` cannot start with `_`, `$`, `/`, `#` or `@`")
            .with_help("those characters mark a comment, so choose another name")
    } else {
        return None;
    };
    Some(error.with_field("name"))
}

/// Checks one rule. A field that already has an error since `checkpoint` gets no second error.
pub(super) struct MatchChecker<'c> {
    pub(super) checkpoint: Checkpoint,
    pub(super) collector: &'c mut DiagnosticCollector,
}

impl MatchChecker<'_> {
    pub(super) fn check_rule(&mut self, rule: &Node<'_>, rule_type: RuleType) {
        match rule_type {
            RuleType::GwFlow => {
                if let Some(param_item) = rule.get("paramItem") {
                    self.check_param_item(param_item);
                }
            }
            RuleType::GwApiGroup => {
                if let Some(predicates) = rule.get("predicateItems") {
                    self.check_predicates(predicates);
                }
            }
            RuleType::System => self.check_system_rule(rule),
            _ => {}
        }
    }

    /// Checks the fields of a ServiceComb entry of any kind.
    pub(super) fn check_policy(&mut self, entry: &Node<'_>) {
        if let Some(services) = entry.get("services")
            && services.text().is_some_and(|list| list.split(',').all(|service| service.trim().is_empty()))
        {
            self.report_error("services", services.span, "names no service", "name one, or leave it unset for all");
        }
        for (index, item) in entry.get("matches").map_or(&[][..], Node::items).iter().enumerate() {
            self.check_match_item(item, &format!("matches[{index}]"));
        }
    }

    fn check_param_item(&mut self, param_item: &Node<'_>) {
        let get_code = |field_name| param_item.get(field_name).and_then(Node::as_u64);
        let Some(&part) = get_code("parseStrategy").and_then(|code| REQUEST_PARTS.get(code as usize)) else { return };
        self.check_text(param_item, "paramItem", "fieldName", |name| check_name(part, name));
        let operator = match get_code("matchStrategy") {
            Some(0) => Operator::Exact,
            Some(1) => Operator::Prefix,
            Some(3) => Operator::Contains,
            _ => return,
        };
        self.check_text(param_item, "paramItem", "pattern", |pattern| check_value(part, operator, pattern));
    }

    fn check_predicates(&mut self, predicates: &Node<'_>) {
        if predicates.value == Value::List(Vec::new()) {
            let description = "has no `pattern`, so no request is in the group";
            self.report_error("predicateItems", predicates.span, description, "add a path, or remove the group");
        }
        for (index, predicate) in predicates.items().iter().enumerate() {
            let path = format!("predicateItems[{index}]");
            match predicate.get("matchStrategy").and_then(Node::as_u64) {
                Some(0) => self.check_text(predicate, &path, "pattern", |pattern| check_path(Operator::Exact, pattern)),
                Some(1) => self.check_text(predicate, &path, "pattern", check_ant_pattern),
                _ => {}
            }
        }
    }

    /// Rejects a rule whose only limits are negative. Java writes -1 for an unset limit, so -1 is always valid.
    fn check_system_rule(&mut self, rule: &Node<'_>) {
        if !rule.members().iter().all(|member| member.node.as_f64().is_some_and(|limit| limit < 0.0)) {
            return;
        }
        for member in rule.members().iter().filter(|member| member.node.as_f64() != Some(-1.0)) {
            let description = "is negative, which means not set, so this rule limits nothing";
            self.report_error(&member.key, member.node.span, description, "write a limit of at least 0");
        }
    }

    fn check_match_item(&mut self, item: &Node<'_>, item_path: &str) {
        if let Some(operators) = item.get("apiPath") {
            let path = format!("{item_path}.apiPath");
            self.check_operators(operators, &path, |operator, operand| {
                if is_qualified_java_name(operand) { Ok(()) } else { check_path(operator, operand) }
            });
            self.check_text(operators, &path, "compare", |_| {
                Err(Mismatch { cause: "a path is not a number", help: "use `exact` or `prefix`" })
            });
        }
        if let Some(service_name) = item.get("serviceName")
            && service_name.text().is_some_and(|name| name.trim().is_empty())
        {
            let help = "name a service, or leave it unset for all";
            self.report_error(&format!("{item_path}.serviceName"), service_name.span, "is blank", help);
        }
        for (field_name, part) in [("headers", RequestPart::Header), ("queries", RequestPart::Query)] {
            for member in item.get(field_name).map_or(&[][..], Node::members) {
                let path = format!("{item_path}.{field_name}.{}", format_excerpt(&member.key));
                if let Err(mismatch) = check_name(part, &member.key) {
                    self.report_mismatch(&path, member.key_span, &member.key, &mismatch);
                }
                self.check_operators(&member.node, &path, |operator, operand| check_value(part, operator, operand));
            }
        }
    }

    /// Checks each text operand of `operators` with `check_operand`, and against the operand of `exact`.
    fn check_operators(
        &mut self,
        operators: &Node<'_>,
        path: &str,
        check_operand: impl Fn(Operator, &str) -> Result<(), Mismatch>,
    ) {
        let exact_value = operators.get("exact").and_then(Node::text);
        for (field_name, operator) in TEXT_OPERATORS {
            self.check_text(operators, path, field_name, |operand| {
                check_operand(operator, operand)?;
                if exact_value.is_some_and(|value| !operator.matches(value, operand)) {
                    return Err(Mismatch {
                        cause: "it contradicts `exact`, and every test must hold",
                        help: "put each alternative in its own item of `matches`",
                    });
                }
                Ok(())
            });
        }
    }

    /// Checks the field `field_name` of `object`, which is at `object_path`, if that field is a string.
    fn check_text(
        &mut self,
        object: &Node<'_>,
        object_path: &str,
        field_name: &str,
        check: impl FnOnce(&str) -> Result<(), Mismatch>,
    ) {
        if let Some(node) = object.get(field_name)
            && let Some(text) = node.text()
            && let Err(mismatch) = check(text)
        {
            self.report_mismatch(&format!("{object_path}.{field_name}"), node.span, text, &mismatch);
        }
    }

    fn report_mismatch(&mut self, path: &str, span: Span, text: &str, mismatch: &Mismatch) {
        let description = format!("cannot be {:?}: {}", format_excerpt(text), mismatch.cause);
        self.report_error(path, span, &description, mismatch.help);
    }

    fn report_error(&mut self, path: &str, span: Span, description: &str, help: &str) {
        if !self.collector.has_field_error_since(self.checkpoint, path) {
            let error = Diagnostic::error(Code::Unmatchable, format!("`{path}` {description}"));
            self.collector.push(error.with_help(help).with_field(path).with_span(span));
        }
    }
}
