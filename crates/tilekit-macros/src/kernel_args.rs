//! `#[derive(KernelArgs)]`: the wire layout, and lowering into it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, GenericParam, Result, parse_quote};
use tilekit_model::syntax::{Repr, cpp_identifier, field_name};

/// What differs between a struct's implementation and an enum's.
struct Parts {
    kind: TokenStream,
    is_plain: TokenStream,
    lower: TokenStream,
}

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let namespace = quote!(::tilekit::__private::wire::namespace_of(::core::module_path!()));
    let cpp_name = cpp_identifier(&input.ident)?;
    let names = quote!(namespace: #namespace, name: #cpp_name);
    let repr = Repr::of(&input.attrs)?;
    let Parts { kind, is_plain, lower } = match &input.data {
        Data::Struct(record) => struct_parts(input, &record.fields, &repr, &names)?,
        Data::Enum(choice) => enum_parts(choice, &repr, &names)?,
        Data::Union(_) => return Err(Error::new(input.ident.span(), "use a struct or an enum")),
    };
    let mut generics = input.generics.clone();
    for syn::TypeParam { ident, .. } in input.generics.type_params() {
        let predicate = parse_quote!(#ident: ::tilekit::__private::KernelArgs);
        generics.make_where_clause().predicates.push(predicate);
    }
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &input.ident;
    let op_args = crate::op_args::implement(input, &generics)?;
    Ok(quote! {
        #op_args

        // SAFETY: `lower` writes each field where `WIRE` places it.
        #[automatically_derived]
        unsafe impl #impl_generics ::tilekit::__private::KernelArgs for #name #type_generics
        #where_clause
        {
            const WIRE: &'static ::tilekit::__private::wire::Wire =
                &::tilekit::__private::wire::Wire::new(#kind);
            const IS_PLAIN: bool = #is_plain;

            #[inline]
            fn lower(
                &self,
                __cx: &::tilekit::__private::Lowering<'_>,
                __out: &mut [u8],
            ) -> ::tilekit::Result<()> {
                #lower
            }
        }
    })
}

fn struct_parts(
    input: &DeriveInput,
    fields: &Fields,
    repr: &Repr,
    names: &TokenStream,
) -> Result<Parts> {
    let wire = quote!(::tilekit::__private::wire);
    let own_wire = quote!(<Self as ::tilekit::__private::KernelArgs>::WIRE);
    let generics = input.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Lifetime(_) => None,
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            Some(quote!(#wire::Generic::Type(<#ident as ::tilekit::__private::KernelArgs>::WIRE)))
        }
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            let ty = quote!(<#ty as ::tilekit::__private::KernelArgs>::WIRE);
            Some(quote!(#wire::Generic::constant(#ty, #ident as i128)))
        }
    });
    let field_names = fields.iter().enumerate().map(|(index, field)| field_name(index, field));
    let field_names = field_names.collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = (fields.iter().map(|field| &field.ty))
        .map(|ty| quote_spanned!(ty.span()=> <#ty as ::tilekit::__private::KernelArgs>))
        .collect();
    let members: Vec<_> = fields.members().collect();
    let indices: Vec<_> = (0..fields.len()).collect();
    let min_align = repr.min_align;
    Ok(Parts {
        kind: quote! {
            #wire::Kind::Struct(#wire::Struct {
                #names,
                generics: &[#(const { #generics }),*],
                min_align: #min_align,
                fields: &[#((#field_names, #types::WIRE)),*],
            })
        },
        is_plain: quote! {
            ::core::mem::size_of::<Self>() == #own_wire.size
                && ::core::mem::align_of::<Self>() == #own_wire.align
                #(&& #types::IS_PLAIN
                  && ::core::mem::offset_of!(Self, #members) == #own_wire.member_bytes(#indices).start)*
        },
        lower: quote! {
            #(#types::lower(&self.#members, __cx, &mut __out[const { #own_wire.member_bytes(#indices) }])?;)*
            ::core::result::Result::Ok(())
        },
    })
}

fn enum_parts(choice: &DataEnum, repr: &Repr, names: &TokenStream) -> Result<Parts> {
    if let Some(variant) = choice.variants.iter().find(|v| !matches!(v.fields, Fields::Unit)) {
        let problem = "a kernel takes only enums without fields; pass the data beside the enum, \
                       or derive `OpArgs` if no kernel takes this type";
        return Err(Error::new_spanned(&variant.fields, problem));
    }
    if choice.variants.is_empty() {
        return Err(Error::new(choice.enum_token.span, "the enum needs a variant"));
    }
    let wire = quote!(::tilekit::__private::wire);
    let variants: Vec<_> = choice.variants.iter().map(|variant| &variant.ident).collect();
    let variant_names = variants.iter().map(|v| cpp_identifier(v)).collect::<Result<Vec<_>>>()?;
    let (integer_name, integer) = (repr.integer.rust, format_ident!("{}", repr.integer.rust));
    let too_wide = format!("a value does not fit `{integer_name}`; give the enum a wider `repr`");
    Ok(Parts {
        kind: quote! {{
            #(::core::assert!(Self::#variants as #integer as i128 == Self::#variants as i128, #too_wide);)*
            #wire::Kind::Enum(#wire::Enum {
                #names,
                repr: #wire::Scalar::named(#integer_name).unwrap(),
                variants: const { &[#((#variant_names, Self::#variants as i128)),*] },
            })
        }},
        is_plain: quote!(false),
        lower: quote! {
            let __value = match self { #(Self::#variants => Self::#variants as #integer,)* };
            ::tilekit::__private::KernelArgs::lower(&__value, __cx, __out)
        },
    })
}
