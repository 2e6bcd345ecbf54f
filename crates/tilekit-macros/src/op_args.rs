//! `#[derive(OpArgs)]`: the visitor over an argument's memory.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, Result, Type, parse_quote};

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let shapes: Vec<(TokenStream, &Fields)> = match &input.data {
        Data::Struct(record) => vec![(quote!(Self), &record.fields)],
        Data::Enum(choice) => (choice.variants.iter())
            .map(|syn::Variant { ident, fields, .. }| (quote!(Self::#ident), fields))
            .collect(),
        Data::Union(_) => return Err(Error::new(input.ident.span(), "use a struct or an enum")),
    };
    let arms = shapes.iter().map(|(path, fields)| visit_arm(path, fields));
    let types: Vec<_> = shapes.iter().flat_map(|(_, fields)| *fields).map(|f| &f.ty).collect();
    let generics = bounded(&input.generics, &types);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &input.ident;
    let has_drop = format!("`{name}` must not implement `Drop`: `run` copies arguments bitwise");
    Ok(quote! {
        // SAFETY: every field is visited and is `OpArgs`, and the type has no drop glue.
        #[automatically_derived]
        unsafe impl #impl_generics ::tilekit::__private::OpArgs for #name #type_generics
        #where_clause
        {
            #[inline]
            fn visit<'__s>(
                &'__s self,
                __name: ::tilekit::__private::ArgName,
                __visitor: &mut impl ::core::ops::FnMut(
                    ::tilekit::__private::ArgName,
                    ::tilekit::__private::Region<'__s>,
                ) -> ::tilekit::Result<()>,
            ) -> ::tilekit::Result<()> {
                const { ::core::assert!(!::core::mem::needs_drop::<Self>(), #has_drop) };
                match *self { #(#arms)* }
            }
        }
    })
}

fn visit_arm(path: &TokenStream, fields: &Fields) -> TokenStream {
    let members = fields.members();
    let bindings: Vec<_> = (0..fields.len()).map(|index| format_ident!("__field{index}")).collect();
    let visits = fields.iter().zip(&bindings).enumerate().map(|(index, (field, binding))| {
        let name = match field.ident.as_ref().map(|ident| ident.unraw().to_string()) {
            Some(field) => quote! {
                ::tilekit::__private::ArgName { field: #field, index: ::core::option::Option::None }
            },
            None if fields.len() == 1 => quote!(__name),
            None => quote! {
                ::tilekit::__private::ArgName { index: ::core::option::Option::Some(#index), ..__name }
            },
        };
        let ty = &field.ty;
        let visit = quote_spanned!(ty.span()=> <#ty as ::tilekit::__private::OpArgs>::visit);
        quote!(#visit(#binding, #name, __visitor)?;)
    });
    quote! {
        #path { #(#members: ref #bindings),* } => {
            #(#visits)*
            ::core::result::Result::Ok(())
        }
    }
}

/// Asks `OpArgs` of each type parameter that a field holds, which a `PhantomData` does not.
fn bounded(generics: &Generics, types: &[&Type]) -> Generics {
    let is_phantom = |ty: &Type| match ty {
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == "PhantomData"),
        _ => false,
    };
    let mut bounded = generics.clone();
    for syn::TypeParam { ident, .. } in generics.type_params() {
        if types.iter().any(|ty| !is_phantom(ty) && mentions(ty.to_token_stream(), ident)) {
            let predicate = parse_quote!(#ident: ::tilekit::__private::OpArgs);
            bounded.make_where_clause().predicates.push(predicate);
        }
    }
    bounded
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
