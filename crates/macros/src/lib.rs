//! The `#[tidegate::guard]` attribute. Use it through the `tidegate` crate, where it is documented.

mod admission;
mod expand;
mod handlers;
mod hygiene;
mod options;
mod parameters;
mod return_type;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "the re-export in `tidegate` has the documentation, with examples that compile there")]
#[proc_macro_attribute]
pub fn guard(options: TokenStream, function: TokenStream) -> TokenStream {
    match expand::expand_guard(options.into(), function.clone().into()) {
        Ok(expanded) => expanded.into(),
        // Emit the original function too, so that its call sites cause no follow-up errors.
        Err(error) => TokenStream::from_iter([error.into_compile_error().into(), function]),
    }
}
