//! `#[kernel]` and `#[functor]`: hangs what the build compiled on a struct.

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Error, Fields, GenericParam, Generics, ItemStruct, parse_quote};
use tilekit_model::syntax::{Bound, Declaration, OUTPUT_FOLDER, Role, Value, parameter_name};

pub fn expand(role: Role, attribute: TokenStream, item: ItemStruct) -> TokenStream {
    let marker = marker_struct(&item);
    let implementation = match Declaration::parse(role, attribute, &item) {
        Ok(declaration) => {
            let implementation = match &declaration.skeleton {
                Some(inner) if role == Role::Functor => adapter(&declaration, inner, &item),
                Some(functor_trait) => skeleton(&declaration, functor_trait, &item),
                None => with_images(role, &declaration, &item),
            };
            let checks = constant_checks(&declaration);
            quote!(#implementation #checks)
        }
        Err(error) => error.into_compile_error(),
    };
    quote!(#marker #implementation)
}

/// Rust refuses a type parameter that no field uses.
fn marker_struct(item: &ItemStruct) -> ItemStruct {
    let mut marker = item.clone();
    let types: Vec<_> = item.generics.type_params().map(|parameter| &parameter.ident).collect();
    if !types.is_empty() && item.fields.is_empty() {
        let field = parse_quote!((::core::marker::PhantomData<fn() -> (#(#types,)*)>));
        marker.fields = Fields::Unnamed(field);
    }
    marker
}

fn with_images(role: Role, declaration: &Declaration, item: &ItemStruct) -> TokenStream {
    let ident = &item.ident;
    let (built, checks) = match built(declaration) {
        Ok(built) if role == Role::Kernel => (built, layout_checks(declaration, item)),
        Ok(built) => (built, quote!()),
        Err(problem) => (quote!(&[]), Error::new(ident.span(), problem).into_compile_error()),
    };
    let generics = with_element_bounds(declaration, item);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &declaration.name;
    let instance_names = declaration.instances.iter().map(|i| declaration.instance_name(i));
    let position = position(declaration);
    let entries = quote!(::tilekit::__private::entries_at(__BUILT, #position));
    let values = declaration.parameters.iter().map(|parameter| match parameter {
        GenericParam::Const(parameter) => parameter.ident.to_token_stream(),
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            quote!(<#ident as ::tilekit::__private::Storage>::TYPE)
        }
        GenericParam::Lifetime(_) => unreachable!("a declaration has no lifetimes"),
    });
    let (trait_name, members) = match role {
        Role::Functor => (
            quote!(Functor),
            quote!(const ENTRIES: &'static [::tilekit::__private::Entry] = #entries;),
        ),
        Role::Kernel => {
            let max_threads = max_threads(declaration);
            let members = quote! {
                const MAX_THREADS: u32 = #max_threads;

                #[inline]
                fn instance() -> ::core::option::Option<&'static ::tilekit::__private::Instance> {
                    const { ::tilekit::__private::only_instance(#entries) }
                }
            };
            (quote!(Compiled), members)
        }
    };
    quote! {
        const _: () = {
            const __BUILT: &[&[::tilekit::__private::Entry]] = #built;
            #checks

            // SAFETY: the table is the build's, for this very declaration.
            #[automatically_derived]
            unsafe impl #impl_generics ::tilekit::__private::#trait_name for #ident #type_generics
            #where_clause
            {
                const NAME: &'static str = #name;
                const INSTANCES: &'static [&'static str] = &[#(#instance_names),*];
                #members

                fn name() -> ::std::string::String {
                    ::tilekit::__private::instance_name(#name, &[#(&#values),*])
                }
            }
        };
    }
}

/// A skeleton has no images of its own: it finds itself among its functor's.
fn skeleton(
    declaration: &Declaration,
    functor_trait: &syn::Path,
    item: &ItemStruct,
) -> TokenStream {
    let parameter = &item.generics.type_params().next().expect("a skeleton has a functor").ident;
    let mut generics = with_element_bounds(declaration, item);
    generics.make_where_clause().predicates.push(parse_quote!(#parameter: #functor_trait));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let functor = quote!(<#parameter as ::tilekit::__private::Functor>);
    let (ident, key) = (&item.ident, declaration.key.0);
    let (max_threads, position) = (max_threads(declaration), position(declaration));
    quote! {
        // SAFETY: the entry is that of this skeleton, and is checked against its arguments.
        #[automatically_derived]
        unsafe impl #impl_generics ::tilekit::__private::Compiled for #ident #type_generics #where_clause {
            const NAME: &'static str = #functor::NAME;
            const MAX_THREADS: u32 = #max_threads;
            const INSTANCES: &'static [&'static str] = #functor::INSTANCES;

            #[inline]
            fn instance() -> ::core::option::Option<&'static ::tilekit::__private::Instance> {
                const {
                    let args = <<Self as ::tilekit::__private::TiledKernel>::Args<'_>
                        as ::tilekit::__private::KernelArgs>::WIRE;
                    let key = #key ^ #functor::ADAPTER;
                    ::tilekit::__private::skeleton_instance(#functor::ENTRIES, key, #position, args)
                }
            }

            fn name() -> ::std::string::String {
                #functor::name()
            }
        }
    }
}

/// Nor has an adapter: its skeletons find themselves among its functor's, under a key of its own for each
/// of its instances.
fn adapter(declaration: &Declaration, functor_trait: &syn::Path, item: &ItemStruct) -> TokenStream {
    let parameter = &item.generics.type_params().next().expect("an adapter has a functor").ident;
    let (ident, key) = (&item.ident, declaration.key.0);
    let functor = quote!(<#parameter as ::tilekit::__private::Functor>);
    let (mut generics, position) = (item.generics.clone(), position(declaration));
    generics.make_where_clause().predicates.push(parse_quote!(#parameter: #functor_trait));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    quote! {
        // SAFETY: the build put this adapter's entries among the functor's, with this key.
        #[automatically_derived]
        unsafe impl #impl_generics ::tilekit::__private::Functor for #ident #type_generics #where_clause {
            const NAME: &'static str = #functor::NAME;
            const INSTANCES: &'static [&'static str] = #functor::INSTANCES;
            const ENTRIES: &'static [::tilekit::__private::Entry] = #functor::ENTRIES;
            const ADAPTER: u64 = {
                assert!(#functor::ADAPTER == 0, "an adapter cannot take another adapter");
                #key ^ #position.expect("the adapter does not list these parameters") as u64
            };

            fn name() -> ::std::string::String {
                #functor::name()
            }
        }
    }
}

/// The table that the build wrote, or why there is none.
fn built(declaration: &Declaration) -> Result<TokenStream, String> {
    let name = &declaration.name;
    let Some(folder) = output_folder() else {
        return Err(format!(
            "nothing compiles `{name}`: add `tilekit-build` to `[build-dependencies]`, and a \
             build.rs with `fn main() {{ tilekit_build::compile() }}`"
        ));
    };
    let stem = declaration.stem();
    if let Ok(problem) = std::fs::read_to_string(folder.join(format!("{stem}.error"))) {
        return Err(problem);
    }
    if !folder.join(format!("{stem}.rs")).exists() {
        return Err(format!(
            "the build cannot see `{name}`\n\
             write it out in a module that `mod` reaches: not in a macro, a function, an \
             `include!` or under `cfg(test)`, and with the attribute under its own name\n\
             if its file is new in tests/, examples/ or benches/, run `touch build.rs`"
        ));
    }
    Ok(included(&format!("{stem}.rs")))
}

/// With no such file, the build has compiled nothing that uses them.
fn constant_checks(declaration: &Declaration) -> TokenStream {
    let file = declaration.constants_file();
    if !output_folder().is_some_and(|folder| folder.join(&file).exists()) {
        return quote!();
    }
    let checks = included(&file);
    quote!(#checks;)
}

fn output_folder() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR")?).join(OUTPUT_FOLDER);
    folder.is_dir().then_some(folder)
}

fn included(file: &str) -> TokenStream {
    let file = format!("/{OUTPUT_FOLDER}/{file}");
    quote!(::core::include!(::core::concat!(::core::env!("OUT_DIR"), #file)))
}

/// Holds what the build took each instance's arguments for to what the compiler knows.
fn layout_checks(declaration: &Declaration, item: &ItemStruct) -> TokenStream {
    let ident = &item.ident;
    let checks = declaration.instances.iter().enumerate().map(|(index, instance)| {
        let arguments = instance.iter().map(|argument| &argument.written);
        quote_spanned! {ident.span()=>
            const _: () = __BUILT[#index][0].check(
                <<#ident<#(#arguments),*> as ::tilekit::__private::TiledKernel>::Args<'static>
                    as ::tilekit::__private::KernelArgs>::WIRE,
            );
        }
    });
    checks.collect()
}

fn with_element_bounds(declaration: &Declaration, item: &ItemStruct) -> Generics {
    let mut generics = item.generics.clone();
    for parameter in &declaration.parameters {
        if let GenericParam::Type(syn::TypeParam { ident, .. }) = parameter {
            let predicate = parse_quote!(#ident: ::tilekit::__private::Storage);
            generics.make_where_clause().predicates.push(predicate);
        }
    }
    generics
}

/// A constant expression for the place of `Self` among the instances, if it is one.
fn position(declaration: &Declaration) -> TokenStream {
    let identity = |ty| quote!(<#ty as ::tilekit::__private::KernelArgs>::WIRE.fingerprint.0);
    let tests = declaration.instances.iter().map(|instance| {
        let tests = declaration.parameters.iter().zip(instance).map(|(parameter, argument)| {
            let (name, written) = (parameter_name(parameter), &argument.written);
            match argument.value {
                Value::Const(..) => quote!(#name == #written),
                Value::Element(_) => {
                    let (ours, listed) = (identity(quote!(#name)), identity(quote!(#written)));
                    quote!(#ours == #listed)
                }
            }
        });
        // Without the parentheses, clippy suspects a missing comma in an attribute of several lines.
        quote!((true #(&& #tests)*))
    });
    quote!(::tilekit::__private::first_true(&[#(#tests),*]))
}

fn max_threads(declaration: &Declaration) -> TokenStream {
    match declaration.max_threads {
        Bound::Literal(threads) => (threads as u32).to_token_stream(),
        Bound::Parameter(place) => {
            let name = parameter_name(&declaration.parameters[place]);
            quote!(#name as u32)
        }
    }
}
