//! Generates the code for the options `on_block`, `fallback` and `ignore`.
//!
//! That code has the span of the option's value, so that the compiler reports a wrong signature there.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path, Signature};

use crate::hygiene::create_local_ident;
use crate::options::Options;
use crate::parameters::{Parameter, collect_parameters};

pub(crate) struct HandlerGenerator<'a> {
    options: &'a Options,
    signature: &'a Signature,
    parameters: Vec<Parameter>,
}

impl<'a> HandlerGenerator<'a> {
    pub(crate) fn new(options: &'a Options, signature: &'a Signature) -> Self {
        Self { options, signature, parameters: collect_parameters(signature) }
    }

    /// Generates the function's return value for a blocked call. The variable `blocked` holds the `Blocked`.
    pub(crate) fn generate_blocked_value(&self, blocked: &Ident) -> TokenStream {
        let arguments = self.parameters.iter().map(|parameter| parameter.name.clone());
        if let Some(on_block) = &self.options.on_block {
            self.generate_handler_call(on_block, arguments, quote!(#blocked))
        } else if let Some(fallback) = &self.options.fallback {
            let cause = quote_spanned!(fallback.span()=> ::tidegate::RunError::Blocked(#blocked));
            self.generate_handler_call(fallback, arguments, cause)
        } else {
            quote_spanned!(self.signature.output.span()=> ::tidegate::__guard::FromBlocked::from_blocked(#blocked))
        }
    }

    /// Generates the statements that clone the owned parameters for the fallback, if there is one.
    pub(crate) fn generate_parameter_clones(&self) -> Option<TokenStream> {
        self.options.fallback.as_ref()?;
        let statements = self.parameters.iter().filter(|parameter| parameter.is_owned).map(|parameter| {
            let name = &parameter.name;
            let clone_name = parameter.name_after_body();
            quote_spanned!(name.span()=> let #clone_name = ::core::clone::Clone::clone(&#name);)
        });
        Some(statements.collect())
    }

    /// Generates the match arm that records an error as a success if the `ignore` predicate accepts it.
    pub(crate) fn generate_ignore_arm(&self, entry: &Ident, result: &Ident) -> Option<TokenStream> {
        let predicate = self.options.ignore.as_ref()?;
        let error = create_local_ident("error");
        Some(quote_spanned! {predicate.span()=>
            ::core::result::Result::Err(ref #error) if ::tidegate::__guard::matches_predicate(#error, #predicate) => {
                #entry.succeed();
                #result
            }
        })
    }

    /// Generates the match arm that records an error as a failure and calls the fallback.
    pub(crate) fn generate_fallback_arm(&self, entry: &Ident) -> Option<TokenStream> {
        let fallback = self.options.fallback.as_ref()?;
        let mut error = create_local_ident("error");
        error.set_span(error.span().located_at(fallback.span()));
        let arguments = self.parameters.iter().map(Parameter::name_after_body);
        let cause = quote_spanned!(fallback.span()=> ::tidegate::RunError::Failed(#error));
        let fallback_call = self.generate_handler_call(fallback, arguments, cause);
        Some(quote_spanned!(fallback.span()=> ::core::result::Result::Err(#error) => { #entry.fail(); #fallback_call }))
    }

    /// Generates `handler(arguments.., cause)`, which is awaited if the guarded function is async.
    fn generate_handler_call(
        &self,
        handler: &Path,
        arguments: impl Iterator<Item = Ident>,
        cause: TokenStream,
    ) -> TokenStream {
        let await_suffix = self.signature.asyncness.map(|_| quote_spanned!(handler.span()=> .await));
        quote_spanned!(handler.span()=> #handler(#(#arguments,)* #cause) #await_suffix)
    }
}
