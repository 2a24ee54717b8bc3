//! Runtime support for the code that `#[guard]` generates. Only `install` and `AlreadyInstalled` are public API.

use std::sync::OnceLock;

use tidegate_engine::{Blocked, Engine, Resource};

static INSTALLED_ENGINE: OnceLock<Engine> = OnceLock::new();

/// The process already has an engine installed for [`#[guard]`](macro@crate::guard).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an engine is already installed for #[tidegate::guard]; install one for each process")]
pub struct AlreadyInstalled;

/// Installs `engine` as the one that [`#[guard]`](macro@crate::guard) uses until the process exits.
///
/// # Errors
///
/// Returns [`AlreadyInstalled`] if the process already has an installed engine.
pub fn install(engine: &Engine) -> Result<(), AlreadyInstalled> {
    INSTALLED_ENGINE.set(engine.clone()).map_err(|_| AlreadyInstalled)
}

/// Caches the resource handle of one guarded function.
#[derive(Debug, Default)]
pub struct ResourceCell(OnceLock<Resource>);

impl ResourceCell {
    /// Creates an empty cache.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Returns the resource handle. Only the first call evaluates `get_name`.
    ///
    /// # Panics
    ///
    /// Panics if no engine is installed.
    #[inline]
    pub fn resource(&self, get_name: impl FnOnce() -> &'static str) -> &Resource {
        self.0.get_or_init(|| {
            let name = get_name();
            let engine = INSTALLED_ENGINE.get().unwrap_or_else(|| {
                panic!("{name} is guarded, but no engine is installed; call `gate.install()` first")
            });
            engine.resource(name)
        })
    }
}

/// Returns the path of the function in which the function `_marker` is declared, such as `shop::Orders::get`.
pub fn get_enclosing_function_path<F>(_marker: F) -> &'static str {
    std::any::type_name::<F>().trim_end_matches("::__tidegate_site").trim_end_matches("::{{closure}}")
}

/// Calls `body`. The type parameter gives the closure the return type of the guarded function.
#[inline(always)]
pub fn call_body<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// Evaluates the `ignore` predicate. The bound lets the compiler infer the type of a closure's parameter.
#[inline]
pub fn matches_predicate<E>(error: &E, predicate: impl FnOnce(&E) -> bool) -> bool {
    predicate(error)
}

/// A return type that can represent a blocked call.
#[diagnostic::on_unimplemented(
    message = "a guarded function that returns `{Self}` cannot report a blocked call",
    label = "not a `Result` whose error is `From<tidegate::Blocked>`",
    note = "return such a `Result`, or give `#[guard]` an `on_block` or a `fallback`"
)]
pub trait FromBlocked {
    /// Converts `blocked` to the return value.
    fn from_blocked(blocked: Blocked) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E: From<Blocked>> FromBlocked for Result<T, E> {
    #[inline]
    fn from_blocked(blocked: Blocked) -> Self {
        Err(blocked.into())
    }
}

/// Distinguishes a `Result`, under any alias, from other types by autoref specialization: method lookup finds
/// [`ResultValue`] first, and needs one more reference to find [`AnyValue`].
#[derive(Debug)]
pub struct ReturnValue<'a, T>(pub &'a T);

/// Classifies a return value that is a `Result`.
pub trait ResultValue {
    /// Returns whether the value is an `Err`.
    fn is_failure(&self) -> bool;
}

impl<T, E> ResultValue for ReturnValue<'_, Result<T, E>> {
    #[inline]
    fn is_failure(&self) -> bool {
        self.0.is_err()
    }
}

/// Classifies a return value that is not a `Result`.
pub trait AnyValue {
    /// Returns `false`, because only an `Err` counts as a failure.
    #[inline]
    fn is_failure(&self) -> bool {
        false
    }
}

impl<T> AnyValue for &ReturnValue<'_, T> {}
