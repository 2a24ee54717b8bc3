//! The origin and entrance of the request that a task is serving.

use std::borrow::Cow;

use tokio::task::futures::TaskLocalFuture;

use crate::types::call_info::CallInfo;

tokio::task_local! {
    static CURRENT_SCOPE: Scope;
}

/// The default origin and entrance of every call inside a future. A value set on the call takes precedence.
/// The server layer opens a scope around each handler.
///
/// ```
/// use tidegate_engine::Scope;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let handler = async {
///     // A spawned task does not inherit the scope.
///     let background = async { Scope::current().origin };
///     tokio::spawn(Scope::current().around(background)).await
/// };
/// let scope = Scope { origin: Some("billing".into()), ..Scope::default() };
/// assert_eq!(scope.around(handler).await.unwrap().as_deref(), Some("billing"));
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The calling application.
    pub origin: Option<Cow<'static, str>>,
    /// The entry point through which the request reached this service: Sentinel's context name.
    pub entrance: Option<Cow<'static, str>>,
    /// Whether the request arrived over the network. See [`Call::remote`](crate::Call::remote).
    pub remote: bool,
}

impl Scope {
    /// Returns the scope that the calling code runs in, or an empty scope if there is none.
    pub fn current() -> Self {
        CURRENT_SCOPE.try_get().unwrap_or_default()
    }

    /// Runs `future` in this scope.
    #[inline]
    pub fn around<F: Future>(self, future: F) -> TaskLocalFuture<Self, F> {
        CURRENT_SCOPE.scope(self, future)
    }

    /// Runs `operation` in this scope.
    #[inline]
    pub fn within<T>(self, operation: impl FnOnce() -> T) -> T {
        CURRENT_SCOPE.sync_scope(self, operation)
    }
}

/// Calls `operation` with a copy of `call` whose missing attributes come from the current scope.
#[inline]
pub(crate) fn apply_current_scope<T>(call: &CallInfo<'_>, mut operation: impl FnMut(&CallInfo<'_>) -> T) -> T {
    let scoped_result = CURRENT_SCOPE.try_with(|scope| {
        let origin = call.origin.or(scope.origin.as_deref().filter(|origin| !origin.is_empty()));
        let entrance = call.entrance.or(scope.entrance.as_deref());
        operation(&CallInfo { origin, entrance, remote: call.remote || scope.remote, ..*call })
    });
    scoped_result.unwrap_or_else(|_| operation(call))
}
