//! The names that a document may use instead of Sentinel's numeric codes: Java's constants, and their short forms.

use crate::keys::normalize_key;
use crate::model::rule_type::RuleType::{self, Authority, Degrade, Flow, GwApiGroup, GwFlow, ParamFlow};

/// A field whose value is a numeric code.
struct CodedField {
    rule_types: &'static [RuleType],
    name: &'static str,
    /// The normalized names of each code, indexed by the code.
    names_by_code: &'static [&'static [&'static str]],
}

const RATE_LIMIT_TYPES: &[RuleType] = &[Flow, ParamFlow, GwFlow];

const EXACT_NAMES: &[&str] = &["exact", "urlmatchstrategyexact", "parammatchstrategyexact"];
const PREFIX_NAMES: &[&str] = &["prefix", "urlmatchstrategyprefix", "parammatchstrategyprefix"];
const REGEX_NAMES: &[&str] = &["regex", "urlmatchstrategyregex", "parammatchstrategyregex"];

const CODED_FIELDS: &[CodedField] = &[
    CodedField {
        rule_types: RATE_LIMIT_TYPES,
        name: "grade",
        names_by_code: &[&["thread", "threads", "concurrency", "flowgradethread"], &["qps", "flowgradeqps"]],
    },
    CodedField {
        rule_types: &[Degrade],
        name: "grade",
        names_by_code: &[
            &["rt", "slowratio", "slowrequestratio", "degradegradert"],
            &["errorratio", "exceptionratio", "degradegradeexceptionratio"],
            &["errorcount", "exceptioncount", "degradegradeexceptioncount"],
        ],
    },
    CodedField {
        rule_types: &[Flow],
        name: "strategy",
        names_by_code: &[&["direct", "strategydirect"], &["relate", "strategyrelate"], &["chain", "strategychain"]],
    },
    CodedField {
        rule_types: &[Authority],
        name: "strategy",
        names_by_code: &[&["white", "whitelist", "authoritywhite"], &["black", "blacklist", "authorityblack"]],
    },
    CodedField {
        rule_types: RATE_LIMIT_TYPES,
        name: "controlBehavior",
        names_by_code: &[
            &["default", "reject", "controlbehaviordefault"],
            &["warmup", "controlbehaviorwarmup"],
            &["ratelimiter", "queue", "controlbehaviorratelimiter"],
            &["warmupratelimiter", "warmupqueue", "controlbehaviorwarmupratelimiter"],
        ],
    },
    CodedField {
        rule_types: RATE_LIMIT_TYPES,
        name: "thresholdType",
        names_by_code: &[&["avglocal", "flowthresholdavglocal"], &["global", "flowthresholdglobal"]],
    },
    CodedField {
        rule_types: &[GwFlow],
        name: "resourceMode",
        names_by_code: &[&["routeid", "resourcemoderouteid"], &["customapiname", "resourcemodecustomapiname"]],
    },
    CodedField {
        rule_types: &[GwFlow],
        name: "parseStrategy",
        names_by_code: &[
            &["clientip", "paramparsestrategyclientip"],
            &["host", "paramparsestrategyhost"],
            &["header", "paramparsestrategyheader"],
            &["urlparam", "paramparsestrategyurlparam"],
            &["cookie", "paramparsestrategycookie"],
        ],
    },
    CodedField {
        rule_types: &[GwFlow],
        name: "matchStrategy",
        names_by_code: &[EXACT_NAMES, PREFIX_NAMES, REGEX_NAMES, &["contains", "parammatchstrategycontains"]],
    },
    CodedField {
        rule_types: &[GwApiGroup],
        name: "matchStrategy",
        names_by_code: &[EXACT_NAMES, PREFIX_NAMES, REGEX_NAMES],
    },
];

/// Returns the numeric code that `code_name`, such as `QPS`, denotes in the field `field_name` of `rule_type`.
pub(super) fn find_code(rule_type: RuleType, field_name: &str, code_name: &str) -> Option<usize> {
    let field = CODED_FIELDS.iter().find(|field| field.name == field_name && field.rule_types.contains(&rule_type))?;
    let normalized_name = normalize_key(code_name);
    field.names_by_code.iter().position(|names| names.contains(&normalized_name.as_str()))
}
