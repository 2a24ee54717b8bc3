//! Identifiers for the local variables of the generated code.

use proc_macro2::Span;
use syn::Ident;

/// Creates an identifier that the guarded function's code can neither refer to nor shadow.
///
/// Two identifiers with the same `name` refer to the same variable.
pub(crate) fn create_local_ident(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
