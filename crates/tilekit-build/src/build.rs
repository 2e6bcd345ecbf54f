//! One build of one package, from its Rust source to the files that its attributes include.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use quote::quote;
use tilekit_model::syntax::OUTPUT_FOLDER;

use crate::Error;
use crate::images::{self, Source};
use crate::output::twins::Twins;
use crate::output::{editor, embedded, table, unit};
use crate::package::Package;
use crate::plan::{self, Program};
use crate::source::{Crates, Outliner, Roots};
use crate::toolchains::Toolchain;

/// The outline of tilekit's source, which its build hands on to its users'.
pub const OUTLINE: &str = "outline.rs";

/// A package and the means to build it.
pub struct Build {
    /// What is built.
    pub package: Package,
    /// What compiles it.
    pub toolchains: Vec<Toolchain>,
    /// Where images are cached.
    pub cache_folder: Option<PathBuf>,
    /// The source of leave to run more than one compiler at a time.
    pub jobserver: Option<jobserver::Client>,
    /// Whether to put a compile database into the package's folder.
    pub for_editor: bool,
}

impl Build {
    /// The folder that holds all that the build writes.
    pub fn output(&self) -> PathBuf {
        self.package.out_dir.join(OUTPUT_FOLDER)
    }

    /// Builds, and gives the files and folders whose change calls for another build.
    pub fn run(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let package = &self.package;
        if self.output().exists() {
            fs::remove_dir_all(self.output()).map_err(Error::at(self.output()))?;
        }
        fs::create_dir_all(self.output()).map_err(Error::at(self.output()))?;

        let roots = Roots::of(&package.folder, &package.name);
        let mut outliner = Outliner::new(&package.cfg);
        let library = outliner.outline(&roots.library);
        // Editing one of tilekit's examples should not rebuild tilekit.
        let others = roots.others.iter().filter(|_| !package.is_tilekit());
        let others: Vec<_> = others.map(|root| outliner.outline(root)).collect();
        let tilekit = package.tilekit_outline.as_deref().map(read_outline).transpose()?;
        if package.is_tilekit() {
            self.write(OUTLINE, quote!(#(#library)*).to_string())?;
            self.write("built.rs", table::of_toolchains(&self.toolchains))?;
            let headers = embedded::library(&package.include);
            self.write("library.rs", headers.map_err(Error::at(package.include.clone()))?)?;
        }

        let mut crates = Crates::default();
        if let Some(tilekit) = &tilekit {
            crates.add(Some("tilekit"), tilekit);
        }
        crates.add(Some(&roots.library_name), &library);
        for items in &others {
            crates.add(None, items);
        }
        let markers = plan::markers(package, &crates);
        for marker in markers.iter().filter(|it| it.is_ours && !it.declaration.constants.is_empty())
        {
            self.write(&marker.declaration.constants_file(), table::of_constants(marker))?;
        }
        let plans = plan::plans(package, &crates, &markers);

        let mut inputs = outliner.files;
        inputs.extend(["Cargo.toml", "build.rs", "src"].map(|name| package.folder.join(name)));
        inputs.extend(package.is_tilekit().then(|| package.include.clone()));
        inputs.retain(|input| input.exists());
        let programs: Vec<_> = plans.iter().flat_map(|plan| &plan.programs).flatten().collect();
        let twins = Twins::new(package, &markers, &programs, &plan::plain_types(package, &crates));
        let mut sources = Vec::new();
        for plan in &plans {
            let source =
                |program| Ok(Source { program, unit: unit::of(package, &twins, program)? });
            let programs = plan.programs.as_ref().map_err(String::clone);
            match programs.and_then(|all| all.iter().map(source).collect::<Result<Vec<_>, _>>()) {
                Ok(ready) => sources.extend(ready),
                Err(problem) => {
                    self.write(&format!("{}.error", plan.declaration.stem()), problem)?;
                    // If the header is missing, cargo runs the build again until it is there.
                    inputs.insert(package.folder.join(&plan.declaration.source));
                }
            }
        }
        self.write_editor_files(&twins, &programs)?;
        inputs.extend(images::compile(self, &sources)?);
        Ok(inputs)
    }

    /// Comes before compiling, as an editor is most needed for a kernel that does not compile.
    fn write_editor_files(
        &self,
        twins: &Twins<'_>,
        programs: &[&Program<'_>],
    ) -> Result<(), Error> {
        editor::write(&self.package, twins, programs, &self.output())
            .map_err(Error::at(self.output()))?;
        if self.for_editor {
            let copy = self.package.folder.join(editor::DATABASE);
            fs::copy(self.output().join(editor::DATABASE), &copy).map_err(Error::at(copy))?;
        }
        Ok(())
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.output().join(name);
        fs::write(&path, contents).map_err(Error::at(path))
    }
}

fn read_outline(path: &Path) -> Result<Vec<syn::Item>, Error> {
    let text = fs::read_to_string(path).map_err(Error::at(path.into()))?;
    let damaged = |why| Error::new(format!("{}: {why}; run `cargo clean`", path.display()));
    Ok(syn::parse_file(&text).map_err(damaged)?.items)
}
