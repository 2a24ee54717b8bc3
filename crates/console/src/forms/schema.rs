//! Builds the form model of each rule kind from its JSON Schema.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tidegate_rules::RuleType;

use super::fields::{Field, InputType, RuleKind, SelectOption};
use super::labels::{ADVANCED_MARKER, CHINESE_OPTION_LABELS, ENGLISH_OPTION_LABELS, FIELDS, KINDS, KindLabel};
use super::localized_text::LocalizedText;

/// The schema `description` of the properties that forms omit.
const JAVA_ONLY_DESCRIPTION: &str = "Read only by Java's token server.";

static RULE_KINDS: LazyLock<Vec<RuleKind>> = LazyLock::new(|| KINDS.iter().filter_map(load_rule_kind).collect());

pub(crate) fn list_rule_kinds() -> &'static [RuleKind] {
    &RULE_KINDS
}

pub(crate) fn find_rule_kind(name: &str) -> Option<&'static RuleKind> {
    RULE_KINDS.iter().find(|kind| kind.name == name)
}

fn load_rule_kind(label: &KindLabel) -> Option<RuleKind> {
    let rule_type = label.name.parse().unwrap_or(RuleType::Servicecomb);
    let file_name = format!("{rule_type}.schema.json");
    let (_, schema_text) = tidegate_schemas::FILES.iter().find(|(name, _)| *name == file_name)?;
    let schema: Value = serde_json::from_str(schema_text).ok()?;
    let definitions = &schema["$defs"];
    let reader = SchemaReader { kind_name: label.name, definitions };
    let fields = if rule_type == RuleType::Servicecomb {
        reader.read_map_entry_fields(&definitions[label.name], "The name of its match group, or of its command.")
    } else {
        reader.read_fields(&definitions["rule"])
    };
    Some(RuleKind { name: label.name, rule_type, title: label.title, purpose: label.purpose, fields })
}

struct SchemaReader<'a> {
    kind_name: &'a str,
    /// The schema's `$defs`.
    definitions: &'a Value,
}

impl SchemaReader<'_> {
    /// Returns the definition that the `$ref` of `schema` names, or else `schema` itself.
    fn resolve_reference<'v>(&'v self, schema: &'v Value) -> &'v Value {
        schema["$ref"].as_str().and_then(|path| self.definitions.get(path.rsplit('/').next()?)).unwrap_or(schema)
    }

    /// Returns the index of the field's entry in `FIELDS`. An entry for this rule kind takes precedence.
    fn find_label_index(&self, field_name: &str) -> Option<usize> {
        let find_key = |key: &str| FIELDS.iter().position(|label| label.key == key);
        find_key(&format!("{}.{field_name}", self.kind_name)).or_else(|| find_key(field_name))
    }

    /// Replaces the backticks in `description` with quotation marks, and a field name between them with its label.
    fn format_help(&self, description: &str) -> String {
        let mut help = String::new();
        for (index, segment) in description.split('`').enumerate() {
            let is_code_span = index % 2 == 1;
            if is_code_span {
                help.extend(["“", self.find_short_label(segment).unwrap_or(segment), "”"]);
            } else {
                help.push_str(segment);
            }
        }
        help
    }

    /// Returns the English label of a field without its unit. In help texts, `name` is a placeholder and not a field.
    fn find_short_label(&self, field_name: &str) -> Option<&'static str> {
        if field_name == "name" {
            return None;
        }
        FIELDS[self.find_label_index(field_name)?].english.split(" (").next()
    }

    /// Returns a `name` field for the key of a map entry, followed by the fields of the entry's value.
    fn read_map_entry_fields(&self, value_schema: &Value, key_help: &str) -> Vec<Field> {
        let key_schema = json!({ "type": "string", "description": key_help });
        let mut fields = vec![Field { is_required: true, ..self.read_field("name", &key_schema) }];
        fields.extend(self.read_fields(value_schema));
        fields
    }

    /// Returns a field for each property of `object_schema`, in the order of `FIELDS`.
    fn read_fields(&self, object_schema: &Value) -> Vec<Field> {
        let object_schema = self.resolve_reference(object_schema);
        let Some(properties) = object_schema["properties"].as_object() else { return Vec::new() };
        let required_names = object_schema["required"].as_array();
        let mut fields = Vec::new();
        for (name, property) in properties {
            if property["description"] == JAVA_ONLY_DESCRIPTION {
                continue;
            }
            let is_required = required_names.is_some_and(|names| names.iter().any(|required| required == name));
            fields.push(Field { is_required, ..self.read_field(name, self.resolve_reference(property)) });
        }
        fields.sort_by_key(|field| self.find_label_index(&field.name).unwrap_or(usize::MAX));
        fields
    }

    /// Returns an optional field for `property`. Only the schema of the parent object can make it required.
    fn read_field(&self, name: &str, property: &Value) -> Field {
        let description = property["description"].as_str().unwrap_or_default();
        let label_index = self.find_label_index(name);
        let label = label_index.map(|index| &FIELDS[index]);
        Field {
            name: name.to_owned(),
            label: LocalizedText {
                english: label.map_or(name, |label| label.english).to_owned(),
                chinese: label.map_or(name, |label| label.chinese).to_owned(),
            },
            help: LocalizedText {
                english: self.format_help(description),
                chinese: self.format_help(label.map_or(description, |label| label.chinese_help)),
            },
            input_type: self.read_input_type(name, property),
            default: property["default"].clone(),
            is_required: false,
            is_advanced: label_index > self.find_label_index(ADVANCED_MARKER),
        }
    }

    fn read_input_type(&self, name: &str, property: &Value) -> InputType {
        if let Some(values) = property["enum"].as_array()
            && let Some(descriptions) = property["enumDescriptions"].as_array()
        {
            let options = values.iter().zip(descriptions).map(|(value, description)| create_option(value, description));
            return InputType::Select(options.collect());
        }
        if property["format"].is_string() {
            return InputType::Text;
        }
        match property["type"].as_str() {
            Some("string") => InputType::Text,
            Some("integer" | "number") => InputType::Number,
            Some("boolean") => InputType::Checkbox,
            Some("array") if property["items"]["$ref"].is_null() => InputType::CommaSeparated,
            Some("array") => InputType::List(self.read_fields(&property["items"])),
            _ if property["additionalProperties"].is_object() => {
                InputType::Map(self.read_map_entry_fields(&property["additionalProperties"], ""))
            }
            _ if property["properties"].is_object() => InputType::Group(self.read_fields(property)),
            _ => InputType::Group(self.read_fields(&self.definitions[name])),
        }
    }
}

/// Creates the option for an `enum` value from its item in `enumDescriptions`.
fn create_option(value: &Value, description: &Value) -> SelectOption {
    let description = description.as_str().unwrap_or_default();
    let find_label = |labels: &[(&str, &'static str)]| {
        labels.iter().find(|(key, _)| *key == description).map_or(description, |(_, label)| label).to_owned()
    };
    let label =
        LocalizedText { english: find_label(ENGLISH_OPTION_LABELS), chinese: find_label(CHINESE_OPTION_LABELS) };
    SelectOption { value: value.clone(), label }
}
