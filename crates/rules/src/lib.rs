//! Typed Alibaba Sentinel rules: decode, diagnose, edit, encode and diff. The crate does no I/O.
//!
//! A [`RuleSet`] contains only valid rules. It is decoded from a document by a [`Decoder`], or built in
//! code by [`RuleSet::new`]. Both run the same validation.
//!
//! ```
//! use tidegate_rules::{Decoder, FlowRule, RuleSet};
//!
//! let decoded = Decoder::new().decode(br#"[{"resource": "search", "count": 30}]"#)?;
//! assert_eq!(decoded.rules, RuleSet::new([FlowRule::qps("search", 30.0)])?);
//!
//! let error = Decoder::new().decode(br#"[{"resource": "search", "cuont": 30}]"#).unwrap_err();
//! assert!(error.to_string().contains("did you mean `count`?"));
//! # Ok::<(), tidegate_rules::ValidationError>(())
//! ```

mod change;
mod decode;
mod diagnostic;
mod edit;
mod encode;
mod ip_range;
mod item_pairs;
mod keys;
pub mod limits;
mod model;
mod pattern;
mod rule_display;
mod rule_set;
mod schema;
mod span;
pub mod syntax;

pub use change::Change;
pub use decode::decoder::{Decoded, Decoder};
pub use diagnostic::{Code, Diagnostic, Position, RuleRef, Severity, ValidationError};
pub use edit::error::EditError;
pub use edit::plan::{EditBase, EditPlan, Intent};
pub use edit::risk::Risk;
pub use ip_range::{InvalidIpRange, IpRange};
pub use model::authority::{AuthorityRule, AuthorityStrategy};
pub use model::degrade::{DegradeGrade, DegradeRule};
pub use model::flow::{ClusterConfig, ControlBehavior, FlowRule, FlowStrategy, Grade, ThresholdType};
pub use model::gateway::{
    ApiGroup, GatewayFlowRule, GatewayParam, PathMatch, PathPredicate, RequestPart, ResourceMode, ValueMatch,
};
pub use model::key::RuleKey;
pub use model::param_flow::{ParamFlowItem, ParamFlowRule};
pub use model::rule::Rule;
pub use model::rule_type::{RuleType, UnknownRuleType};
pub use model::servicecomb::{
    Balancer, BreakerPolicy, Bulkhead, CachePolicy, GovernanceRule, LoadBalance, Match, MatchGroup, Operators, Policy,
    RateLimit, Retry, RetryStrategy, Statuses, TimeLimit, WindowType,
};
pub use model::system::SystemRule;
pub use pattern::Pattern;
pub use rule_set::RuleSet;
pub use syntax::format::Format;
