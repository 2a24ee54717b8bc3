//! The only path that writes to the stores: it plans an edit, shows it for review, and writes by compare-and-swap.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Html, html};
use tidegate_datasource_core::{Binding, Stored, WriteError, join_task, run_blocking};
use tidegate_rules::{EditBase, EditError, EditPlan, Intent};

use super::conflict::render_concurrent_edit;
use super::edit::{Edit, fetch_document, format_base_field_name, format_base_revision, is_missing_or_empty};
use super::intent::{FormError, parse_edits};
use super::review::{PlannedWrite, format_confirmation, format_confirmed_write, render_review};
use super::submitted_form::render_submitted_form;
use crate::digest::Digest;
use crate::page_error::{PageError, PageResult};
use crate::request_context::RequestContext;

const MAX_STORED_CONFIRMATIONS: usize = 256;

enum NextStep {
    Respond(Response),
    Store(Vec<PlannedWrite>),
}

pub(crate) async fn handle_save(context: Arc<RequestContext>) -> PageResult {
    if context.get_param("grow").or(context.get_param("back")).is_some() {
        return respond_with_form(context, StatusCode::OK, html! {}).await;
    }
    // A separate task stores the writes, so that a client's disconnect cannot cancel a promotion between two writes.
    join_task(tokio::spawn(async move {
        let Some(confirmation) = context.get_param("confirm") else { return review_or_store(&context).await };
        let mut stored_confirmations = context.require_app()?.stored_confirmations.lock().await;
        // The same documents may be confirmed again later, from other revisions.
        let base_revisions: Vec<_> = context.params.iter().filter(|(name, _)| name.starts_with("base.")).collect();
        let confirmation_id = Digest::from_content(format!("{confirmation} {base_revisions:?}"));
        match compare_with_stores(&context, confirmation).await {
            Comparison::HasConfirmedDocuments => return Ok(redirect_to_rollout(&context)),
            Comparison::HasNewerDocument if stored_confirmations.contains(&confirmation_id) => {
                return Err(context.create_error(
                    StatusCode::CONFLICT,
                    "This edit has already been stored, and the document has changed again since. History shows both.",
                    "此修改已经保存，之后文档又被修改过。两次修改均可在历史中查看。",
                ));
            }
            _ => {}
        }
        let response = review_or_store(&context).await?;
        if response.status().is_redirection() {
            stored_confirmations.truncate(MAX_STORED_CONFIRMATIONS - 1);
            stored_confirmations.push_front(confirmation_id);
        }
        Ok(response)
    }))
    .await
}

/// The state of the stores that a confirmation names.
enum Comparison {
    /// Every store holds the confirmed document, as it does after a double click.
    HasConfirmedDocuments,
    /// A store holds neither the confirmed document nor the one that was reviewed.
    HasNewerDocument,
    Other,
}

async fn compare_with_stores(context: &RequestContext, confirmation: &str) -> Comparison {
    let Some(app) = context.find_app() else { return Comparison::Other };
    for confirmed_write in confirmation.split(',') {
        let is_named =
            |binding: &&Binding| confirmed_write.starts_with(&Digest::from_content(binding.name()).to_string());
        let Some(binding) = app.iter_bindings().find(is_named) else { return Comparison::Other };
        let Ok(Some((body, revision))) = binding.fetch_for_edit().await else { return Comparison::Other };
        let is_reviewed_revision =
            context.get_param(&format_base_field_name(binding.name())) == Some(revision.as_str());
        let binding = binding.clone();
        if run_blocking(move || format_confirmed_write(&binding, &body)).await != confirmed_write {
            return if is_reviewed_revision { Comparison::Other } else { Comparison::HasNewerDocument };
        }
    }
    Comparison::HasConfirmedDocuments
}

async fn review_or_store(context: &Arc<RequestContext>) -> PageResult {
    let task_context = Arc::clone(context);
    let edits = match run_blocking(move || parse_edits(&task_context)).await {
        Ok(edits) => edits,
        Err(FormError::InvalidRule) => {
            return respond_with_form(Arc::clone(context), StatusCode::UNPROCESSABLE_ENTITY, html! {}).await;
        }
        Err(FormError::Other(error)) => return Err(error),
    };
    let mut fetched_edits = Vec::new();
    for (binding, edit) in edits {
        match binding.fetch_for_edit().await {
            Ok(stored) => fetched_edits.push((binding, edit, stored)),
            Err(error) => return respond_with_store_error(context, format!("{}: {error}", binding.address())).await,
        }
    }
    let task_context = Arc::clone(context);
    match run_blocking(move || select_next_step(&task_context, fetched_edits)).await? {
        NextStep::Respond(response) => Ok(response),
        NextStep::Store(writes) => store_writes(context, writes).await,
    }
}

