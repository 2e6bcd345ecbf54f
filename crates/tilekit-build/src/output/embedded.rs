//! Source for the binary to carry, so that it can compile for a card that the build did not.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use tilekit_compile::Unit;
use tilekit_compile::includes::{self, Includes};

use crate::plan::Program;

/// `0` keeps a package's device source out of its binary.
pub const SETTING: &str = "TILEKIT_EMBED_SOURCE";

/// The user's headers that a unit may read.
pub fn includes(unit: &Unit) -> Includes {
    // tilekit embeds its own headers once, for all programs.
    let locate = |name: &Path| unit.locate(name).filter(|_| !name.starts_with("tilekit"));
    Includes::of(&unit.text, &[PathBuf::new()], locate)
}

/// A program's `source` and `revision` fields.
pub fn program(program: &Program<'_>, unit: &Unit, includes: &Includes) -> TokenStream {
    let files = || includes.headers().map(|header| (&*header.name, &*header.contents));
    let revision = includes::digest(files().chain([(Path::new(""), unit.text.as_bytes())]));
    if env::var_os(SETTING).is_some_and(|value| value == "0") {
        return quote!(source: None, revision: #revision);
    }
    let (name, text) = (&program.owner.source, &unit.text);
    let headers = file_list(files().filter(|(name, _)| name.is_relative()));
    let archs = [program.owner, program.kernel()].map(|limited| &limited.archs);
    let archs = archs.iter().map(|list| quote!(&[#(#list),*]));
    let defines = defines();
    let source = quote!(private::Source {
        name: #name, text: #text, headers: #headers, archs: &[#(#archs),*], defines: #defines
    });
    quote!(source: Some(&#source), revision: #revision)
}

/// Of the extra flags, those that change what the source means.
fn defines() -> TokenStream {
    let mut defines = Vec::new();
    for (platform, setting) in
        [(quote!(Cuda), "TILEKIT_NVCC_FLAGS"), (quote!(Rocm), "TILEKIT_HIPCC_FLAGS")]
    {
        let flags = shlex::split(&env::var(setting).unwrap_or_default());
        let mut flags = flags.into_iter().flatten();
        while let Some(mut flag) = flags.next() {
            if flag == "-D" {
                flag.extend(flags.next());
            }
            if flag.starts_with("-D") {
                defines.push(quote!((::tilekit::Platform::#platform, #flag)));
            }
        }
    }
    quote!(&[#(#defines),*])
}

/// The digest of tilekit's headers, and each with its name, as a Rust expression.
pub fn library(include: &Path) -> io::Result<String> {
    let (mut headers, mut pending) = (Vec::new(), vec![PathBuf::from("tilekit")]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(include.join(&folder))? {
            let name = folder.join(entry?.file_name());
            if include.join(&name).is_dir() {
                pending.push(name);
            } else if name.extension().is_some_and(|extension| extension == "hpp") {
                headers.push((fs::read(include.join(&name))?, name));
            }
        }
    }
    headers.sort_by(|(_, left), (_, right)| left.cmp(right));
    let files = || headers.iter().map(|(contents, name)| (&**name, &**contents));
    let (digest, list) = (includes::digest(files()), file_list(files()));
    Ok(quote!((#digest, #list)).to_string())
}

fn file_list<'a>(files: impl Iterator<Item = (&'a Path, &'a [u8])>) -> TokenStream {
    let files = files.map(|(name, contents)| {
        let (name, contents) = (name.to_string_lossy(), Literal::byte_string(contents));
        quote!((#name, #contents))
    });
    quote!(&[#(#files),*])
}
