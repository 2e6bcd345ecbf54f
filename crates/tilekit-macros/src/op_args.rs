//! `#[derive(OpArgs)]`: the visitor over an argument's memory.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Fields, Generics, Ident, Lifetime, Result, WherePredicate,
    parse_quote,
};

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let mut generics = input.generics.clone();
    for field in shapes(input)?.into_iter().flat_map(|(_, fields)| fields) {
        let ty = field.ty.to_token_stream();
        if input.generics.type_params().any(|parameter| mentions(ty.clone(), &parameter.ident)) {
            generics.make_where_clause().predicates.push(bound_for_all_lifetimes(ty));
        }
    }
    implement(input, &generics)
}

/// `generics` are the input's, with bounds that make every field `OpArgs`.
pub fn implement(input: &DeriveInput, generics: &Generics) -> Result<TokenStream> {
    let shapes = shapes(input)?;
    let arms = shapes.iter().map(|(path, fields)| visit_arm(path, fields));
    let tag_arms = shapes.iter().map(|(path, fields)| tag_arm(path, fields));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &input.ident;
    let has_drop =
        format!("`{name}` must not implement `Drop`: the tuner copies arguments bitwise");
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
                __visitor: &mut dyn ::core::ops::FnMut(
                    ::tilekit::__private::ArgName,
                    ::tilekit::__private::Region<'__s>,
                ) -> ::tilekit::Result<()>,
            ) -> ::tilekit::Result<()> {
                const { ::core::assert!(!::core::mem::needs_drop::<Self>(), #has_drop) };
                match *self { #(#arms)* }
            }

            fn tag_outputs(&mut self, __tagger: ::tilekit::__private::Tagger) {
                match *self { #(#tag_arms)* }
            }
        }
    })
}

/// The struct, or each variant: its path and its fields.
fn shapes(input: &DeriveInput) -> Result<Vec<(TokenStream, &Fields)>> {
    match &input.data {
        Data::Struct(record) => Ok(vec![(quote!(Self), &record.fields)]),
        Data::Enum(choice) => Ok((choice.variants.iter())
            .map(|syn::Variant { ident, fields, .. }| (quote!(Self::#ident), fields))
            .collect()),
        Data::Union(_) => Err(Error::new(input.ident.span(), "use a struct or an enum")),
    }
}

fn visit_arm(path: &TokenStream, fields: &Fields) -> TokenStream {
    let (members, bindings) = (fields.members(), bindings(fields));
    let visits = fields.iter().zip(&bindings).enumerate().map(|(index, (field, binding))| {
        let name = match field.ident.as_ref().map(|ident| ident.unraw().to_string()) {
            Some(field) => quote! {
                ::tilekit::__private::ArgName::named(#field)
            },
            None if fields.len() == 1 => quote!(__name),
            None => quote! {
                __name.at(#index)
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

fn tag_arm(path: &TokenStream, fields: &Fields) -> TokenStream {
    let (members, bindings) = (fields.members(), bindings(fields));
    let tags = (fields.iter().map(|field| &field.ty))
        .map(|ty| quote_spanned!(ty.span()=> <#ty as ::tilekit::__private::OpArgs>::tag_outputs));
    quote!(#path { #(#members: ref mut #bindings),* } => { #(#tags(#bindings, __tagger);)* })
}

fn bindings(fields: &Fields) -> Vec<Ident> {
    (0..fields.len()).map(|index| format_ident!("__field{index}")).collect()
}

/// The compiler cannot choose between two bounds that differ only in their lifetimes, as those of
/// `Slice<'a, T>` and `Slice<'b, T>` would. This makes them one and the same.
fn bound_for_all_lifetimes(ty: TokenStream) -> WherePredicate {
    let mut lifetimes = Vec::new();
    let ty = with_fresh_lifetimes(ty, &mut lifetimes);
    parse_quote!(for<#(#lifetimes),*> #ty: ::tilekit::__private::OpArgs)
}

fn with_fresh_lifetimes(tokens: TokenStream, fresh: &mut Vec<Lifetime>) -> TokenStream {
    let (mut tokens, mut result) = (tokens.into_iter(), TokenStream::new());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Punct(tick) if tick.as_char() == '\'' => {
                tokens.next();
                fresh.push(Lifetime::new(&format!("'__any{}", fresh.len()), tick.span()));
                fresh.last().to_tokens(&mut result);
            }
            TokenTree::Group(group) => {
                let inside = with_fresh_lifetimes(group.stream(), fresh);
                Group::new(group.delimiter(), inside).to_tokens(&mut result);
            }
            other => other.to_tokens(&mut result),
        }
    }
    result
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
