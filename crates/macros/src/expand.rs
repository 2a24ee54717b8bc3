//! Rewrites a function's body. The guard is inside the function, so no caller can bypass it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, ItemFn, Result, Signature, Stmt, parse_quote};

use crate::admission::generate_admission;
use crate::handlers::HandlerGenerator;
use crate::hygiene::create_local_ident;
use crate::options::Options;
use crate::return_type::{erase_impl_traits, find_future_output};

pub(crate) fn expand_guard(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let options: Options = syn::parse2(options)?;
    let mut function: ItemFn = syn::parse2(function)?;
    let mut signature = function.sig.clone();
    let mut body = &mut *function.block;
    // `#[async_trait]` converts an async function to this form. The future does the work, so the guard goes in it.
    if signature.asyncness.is_none()
        && let Some(output) = find_future_output(&signature)
    {
        body = find_trailing_async_block(body).ok_or_else(|| {
            let message = "write this as an `async fn`, or end it with `Box::pin(async move { .. })`";
            Error::new(signature.output.span(), message)
        })?;
        signature.asyncness = Some(Default::default());
        signature.output = parse_quote!(-> #output);
    }
    *body = generate_guarded_body(&options, &signature, body)?;
    Ok(quote!(#function))
}

/// Returns the body of the async block that `block` ends with, either directly or as the argument of `Box::pin`.
fn find_trailing_async_block(block: &mut Block) -> Option<&mut Block> {
    let tail_expression = match block.stmts.last_mut()? {
        Stmt::Expr(Expr::Call(pin_call), None) => pin_call.args.first_mut()?,
        Stmt::Expr(expression, None) => expression,
        _ => return None,
    };
    if let Expr::Async(async_block) = tail_expression { Some(&mut async_block.block) } else { None }
}

/// Generates a block that admits the call, runs `body` and records its outcome.
fn generate_guarded_body(options: &Options, signature: &Signature, body: &Block) -> Result<Block> {
    if let Some(blocking) = &options.blocking
        && signature.asyncness.is_some()
    {
        let message = "`blocking` is only for synchronous functions; an async function awaits its queueing delay";
        return Err(Error::new(blocking.span(), message));
    }
    let entry = create_local_ident("entry");
    let blocked = create_local_ident("blocked");
    let result = create_local_ident("result");
    let admission = generate_admission(options, signature);
    let body_expression = generate_body_expression(signature, body);
    let handlers = HandlerGenerator::new(options, signature);
    let blocked_value = handlers.generate_blocked_value(&blocked);
    let parameter_clones = handlers.generate_parameter_clones();
    let ignore_arm = handlers.generate_ignore_arm(&entry, &result);
    let fallback_arm = handlers.generate_fallback_arm(&entry);
    syn::parse2(quote! {
        {
            let #entry = match #admission {
                ::core::result::Result::Ok(#entry) => #entry.cancel_on_drop(),
                ::core::result::Result::Err(#blocked) => return #blocked_value,
            };
            #parameter_clones
            let #result = #body_expression;
            match #result {
                #ignore_arm
                #fallback_arm
                _ => {
                    #[allow(unused_imports)]
                    use ::tidegate::__guard::{AnyValue as _, ResultValue as _};
                    if (&::tidegate::__guard::ReturnValue(&#result)).is_failure() {
                        #entry.fail()
                    } else {
                        #entry.succeed()
                    }
                    #result
                }
            }
        }
    })
}

/// Wraps `body` in a closure or an async block, so that its `return` and `?` do not skip the recording of the outcome.
fn generate_body_expression(signature: &Signature, body: &Block) -> TokenStream {
    let return_type = erase_impl_traits(signature);
    if signature.asyncness.is_none() {
        return quote!(::tidegate::__guard::call_body::<#return_type>(|| #body));
    }
    let result = create_local_ident("result");
    // An async block coerces its results as a function does only if it has a typed `return` and a typed `let`.
    quote!(async {
        if let ::core::option::Option::Some(#result) = ::core::option::Option::None::<#return_type> {
            return #result;
        }
        let #result: #return_type = #body;
        #[allow(unreachable_code)]
        #result
    }.await)
}
