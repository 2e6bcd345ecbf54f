//! The Rust expression that an attribute includes: its images, and its entries by instance.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use tilekit_model::syntax::Declaration;

use crate::plan::{Marker, Program};
use crate::toolchains::Toolchain;

/// A program's files beside the table, and the platforms that it has none for.
#[derive(Default)]
pub struct Images {
    /// The platform, the architecture and the file's name.
    pub files: Vec<(&'static str, String, Option<String>)>,
    /// The platform and the reason.
    pub missing: Vec<(&'static str, String)>,
    /// The fields that hold its source.
    pub source: TokenStream,
}

pub fn of(owner: &Declaration, programs: &[(&Program<'_>, Images)]) -> String {
    let mut statics = TokenStream::new();
    let mut rows = vec![Vec::new(); owner.instances.len()];
    for (number, (program, images)) in programs.iter().enumerate() {
        let program_name = format_ident!("PROGRAM_{number}");
        let value = program_value(images);
        statics.extend(quote!(static #program_name: private::Program = #value;));
        for (index, entry) in program.entries.iter().enumerate() {
            let instance = format_ident!("INSTANCE_{number}_{index}");
            let (name, symbol) = (&entry.name, &entry.symbol);
            statics.extend(quote! {
                static #instance: private::Instance =
                    private::Instance { name: #name, symbol: #symbol, program: &#program_name };
            });
            let (kernel, position) = (program.key(entry), entry.skeleton_position);
            let args = entry.args.fingerprint.0;
            rows[entry.owner_position].push(quote! {
                private::Entry { kernel: #kernel, position: #position, args: #args, instance: &#instance }
            });
        }
    }
    let table = quote!({
        use ::tilekit::__private as private;
        #statics
        &[#(&[#(#rows),*]),*]
    });
    table.to_string()
}

/// Holds what the build took an attribute's `constants` for to what the compiler knows.
pub fn of_constants(marker: &Marker<'_>) -> String {
    let constants = match &marker.constants {
        Ok(constants) => constants,
        Err(problem) => return quote!(::core::compile_error!(#problem);).to_string(),
    };
    let checks = marker.declaration.constants.iter().zip(constants).map(|(name, constant)| {
        let value = constant.value;
        let problem = format!(
            "the build took `{name}` for {value}, and the compiler does not; write it with no cast \
             or shift that drops bits"
        );
        quote!(
            const _: () = ::core::assert!(#name as i128 == #value, #problem);
        )
    });
    quote!(#(#checks)*).to_string()
}

/// A program with an empty image for each architecture that there is a compiler for.
pub fn of_toolchains(toolchains: &[Toolchain]) -> String {
    let mut images = Images { source: quote!(source: None, revision: 0), ..Images::default() };
    for Toolchain { platform, compilers, absence } in toolchains {
        images.files.extend(compilers.iter().map(|each| (*platform, each.arch().into(), None)));
        images.missing.extend(compilers.is_empty().then(|| (*platform, absence.clone())));
    }
    let value = program_value(&images);
    quote!({ use ::tilekit::__private as private; #value }).to_string()
}

fn program_value(Images { files, missing, source }: &Images) -> TokenStream {
    let images = files.iter().map(|(platform, arch, file)| {
        let platform = format_ident!("{platform}");
        let bytes = match file {
            Some(file) => quote!({
                static BYTES: &private::Aligned<[u8]> = &private::Aligned(*include_bytes!(#file));
                &BYTES.0
            }),
            None => quote!(&[]),
        };
        quote!(private::Image { platform: ::tilekit::Platform::#platform, arch: #arch, bytes: #bytes })
    });
    let missing = missing.iter().map(|(platform, reason)| {
        let platform = format_ident!("{platform}");
        quote!((::tilekit::Platform::#platform, #reason))
    });
    quote!(private::Program { images: &[#(#images),*], missing: &[#(#missing),*], #source })
}
