//! Collects the guarded function's parameters, which are forwarded to its handlers.

use proc_macro2::Span;
use quote::format_ident;
use syn::visit::Visit;
use syn::{FnArg, Ident, PatIdent, Receiver, ReceiverKind, Signature, Type};

/// `self`, or an identifier that a parameter's pattern binds.
pub(crate) struct Parameter {
    pub(crate) name: Ident,
    /// Whether the body may move the value, in which case the fallback needs a clone.
    pub(crate) is_owned: bool,
}

impl Parameter {
    /// The variable that still holds the value after the body has run.
    pub(crate) fn name_after_body(&self) -> Ident {
        if self.is_owned { format_ident!("cloned_{}", self.name, span = Span::mixed_site()) } else { self.name.clone() }
    }
}

pub(crate) fn collect_parameters(signature: &Signature) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                parameters.push(Parameter { name: receiver.self_token.into(), is_owned: is_owned_receiver(receiver) });
            }
            FnArg::Typed(typed) => {
                let is_owned = !matches!(*typed.ty, Type::Reference(_));
                let mut collector = BindingCollector { names: Vec::new() };
                collector.visit_pat(&typed.pat);
                parameters.extend(collector.names.into_iter().map(|name| Parameter { name, is_owned }));
            }
        }
    }
    parameters
}

fn is_owned_receiver(receiver: &Receiver) -> bool {
    match &receiver.kind {
        ReceiverKind::Reference(..) => false,
        ReceiverKind::Typed(_, declared_type) => !matches!(**declared_type, Type::Reference(_)),
        _ => true,
    }
}

struct BindingCollector {
    names: Vec<Ident>,
}

impl Visit<'_> for BindingCollector {
    fn visit_pat_ident(&mut self, binding: &PatIdent) {
        self.names.push(binding.ident.clone());
    }
}
