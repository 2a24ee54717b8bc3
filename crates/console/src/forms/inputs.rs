//! Renders a draft as form inputs, with each validation error beside its field.

use maud::{Html, html};
use serde_json::Value;
use tidegate_rules::Diagnostic;

use super::draft::Draft;
use super::encoding::{ROOT_PATH, convert_to_rows};
use super::fields::{Field, InputType, format_input_value};
use super::input_error::InputError;
use crate::request_context::RequestContext;

pub(crate) fn render_inputs(context: &RequestContext, draft: &Draft, errors: &[Diagnostic]) -> Html {
    let mut renderer = InputRenderer {
        context,
        pending_errors: errors.iter().map(|error| InputError::from_diagnostic(context, draft, error)).collect(),
        extended_list_path: context.get_param("grow"),
    };
    let (advanced_fields, common_fields): (Vec<_>, Vec<_>) =
        draft.kind.fields.iter().partition(|field| field.is_advanced);
    let has_advanced_fields = !advanced_fields.is_empty();
    let has_advanced_value = advanced_fields.iter().any(|field| !field.is_default_value(&draft.values[&field.name]));

    // Rendering a field removes its errors from `pending_errors`, so the order of these statements matters.
    let common_inputs = renderer.render_fields(common_fields, ROOT_PATH, &draft.values);
    let is_expanded = has_advanced_value || !renderer.pending_errors.is_empty();
    let advanced_inputs = renderer.render_fields(advanced_fields, ROOT_PATH, &draft.values);
    let form_errors = renderer.take_errors(ROOT_PATH);
    html! {
        @if let Some(form_errors) = form_errors { (form_errors) }
        (common_inputs)
        @if has_advanced_fields {
            details open[is_expanded] {
                summary { (context.select_text("More settings", "更多设置")) }
                (advanced_inputs)
            }
        }
    }
}

struct InputRenderer<'a> {
    context: &'a RequestContext,
    /// The errors that have not been rendered yet.
    pending_errors: Vec<InputError>,
    /// The path of the list to which the user asked to add a row.
    extended_list_path: Option<&'a str>,
}

impl InputRenderer<'_> {
    /// Removes and renders the pending errors at or below `path`. Returns `None` if there are none.
    fn take_errors(&mut self, path: &str) -> Option<Html> {
        let errors: Vec<_> = self.pending_errors.extract_if(.., |error| error.is_within_path(path)).collect();
        if errors.is_empty() {
            return None;
        }
        Some(html! {
            div.fault id={ (path) ".fault" } role="alert" {
                @for error in errors { p { (error.message) } }
            }
        })
    }

    fn render_fields<'f>(&mut self, fields: impl IntoIterator<Item = &'f Field>, path: &str, object: &Value) -> Html {
        html! {
            div.fields {
                @for field in fields {
                    (self.render_field(field, &format!("{path}.{}", field.name), &object[&field.name]))
                }
            }
        }
    }

    fn render_field(&mut self, field: &Field, path: &str, value: &Value) -> Html {
        let nested_inputs = match &field.input_type {
            InputType::Group(fields) => self.render_fields(fields, path, value),
            InputType::List(fields) | InputType::Map(fields) => self.render_rows(field, fields, path, value),
            _ => return self.render_scalar_field(field, path, value),
        };
        self.render_fieldset(field, path, value, nested_inputs)
    }

    fn render_fieldset(&mut self, field: &Field, path: &str, value: &Value, nested_inputs: Html) -> Html {
        let context = self.context;
        let label = field.label.select_text(context);
        let mut errors = self.take_errors(path);
        // An existing Java matcher is preserved, but a new one would have no use.
        if field.name == "customMatcher" && value.is_null() {
            return html! {};
        }
        let has_duplicate_keys = matches!(field.input_type, InputType::Map(_)) && value.is_array();
        if has_duplicate_keys {
            let message = context.select_text(
                "Two rows have the same name. Put their tests in one.",
                "有两行名称相同，请将条件合并到一行。",
            );
            errors = Some(html! { div.fault role="alert" { p { (message) } } });
        }
        let toggle_name = field.toggle_name();
        html! {
            fieldset data-switch=[toggle_name.map(|name| format!("{ROOT_PATH}.{name}"))] {
                legend {
                    @if toggle_name == Some(&field.name) {
                        label { input type="checkbox" name=(path) checked[!value.is_null()]; " " (label) }
                    } @else {
                        (label)
                    }
                }
                (nested_inputs)
                @if let Some(errors) = errors { (errors) }
            }
        }
    }

    fn render_scalar_field(&mut self, field: &Field, path: &str, value: &Value) -> Html {
        let context = self.context;
        let label = field.label.select_text(context);
        let errors = self.take_errors(path);
        let aria_invalid = errors.is_some().then_some("true");
        let described_by = format!("{path}.help {path}.fault");
        let effective_value = format_input_value(field.resolve_value(value));
        let entered_value = (!field.is_default_value(value)).then(|| format_input_value(value));
        let placeholder = Some(format_input_value(&field.default)).filter(|default| default != "-1");
        html! {
            div.field {
                @if matches!(field.input_type, InputType::Checkbox) {
                    label {
                        input type="checkbox" id=(path) name=(path) checked[effective_value == "true"]
                            aria-describedby=(described_by);
                        " " (label)
                    }
                } @else {
                    label for=(path) {
                        (label)
                        @if field.is_required { span.required title=(context.select_text("Required", "必填")) { " *" } }
                    }
                    @if let InputType::Select(options) = &field.input_type {
                        select id=(path) name=(path) aria-invalid=[aria_invalid] aria-describedby=(described_by) {
                            @for option in options {
                                @let option_value = format_input_value(&option.value);
                                option value=(option_value) selected[option_value == effective_value] {
                                    (option.label.select_text(context))
                                }
                            }
                        }
                    } @else {
                        input type="text" id=(path) name=(path) value=[entered_value] placeholder=[placeholder]
                            inputmode=[matches!(field.input_type, InputType::Number).then_some("decimal")]
                            autocomplete="off" spellcheck="false" autofocus[errors.is_some()]
                            aria-invalid=[aria_invalid] aria-describedby=(described_by);
                    }
                }
                @if let Some(errors) = errors { (errors) }
                p.help id={ (path) ".help" } { (field.help.select_text(context)) }
            }
        }
    }

    fn render_rows(&mut self, list_field: &Field, row_fields: &[Field], path: &str, value: &Value) -> Html {
        let context = self.context;
        let mut rows = convert_to_rows(value);
        // A blank row is not part of the draft, so a request to extend a list inside that row also adds the row.
        let is_extended = self.extended_list_path.is_some_and(|extended_path| {
            extended_path == path || extended_path.starts_with(&format!("{path}.{}.", rows.len()))
        });
        if is_extended || (rows.is_empty() && list_field.is_required) {
            rows.push(Value::Null);
        }
        html! {
            @for (index, row) in rows.iter().enumerate() {
                div.row { (self.render_fields(row_fields, &format!("{path}.{index}"), row)) }
            }
            p.help {
                button.small name="grow" value=(path) { (context.select_text("Add a row", "添加一行")) }
                @if !rows.is_empty() { " " (context.select_text("To remove a row, empty it.", "清空一行即可删除它。")) }
            }
        }
    }
}
