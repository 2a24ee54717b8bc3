//! Generates the expression that admits or blocks a call.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Signature};

use crate::hygiene::create_local_ident;
use crate::options::Options;

/// Generates an expression of type `Result<Entry, Blocked>`.
pub(crate) fn generate_admission(options: &Options, signature: &Signature) -> TokenStream {
    let call = generate_call(options);
    let admission = create_local_ident("admission");
    let reservation = create_local_ident("reservation");
    let blocked = create_local_ident("blocked");
    // The `let` ends the borrows of the arguments, so that the parameters can be passed to a handler.
    match (signature.asyncness, &options.blocking) {
        (None, None) => quote!({ let #admission = #call.try_enter(); #admission }),
        (None, Some(_)) => quote!({ let #admission = #call.enter_blocking(); #admission }),
        (Some(_), _) => quote!({
            let #admission = #call.reserve();
            match #admission {
                ::core::result::Result::Ok(#reservation) if #reservation.wait().is_zero() =>
                    ::core::result::Result::Ok(#reservation.start()),
                ::core::result::Result::Ok(#reservation) =>
                    ::core::result::Result::Ok(::std::boxed::Box::pin(#reservation.ready()).await),
                ::core::result::Result::Err(#blocked) => ::core::result::Result::Err(#blocked),
            }
        }),
    }
}

/// Generates an expression of type `Call`. The resource handle is cached in a `static`.
fn generate_call(options: &Options) -> TokenStream {
    let resource_name = match &options.resource_name {
        Some(name) => quote!(#name),
        None => quote!(::tidegate::__guard::get_enclosing_function_path({
            fn __tidegate_site() {}
            __tidegate_site
        })),
    };
    let resource = quote!({
        static RESOURCE_CELL: ::tidegate::__guard::ResourceCell = ::tidegate::__guard::ResourceCell::new();
        RESOURCE_CELL.resource(|| #resource_name)
    });
    let args = options.args.iter().map(|arg| match arg {
        Expr::Infer(_) => quote!(::tidegate::Arg::NULL),
        _ => quote_spanned!(arg.span()=> ::tidegate::engine::ToArg::to_arg(&(#arg))),
    });
    let inbound = options.is_inbound.then(|| quote!(.inbound()));
    quote!((#resource).call().args(&[#(#args),*]) #inbound)
}
