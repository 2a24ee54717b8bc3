//! The methods that enter a call and then perform the waits that admission requires. Admission never waits.

use crate::admission::Admission;
use crate::blocked::Blocked;
use crate::call::Call;
use crate::checks::check_context::QueueMode;
use crate::entry::{Entry, Reservation};
use crate::lease_wait::LeaseWait;
use crate::resource::Resource;
use crate::run_error::RunError;
use crate::types::outcome::Outcome;

/// Evaluates to the entry of a call once its waits are over, or returns the error if the call is blocked.
///
/// An async function would be one more future to copy everything into, even for a call that never waits.
macro_rules! await_entry {
    ($call:expr) => {{
        match $call.leasing(&LeaseWait::default()).request_admission(QueueMode::Wait) {
            Ok(Admission { entry, wait_nanos: 0 }) => entry,
            Ok(Admission { entry, wait_nanos }) => Box::pin(Reservation::new(entry, wait_nanos).ready()).await,
            Err(blocked) if blocked.awaits_lease() => Box::pin($call.enter_after_lease(blocked)).await?,
            Err(blocked) => Err(blocked)?,
        }
    }};
}

impl Reservation {
    /// Waits for the reserved time, and then starts the call.
    ///
    /// Dropping the future drops the reservation.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    pub async fn ready(self) -> Entry {
        if !self.wait().is_zero() {
            tokio::time::sleep(self.wait()).await;
        }
        self.start()
    }
}

impl Call<'_> {
    /// Admits the call, after a wait if a rule queues it or it needs a lease of cluster tokens.
    ///
    /// Dropping the future while it waits removes the call from the calls in flight.
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn enter(self) -> Result<Entry, Blocked> {
        Ok(await_entry!(self))
    }

    /// Like [`enter`](Self::enter), but waits by blocking the thread. Do not call it from async code.
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call.
    #[inline]
    pub fn enter_blocking(self) -> Result<Entry, Blocked> {
        let mut lease_wait = LeaseWait::default();
        loop {
            match self.leasing(&lease_wait).request_admission(QueueMode::Wait) {
                Ok(Admission { entry, wait_nanos: 0 }) => return Ok(entry),
                Ok(Admission { entry, wait_nanos }) => {
                    let reservation = Reservation::new(entry, wait_nanos);
                    std::thread::sleep(reservation.wait());
                    return Ok(reservation.start());
                }
                Err(blocked) if blocked.awaits_lease() => lease_wait.wait_blocking(&blocked),
                Err(blocked) => return Err(blocked),
            }
        }
    }

    /// Enters the call, awaits `operation`, and records its outcome. An error or a panic is a failure.
    /// Dropping the future while `operation` runs records a cancellation.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let users = tidegate_engine::Engine::new().resource("getUserById");
    /// # async fn load_user(id: u64) -> std::io::Result<String> { Ok(id.to_string()) }
    /// let user = users.call().args(&[7.into()]).run(load_user(7)).await?;
    /// # assert_eq!((&*user, users.stats().completed), ("7", 1));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Returns [`RunError::Blocked`] if the call is blocked, and [`RunError::Failed`] if `operation` fails.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn run<T, E>(self, operation: impl Future<Output = Result<T, E>>) -> Result<T, RunError<E>> {
        let mut entry = await_entry!(self);
        entry.outcome_on_drop = Outcome::Cancelled;
        record_result(operation.await, &mut entry)
    }

    /// Waits for the lease of `lease_request`, and repeats the admission until its result is final.
    async fn enter_after_lease(self, lease_request: Blocked) -> Result<Entry, Blocked> {
        let mut lease_wait = LeaseWait::default();
        let mut result: Result<Reservation, _> = Err(lease_request);
        while let Err(blocked) = &result
            && blocked.awaits_lease()
        {
            lease_wait.wait(blocked).await;
            result = self.leasing(&lease_wait).reserve();
        }
        Ok(result?.ready().await)
    }
}

impl Resource {
    /// Enters a call without attributes. See [`Call::enter`], also for cancellation.
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn enter(&self) -> Result<Entry, Blocked> {
        Ok(await_entry!(self.call()))
    }

    /// Enters a call without attributes, and waits by blocking the thread. See [`Call::enter_blocking`].
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call.
    #[inline]
    pub fn enter_blocking(&self) -> Result<Entry, Blocked> {
        self.call().enter_blocking()
    }

    /// Runs `operation` as a call without attributes. See [`Call::run`], also for cancellation.
    ///
    /// # Errors
    ///
    /// Returns [`RunError::Blocked`] if the call is blocked, and [`RunError::Failed`] if `operation` fails.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn run<T, E>(&self, operation: impl Future<Output = Result<T, E>>) -> Result<T, RunError<E>> {
        let mut entry = await_entry!(self.call());
        entry.outcome_on_drop = Outcome::Cancelled;
        record_result(operation.await, &mut entry)
    }
}

/// Takes `entry` by reference: moving an entry right after writing one of its bytes stalls the processor
/// for a fifth of the call's time.
#[inline(always)]
fn record_result<T, E>(result: Result<T, E>, entry: &mut Entry) -> Result<T, RunError<E>> {
    entry.outcome_on_drop = if result.is_ok() { Outcome::Success } else { Outcome::Failure };
    result.map_err(RunError::Failed)
}
