//! Inspects the guarded function's return type.

use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{GenericArgument, PathArguments, PathSegment, ReturnType, Signature, Type, parse_quote};

/// Returns the future's output type, if the return type is written as a future.
pub(crate) fn find_future_output(signature: &Signature) -> Option<Type> {
    let mut finder = FutureOutputFinder { output: None };
    finder.visit_return_type(&signature.output);
    finder.output
}

struct FutureOutputFinder {
    output: Option<Type>,
}

impl Visit<'_> for FutureOutputFinder {
    fn visit_path_segment(&mut self, segment: &PathSegment) {
        let PathArguments::AngleBracketed(generics) = &segment.arguments else { return };
        match (segment.ident.to_string().as_str(), generics.args.last()) {
            ("Future", Some(GenericArgument::AssocType(output))) => self.output = Some(output.ty.clone()),
            ("BoxFuture" | "LocalBoxFuture", Some(GenericArgument::Type(output))) => self.output = Some(output.clone()),
            ("Pin" | "Box", _) => syn::visit::visit_path_segment(self, segment),
            _ => {}
        }
    }
}

/// Returns the return type with each `impl Trait` replaced by `_`, so that it can annotate an expression.
pub(crate) fn erase_impl_traits(signature: &Signature) -> Type {
    let ReturnType::Type(_, declared_type) = &signature.output else { return parse_quote!(()) };
    let mut return_type = Type::clone(declared_type);
    ImplTraitEraser.visit_type_mut(&mut return_type);
    return_type
}

struct ImplTraitEraser;

impl VisitMut for ImplTraitEraser {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            _ => syn::visit_mut::visit_type_mut(self, ty),
        }
    }
}
