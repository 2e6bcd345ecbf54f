//! What cargo tells a build script.

use std::env;
use std::path::PathBuf;

use crate::Error;
use crate::source::Cfg;

/// The package whose kernels are built.
#[derive(Debug)]
pub struct Package {
    /// As in its manifest.
    pub name: String,
    /// As in its manifest.
    pub version: String,
    /// The folder of its manifest.
    pub folder: PathBuf,
    /// Its `OUT_DIR`.
    pub out_dir: PathBuf,
    /// Its features and target.
    pub cfg: Cfg,
    /// The folder that holds `tilekit/tilekit.hpp`.
    pub include: PathBuf,
    /// The outline of tilekit's source; none if this is tilekit.
    pub tilekit_outline: Option<PathBuf>,
    /// Whether tilekit has its checked devices.
    pub testing: bool,
}

impl Package {
    pub(crate) fn from_env() -> Result<Self, Error> {
        let from_cargo = |name| {
            let problem = "`tilekit_build::compile()` must be called from a build script";
            env::var_os(name).ok_or_else(|| Error::new(problem))
        };
        let from_tilekit = |name| {
            let problem = "add `tilekit` to `[dependencies]`: it gives the build its headers";
            env::var_os(name).map(PathBuf::from).ok_or_else(|| Error::new(problem))
        };
        let folder = PathBuf::from(from_cargo("CARGO_MANIFEST_DIR")?);
        let out_dir = from_cargo("OUT_DIR")?.into();
        let (include, tilekit_outline, testing) =
            if env::var_os("CARGO_MANIFEST_LINKS").is_some_and(|links| links == "tilekit") {
                let testing = env::var_os("CARGO_FEATURE_TESTING").is_some();
                (folder.join("device/include"), None, testing)
            } else {
                let testing = env::var_os("DEP_TILEKIT_TESTING").is_some_and(|on| on == "true");
                let outline = from_tilekit("DEP_TILEKIT_OUTLINE")?;
                (from_tilekit("DEP_TILEKIT_INCLUDE")?, Some(outline), testing)
            };
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Ok(Self {
            name: from_cargo("CARGO_PKG_NAME")?.to_string_lossy().into(),
            version: from_cargo("CARGO_PKG_VERSION")?.to_string_lossy().into(),
            cfg: Cfg::from_variables(variables),
            folder,
            out_dir,
            include,
            tilekit_outline,
            testing,
        })
    }

    /// The header that a `source` setting means: the package's, or else one of tilekit's.
    pub(crate) fn header(&self, source: &str) -> Option<PathBuf> {
        [self.folder.join(source), self.include.join(source)].into_iter().find(|it| it.is_file())
    }

    pub(crate) fn is_tilekit(&self) -> bool {
        self.tilekit_outline.is_none()
    }
}
