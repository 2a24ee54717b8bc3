//! The embedded JSON Schemas, and the name, type and default of each field, derived from them.

use std::sync::LazyLock;

use serde_json::Value;

use crate::keys::normalize_key;
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::model::servicecomb::Policy;

pub(crate) const BUNDLE_FILE_NAME: &str = "bundle.schema.json";

/// Maps the name of each schema file to its parsed content.
pub(crate) static SCHEMA_FILES: LazyLock<Vec<(&str, Value)>> = LazyLock::new(|| {
    let parse_schema = |text| serde_json::from_str(text).expect("the embedded schemas are valid JSON");
    tidegate_schemas::FILES.iter().map(|(file_name, text)| (*file_name, parse_schema(text))).collect()
});

pub(crate) fn format_file_name(rule_type: RuleType) -> String {
    format!("{rule_type}.schema.json")
}

pub(crate) fn get_file(file_name: &str) -> &'static Value {
    let (_, schema) = SCHEMA_FILES.iter().find(|(name, _)| *name == file_name).expect("every rule type has a schema");
    schema
}

fn get_definitions(rule_type: RuleType) -> &'static Value {
    &get_file(&format_file_name(rule_type))["$defs"]
}

/// Returns the schema of one rule of `rule_type`. For [`RuleType::Servicecomb`] it has no fields, because they
/// depend on the policy kind.
pub(crate) fn get_schema_for_type(rule_type: RuleType) -> &'static ObjectSchema {
    static SCHEMAS: LazyLock<[ObjectSchema; RuleType::ALL.len()]> = LazyLock::new(|| {
        std::array::from_fn(|index| {
            let definitions = get_definitions(RuleType::ALL[index]);
            ObjectSchema::from_json_schema(&definitions["rule"], definitions)
        })
    });
    &SCHEMAS[rule_type as usize]
}

/// Returns the schema of a ServiceComb entry. `kind` must be one of [`Policy::KINDS`].
pub(crate) fn get_schema_for_kind(kind: &str) -> &'static ObjectSchema {
    static SCHEMAS: LazyLock<Vec<ObjectSchema>> = LazyLock::new(|| {
        let definitions = get_definitions(RuleType::Servicecomb);
        Policy::KINDS.iter().map(|kind| ObjectSchema::from_json_schema(&definitions[kind], definitions)).collect()
    });
    &SCHEMAS[get_kind_index(kind)]
}

pub(crate) fn get_schema_for_rule(rule: &Rule) -> &'static ObjectSchema {
    match rule {
        Rule::Servicecomb(entry) => get_schema_for_kind(entry.policy.kind()),
        _ => get_schema_for_type(rule.rule_type()),
    }
}

pub(crate) fn get_kind_index(kind: &str) -> usize {
    Policy::KINDS.iter().position(|candidate| *candidate == kind).expect("`kind` is one of `Policy::KINDS`")
}

/// Returns the elements of `value`, or an empty slice if it is not an array.
pub(crate) fn get_array_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the definition that the `$ref` of `schema` refers to, or `schema` itself if there is none.
fn resolve_reference(schema: &'static Value, definitions: &'static Value) -> &'static Value {
    schema["$ref"].as_str().and_then(|path| definitions.get(path.rsplit('/').next()?)).unwrap_or(schema)
}

/// The fields of a rule, or of an object nested in a rule.
pub(crate) struct ObjectSchema {
    /// The fields, with the required fields first.
    pub(crate) fields: Vec<Field>,
}

impl ObjectSchema {
    fn from_json_schema(schema: &'static Value, definitions: &'static Value) -> Self {
        let Some(properties) = schema["properties"].as_object() else { return Self { fields: Vec::new() } };
        let mut fields: Vec<_> = properties
            .iter()
            .map(|(name, property)| Field::from_property(name, resolve_reference(property, definitions), definitions))
            .collect();
        let required_names = get_array_items(&schema["required"]);
        fields.sort_by_key(|field| required_names.iter().position(|name| name == field.name).unwrap_or(usize::MAX));
        Self { fields }
    }

    pub(crate) fn find_field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(crate) fn find_normalized_field(&self, normalized_name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.normalized_name == normalized_name)
    }
}

pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) normalized_name: String,
    pub(crate) value_type: FieldType,
    pub(crate) default: Option<&'static Value>,
    /// The strings in the schema's `enum`. It is empty if the schema lists none.
    pub(crate) enum_values: Vec<&'static str>,
}

impl Field {
    fn from_property(name: &'static str, property: &'static Value, definitions: &'static Value) -> Self {
        Self {
            name,
            normalized_name: normalize_key(name),
            value_type: FieldType::from_property(name, property, definitions),
            default: property.get("default"),
            enum_values: get_array_items(&property["enum"]).iter().filter_map(Value::as_str).collect(),
        }
    }

    /// Returns whether `value` equals the field's default. Numbers compare by value, so `1` equals `1.0`.
    pub(crate) fn is_default(&self, value: &Value) -> bool {
        match (self.default, value) {
            (Some(Value::Number(default)), Value::Number(number)) if default.is_f64() || number.is_f64() => {
                default.as_f64() == number.as_f64()
            }
            (default, _) => default == Some(value),
        }
    }
}

pub(crate) enum FieldType {
    String,
    Bool,
    Number,
    /// A number of units, or a string such as `1M30S`.
    Duration {
        unit_millis: u32,
    },
    StringList,
    Object(ObjectSchema),
    ObjectList(ObjectSchema),
    /// A map from user-defined names to objects.
    ObjectMap(ObjectSchema),
}

impl FieldType {
    fn from_property(name: &str, property: &'static Value, definitions: &'static Value) -> Self {
        let build_schema = |schema| ObjectSchema::from_json_schema(resolve_reference(schema, definitions), definitions);
        match (property["type"].as_str(), property["format"].as_str()) {
            (_, Some("milliseconds")) => Self::Duration { unit_millis: 1 },
            (_, Some("seconds")) => Self::Duration { unit_millis: 1000 },
            (Some("string"), _) => Self::String,
            (Some("boolean"), _) => Self::Bool,
            (Some("integer" | "number"), _) => Self::Number,
            (Some("array"), _) if property["items"]["$ref"].is_null() => Self::StringList,
            (Some("array"), _) => Self::ObjectList(build_schema(&property["items"])),
            _ if property["additionalProperties"].is_object() => {
                Self::ObjectMap(build_schema(&property["additionalProperties"]))
            }
            _ if property["properties"].is_object() => Self::Object(build_schema(property)),
            // An object that only some rules require is defined in `$defs`, under the name of its field.
            _ => Self::Object(build_schema(&definitions[name])),
        }
    }
}
