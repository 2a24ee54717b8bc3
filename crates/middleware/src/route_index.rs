//! An index of the route templates that rules name, for requests that have no matched template. It makes a rule
//! apply even if the layer wraps the whole router, or is outside a `nest_service`.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::RwLock;
use tidegate_engine::Engine;
use tidegate_rules::{Pattern, RuleType};

/// matchit panics on a template with a few more variables than this.
const MAX_VARIABLES: usize = 20;

#[derive(Default)]
pub(crate) struct RuleRouteIndex(RwLock<RouteTable>);

#[derive(Default)]
struct RouteTable {
    /// The version of the rules that the table was built from.
    version: u64,
    /// Keyed by method prefix, such as `GET:`.
    route_sets: BTreeMap<String, Vec<RouteSet>>,
    /// Other regex rules are excluded, because each path that they match would become a resource.
    authority_regexes: Vec<Pattern>,
}

/// A set of templates, of which only the most specific match applies.
struct RouteSet {
    /// Authority rules have separate sets, so that a limit on a more specific template cannot hide an authority rule.
    is_authority: bool,
    /// Maps each normalized template to its resources, whose templates differ only in their variable names.
    router: matchit::Router<BTreeSet<String>>,
}

impl RuleRouteIndex {
    /// Returns the resources whose rules apply to `path`. `prefix` is the method prefix of their names.
    pub(crate) fn find_resources(&self, engine: &Engine, prefix: &str, path: &str) -> Vec<String> {
        if self.0.read().version != engine.version() {
            let table = RouteTable::from_engine(engine);
            *self.0.write() = table;
        }
        let table = self.0.read();
        let matches = table.route_sets.get(prefix).into_iter().flatten().filter_map(|set| set.router.at(path).ok());
        let mut names: Vec<_> = matches.flat_map(|matched| matched.value).cloned().collect();
        let literal_name = (!table.authority_regexes.is_empty()).then(|| [prefix, path].concat());
        names.extend(literal_name.filter(|name| table.authority_regexes.iter().any(|regex| regex.matches(name))));
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl RouteTable {
    fn from_engine(engine: &Engine) -> Self {
        let mut table = Self { version: engine.version(), ..Self::default() };
        let rules = engine.rules();
        let mut names_by_template = BTreeMap::<_, BTreeSet<_>>::new();
        for (rule, name) in rules.iter().filter_map(|rule| Some((rule, rule.resource()?))) {
            let is_authority = rule.rule_type() == RuleType::Authority;
            if rule.is_regex() {
                table.authority_regexes.extend(rules.pattern(name).filter(|_| is_authority).cloned());
            } else if let Some((prefix, template)) = normalize_template(name) {
                names_by_template.entry((prefix, is_authority, template)).or_default().insert(name.to_owned());
            }
        }
        for ((prefix, is_authority, template), names) in names_by_template {
            let route_sets = table.route_sets.entry(prefix.to_owned()).or_default();
            let insert_template = |set: &mut RouteSet| set.router.insert(&template, names.clone()).is_ok();
            // `/a/{v}` and `/a/{*v}` cannot share a router. A template that an empty router rejects is not a valid
            // axum route either.
            if !route_sets.iter_mut().filter(|set| set.is_authority == is_authority).any(insert_template) {
                let mut set = RouteSet { is_authority, router: matchit::Router::new() };
                if insert_template(&mut set) {
                    route_sets.push(set);
                }
            }
        }
        table
    }
}

/// Splits a resource name into its method prefix and its template with uniform variable names: `GET:/users/{name}`
/// becomes `GET:` and `/users/{v}`.
fn normalize_template(resource: &str) -> Option<(&str, String)> {
    let (prefix, template) = resource.split_at(resource.find('/')?);
    let normalize_segment = |segment| match str::as_bytes(segment) {
        [b'{', b'*', .., b'}'] => "{*v}",
        [b'{', .., b'}'] => "{v}",
        _ => segment,
    };
    let is_route = (prefix.is_empty() || prefix.ends_with(':')) && template.matches('{').count() <= MAX_VARIABLES;
    is_route.then(|| (prefix, template.split('/').map(normalize_segment).collect::<Vec<_>>().join("/")))
}