async fn store_writes(context: &Arc<RequestContext>, writes: Vec<PlannedWrite>) -> PageResult {
    let app = context.require_app()?;
    let author = context.session.as_ref().map_or("", |session| &session.user.name);
    let mut stored_names = Vec::new();
    for write in writes {
        let expected_revision = write.base_revision().cloned();
        let PlannedWrite { binding, plan, .. } = write;
        match app.store_document(&binding, plan.text.into(), expected_revision.clone(), author).await {
            Ok(()) => stored_names.push(binding.name().to_owned()),
            Err(WriteError::Conflict) if stored_names.is_empty() => {
                let stored = fetch_document(&binding).await?;
                let context = Arc::clone(context);
                return run_blocking(move || {
                    let base_revision = format_base_revision(expected_revision.as_ref());
                    let notice = render_concurrent_edit(&context, &binding, base_revision, &stored)?;
                    render_submitted_form(&context, StatusCode::CONFLICT, Some(&stored), notice)
                })
                .await;
            }
            Err(error) => {
                let mut message = format!("{}: {error}.", binding.name());
                if !stored_names.is_empty() {
                    message += &context.select_text(
                        format!(" Stored before that: {}.", stored_names.join(", ")),
                        format!("此前已保存：{}。", stored_names.join("、")),
                    );
                }
                return respond_with_store_error(context, message).await;
            }
        }
    }
    Ok(redirect_to_rollout(context))
}

fn redirect_to_rollout(context: &RequestContext) -> Response {
    Redirect::to(&context.build_link("/rollout", &[("stored", "1")])).into_response()
}

async fn respond_with_form(context: Arc<RequestContext>, status: StatusCode, notice: Html) -> PageResult {
    run_blocking(move || render_submitted_form(&context, status, None, notice)).await
}

async fn respond_with_store_error(context: &Arc<RequestContext>, message: String) -> PageResult {
    respond_with_form(Arc::clone(context), StatusCode::BAD_GATEWAY, html! { p.note.bad role="alert" { (message) } })
        .await
}

fn select_next_step(context: &RequestContext, edits: Vec<(Binding, Edit, Stored)>) -> Result<NextStep, PageError> {
    let mut writes = Vec::new();
    let mut notices = Vec::new();
    for (binding, edit, stored) in edits {
        let revision = format_base_revision(stored.as_ref().map(|(_, revision)| revision));
        let base_revision = context.params.get(&format_base_field_name(binding.name()));
        if let Some(base_revision) = base_revision.filter(|base_revision| *base_revision != revision) {
            let notice = render_concurrent_edit(context, &binding, base_revision, &stored)?;
            // Typed input returns to its editor. The edit of a button is planned again on the current document.
            if matches!(context.get_param("intent"), Some("rule" | "text")) {
                return render_submitted_form(context, StatusCode::CONFLICT, Some(&stored), notice)
                    .map(NextStep::Respond);
            }
            notices.push(notice);
        }
        let app = context.require_app()?;
        let last_valid = context.state.history.find_last_valid_body(&app.name, &binding)?;
        let other_documents = app.list_documents().into_iter().filter(|document| document.name() != binding.name());
        let other_rules: Vec<_> = other_documents.map(|document| document.rules).collect();
        let base = EditBase {
            stored: stored.as_ref().map(|(body, _)| &body[..]),
            last_valid: last_valid.as_deref(),
            // A change since the form was opened is a conflict, which has been handled above.
            has_unseen_change: false,
            seen_rules: None,
            other_rules: &other_rules,
        };
        match plan_edit(&binding, &edit, base) {
            Ok(plan) => writes.push(PlannedWrite { binding, stored, plan }),
            Err(notice) => {
                let newer_document = (!notices.is_empty()).then_some(&stored);
                let notice = html! { @for earlier_notice in notices { (earlier_notice) } (notice) };
                return render_submitted_form(context, StatusCode::UNPROCESSABLE_ENTITY, newer_document, notice)
                    .map(NextStep::Respond);
            }
        }
    }
    writes.retain(|write| write.stored_body() != write.plan.text.as_bytes());
    if notices.is_empty() && context.get_param("confirm") == Some(&format_confirmation(&writes)) {
        return Ok(NextStep::Store(writes));
    }
    let status = if notices.is_empty() { StatusCode::OK } else { StatusCode::CONFLICT };
    Ok(NextStep::Respond((status, render_review(context, &writes, &notices)).into_response()))
}

/// Returns the plan for `edit`, or a notice that explains why the edit is rejected.
fn plan_edit(binding: &Binding, edit: &Edit, base: EditBase<'_>) -> Result<EditPlan, Html> {
    let render_rejection =
        |cause: &dyn std::fmt::Display| html! { p.note.bad role="alert" { (binding.name()) ": " (cause) } };
    if binding.compare_and_swap().is_none() {
        return Err(render_rejection(&WriteError::ReadOnly));
    }
    if binding.fallback_path().is_some() && base.last_valid.is_none() && !matches!(edit, Edit::Text(_)) {
        let decode_result = base.stored.map(|body| binding.decoder().decode(body));
        if is_missing_or_empty(decode_result.as_ref()) {
            let cause = "instances enforce the fallback, which the console cannot read; store its text first";
            return Err(render_rejection(&cause));
        }
    }
    let has_crlf = base.stored.is_some_and(|body| body.windows(2).any(|pair| pair == b"\r\n"));
    let intent = match edit {
        Edit::Changes(changes) => Intent::Apply(changes),
        Edit::Text(text) if has_crlf => Intent::Replace(text.as_bytes()),
        Edit::Text(text) => Intent::Replace(&text.replace("\r\n", "\n").into_bytes()),
        Edit::Rollback(body) => Intent::Restore(body),
    };
    EditPlan::new(binding.decoder(), base, intent).map_err(|error| match (error, edit) {
        // The text editor lists the validation errors itself.
        (EditError::InvalidText(_), Edit::Text(_)) => html! {},
        (error, _) => render_rejection(&error),
    })
}
