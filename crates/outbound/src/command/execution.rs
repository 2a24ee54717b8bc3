//! Runs a command through these steps: the retry loop, admission, the timeout and the work.

use std::fmt;

use tidegate_engine::Verdict;
use tidegate_engine::policies::Policies;

use super::admission::{AdmittedAttempt, AttemptKind, admit_attempt};
use super::context::CommandContext;
use super::error::CommandError;
use super::permits::AttemptGuard;
use super::work::Work;
use crate::retry::{Retries, RetryCost};
use crate::timeout::run_with_optional_timeout;

pub(super) type CommandResult<W> = Result<<W as Work>::Value, CommandError<<W as Work>::Value, <W as Work>::Error>>;
pub(super) type DefaultClassifier<T, E> = fn(&Result<T, E>) -> Verdict;

/// An execution of a [`Command`](crate::Command) that has not started. `W` is the work, and `K` is the classifier.
#[must_use = "an execution does nothing until `run` or `fallback` is awaited"]
pub struct Execution<'a, W, K> {
    pub(super) context: &'a CommandContext,
    work: W,
    classify_result: K,
}

/// The result of an execution, after any retries.
pub(super) struct ExecutionOutcome<T, E> {
    pub(super) result: Result<T, CommandError<T, E>>,
    /// Whether the classifier returned `Verdict::Success` for the last attempt.
    pub(super) is_success: bool,
}

impl<'a, W: Work> Execution<'a, W, DefaultClassifier<W::Value, W::Error>> {
    #[inline]
    pub(super) fn new(context: &'a CommandContext, work: W) -> Self {
        Self {
            context,
            work,
            classify_result: |result| if result.is_ok() { Verdict::Success } else { Verdict::Failure },
        }
    }
}

impl<'a, W: Work, K: Fn(&Result<W::Value, W::Error>) -> Verdict> Execution<'a, W, K> {
    /// Classifies each result with `classify_result`. By default `Ok` is a success and `Err` is a failure.
    ///
    /// Only a failure is retried and passed to the fallback, and only a success is cached.
    #[inline]
    pub fn classify<C: Fn(&Result<W::Value, W::Error>) -> Verdict>(self, classify_result: C) -> Execution<'a, W, C> {
        Execution { context: self.context, work: self.work, classify_result }
    }

    /// Runs the work, and retries it if the command's policy allows that.
    ///
    /// Dropping the future cancels the execution and releases its permits. Blocking work cannot be cancelled, and holds
    /// its permits until it returns.
    ///
    /// # Errors
    ///
    /// Returns a [`CommandError`] if the execution is blocked, if it times out, or if the work returns an error or a
    /// value that is classified as a failure. If a retry is blocked, the error is that of the previous attempt.
    ///
    /// # Panics
    ///
    /// A panic in the work is recorded as a failure and propagated.
    #[inline]
    pub async fn run(mut self) -> CommandResult<W> {
        self.run_attempts(&self.context.resource.policies()).await.result
    }

    /// Like [`run`](Self::run), but calls `fallback` with the error if the execution is blocked, times out or fails.
    /// The timeout does not apply to `fallback`.
    ///
    /// # Errors
    ///
    /// Returns the error of `fallback`, or an error of the work that is not classified as a failure.
    #[inline]
    pub async fn fallback<F: Future<Output = Result<W::Value, W::Error>>>(
        self,
        fallback: impl FnOnce(CommandError<W::Value, W::Error>) -> F,
    ) -> Result<W::Value, W::Error> {
        apply_fallback(self.run().await, fallback).await
    }

    #[inline]
    pub(super) async fn run_attempts(&mut self, policies: &Policies) -> ExecutionOutcome<W::Value, W::Error> {
        let mut retries = Retries::start_command(policies);
        let mut previous_failure = None;
        loop {
            let kind = if previous_failure.is_some() { AttemptKind::Retry } else { AttemptKind::Initial };
            let AdmittedAttempt { permits, remaining_timeout } =
                match admit_attempt(&self.context.resource, policies, kind).await {
                    Ok(admitted) => admitted,
                    Err(blocked) => {
                        // `Blocked` means that the work never started, so a blocked retry reports the previous failure.
                        let error = previous_failure.unwrap_or(CommandError::Blocked(blocked));
                        return ExecutionOutcome { result: Err(error), is_success: false };
                    }
                };
            let mut guard = AttemptGuard::new(permits);
            let result = run_with_optional_timeout(remaining_timeout, self.work.start_attempt(&mut guard)).await;
            let verdict = result.as_ref().map_or(Verdict::Failure, &self.classify_result);
            guard.record_verdict(verdict);
            drop(guard);

            let failure = match (result, verdict) {
                (None, _) => CommandError::TimedOut(policies.timeout().unwrap_or_default()),
                (Some(Ok(value)), Verdict::Failure) => CommandError::BadValue(value),
                (Some(Err(error)), Verdict::Failure) => CommandError::Failed(error),
                (Some(result), _) => {
                    let result = result.map_err(CommandError::BadRequest);
                    return ExecutionOutcome { result, is_success: verdict == Verdict::Success };
                }
            };
            let Some(delay) = retries.as_mut().and_then(|retries| retries.consume_retry(RetryCost::Budgeted)) else {
                return ExecutionOutcome { result: Err(failure), is_success: false };
            };
            previous_failure = Some(failure);
            Box::pin(tokio::time::sleep(delay)).await;
        }
    }
}

/// Calls `fallback` if `result` is an error other than `BadRequest`.
#[inline]
pub(super) async fn apply_fallback<T, E, F: Future<Output = Result<T, E>>>(
    result: Result<T, CommandError<T, E>>,
    fallback: impl FnOnce(CommandError<T, E>) -> F,
) -> Result<T, E> {
    match result {
        Ok(value) => Ok(value),
        Err(CommandError::BadRequest(error)) => Err(error),
        Err(cause) => fallback(cause).await,
    }
}

impl<W, K> fmt::Debug for Execution<'_, W, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").field("command", &self.context.resource.name()).finish_non_exhaustive()
    }
}
