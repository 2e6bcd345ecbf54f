//! What cargo must watch so that the build runs again when an image would change.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tilekit_compile::includes::Names;

/// Files that went into images, and places where one would if it appeared.
#[derive(Default)]
pub struct Watch {
    pub places: BTreeSet<PathBuf>,
    /// The folders that compilers search, where they were asked, and the headers that they read.
    pub search_path: BTreeSet<PathBuf>,
    pub searched_headers: BTreeSet<PathBuf>,
    /// Whether a macro of the user's names a header, which may then have any name.
    pub has_computed_names: bool,
}

impl Watch {
    /// The paths to give cargo. `links` is a folder to make, within the build's output.
    ///
    /// Cargo runs a build every time if it is given a path that is not there, or a folder that holds
    /// its output. But within a folder it passes over a link for as long as that dangles.
    pub fn paths(mut self, links: &Path) -> io::Result<BTreeSet<PathBuf>> {
        self.add_searched_places();
        let (mut paths, mut vacancies) = (BTreeSet::from([links.to_owned()]), BTreeSet::new());
        for place in &self.places {
            if place.is_file() {
                paths.insert(place.clone());
            }
            vacancies.extend(place.ancestors().take_while(|path| !path.exists()).last());
        }
        fs::create_dir(links)?;
        for (number, vacancy) in vacancies.into_iter().enumerate() {
            std::os::unix::fs::symlink(vacancy, links.join(number.to_string()))?;
        }
        // Or else the folder itself would count as changed since the build began.
        File::open(links)?.set_modified(SystemTime::UNIX_EPOCH)?;
        if self.has_computed_names {
            let output = links.canonicalize()?;
            let is_apart = |folder: &PathBuf| {
                folder.canonicalize().is_ok_and(|folder| !output.starts_with(folder))
            };
            paths.extend(self.search_path.into_iter().filter(is_apart));
        }
        Ok(paths)
    }

    /// Each name that any header mentions, in every folder: the order of the search is not needed.
    fn add_searched_places(&mut self) {
        let mut names = BTreeSet::new();
        for header in &self.searched_headers {
            let text = fs::read(header).unwrap_or_default();
            for name in Names::in_text(&String::from_utf8_lossy(&text)).written {
                self.places.insert(header.with_file_name(&name));
                names.insert(PathBuf::from(name));
            }
            // A flag or a macro may have named it.
            let within = self.search_path.iter().filter_map(|at| header.strip_prefix(at).ok());
            names.extend(within.map(PathBuf::from));
        }
        for folder in &self.search_path {
            self.places.extend(names.iter().map(|name| folder.join(name)));
        }
    }
}
