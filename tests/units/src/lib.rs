//! The translation units of a build, for the tests that give them to other compilers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Skeletons that have code for few of their functor's instances, which a sample would miss.
const MOSTLY_EMPTY: [&str; 3] = ["GemmPacked", "QuantFew", "GemmDoubles"];

/// An entry as the Rust side knows it.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    /// Its name in Rust.
    pub kernel: String,
    /// Its name in an image.
    pub symbol: String,
    /// The size of its arguments.
    pub args_bytes: u64,
    /// 0 for a pipeline, whose C++ states its own.
    pub max_threads: u64,
}

/// One functor's instances, on one skeleton.
#[derive(Debug, Clone, Default)]
pub struct BuiltUnit {
    /// It has the names of the functor, the skeleton and the pipeline.
    pub stem: String,
    /// The source.
    pub text: String,
    /// Those that the source has.
    pub entries: Vec<Entry>,
    archs: String,
}

/// The units in the folder that `tilekit_build::compile` writes.
pub fn units_in(folder: &Path) -> Vec<BuiltUnit> {
    let mut units = Vec::<BuiltUnit>::new();
    for row in fs::read_to_string(folder.join("entries.tsv")).unwrap().lines().skip(1) {
        let row = Vec::from_iter(row.split('\t'));
        let [stem, archs, kernel, symbol, args_bytes, max_threads] = row[..] else {
            panic!("{row:?} has other columns")
        };
        if units.last().is_none_or(|last| last.stem != stem) {
            let text = fs::read_to_string(folder.join(format!("{stem}.cpp"))).unwrap();
            units.push(BuiltUnit { stem: stem.into(), text, entries: vec![], archs: archs.into() });
        }
        units.last_mut().unwrap().entries.push(Entry {
            kernel: kernel.into(),
            symbol: symbol.into(),
            args_bytes: args_bytes.parse().unwrap(),
            max_threads: max_threads.parse().unwrap(),
        });
    }
    units
}

impl BuiltUnit {
    /// Whether a build for this target would compile it.
    pub fn is_for(&self, arch: &str) -> bool {
        let platforms = [("sm_", "cuda"), ("gfx", "rocm"), ("cpu", "cpu")];
        let (_, platform) = platforms.into_iter().find(|it| arch.starts_with(it.0)).unwrap();
        let allows = |part: &str| {
            tilekit_model::archs::allow(&Vec::from_iter(part.split_terminator(',')), platform, arch)
        };
        self.archs.split(';').all(allows)
    }

    /// With few entries, among which each template parameter still takes each of its values. What
    /// depends on the target or the compiler seldom depends on two parameters at once.
    pub fn sampled(&self) -> Self {
        if MOSTLY_EMPTY.iter().any(|name| self.stem.contains(name)) {
            return self.clone();
        }
        let mut left = Vec::from_iter(self.entries.iter().map(|it| (it, self.arguments_of(it))));
        let mut kept = BTreeSet::new();
        while let Some((entry, new)) = left.iter().max_by_key(|it| it.1.len()).cloned() {
            kept.insert(&entry.symbol);
            left.iter_mut().for_each(|(_, own)| own.retain(|it| !new.contains(it)));
            left.retain(|(_, own)| !own.is_empty());
        }
        self.with(|entry| kept.contains(&entry.symbol))
    }

    /// With only these entries.
    pub fn with(&self, keeps: impl Fn(&Entry) -> bool) -> Self {
        let (entries, others): (Vec<_>, Vec<_>) = self.entries.iter().cloned().partition(keeps);
        let is_kept = |line: &&str| !others.iter().any(|it| line.contains(&it.symbol));
        let text = self.text.split_inclusive('\n').filter(is_kept).collect();
        Self { text, entries, ..self.clone() }
    }

    /// Each word of its C++ type with its place. A plain function has only its symbol.
    fn arguments_of<'a>(&'a self, entry: &'a Entry) -> Vec<(usize, &'a str)> {
        let end = format!(" {}_functor;", entry.symbol);
        let name = self.text.lines().find_map(|line| line.strip_suffix(&end));
        name.unwrap_or(&entry.symbol).split(['<', ',', '>']).enumerate().collect()
    }
}

#[test]
fn a_sample_has_each_value_of_each_parameter_and_no_more_entries_than_that_takes() {
    let mut unit = BuiltUnit::default();
    for (element, len) in ["f16", "f32", "f64"].into_iter().flat_map(|it| [(it, 1), (it, 4)]) {
        let symbol = format!("{element}_{len}");
        unit.text += &format!("typedef Add<{element}, {len}> {symbol}_functor;\nENTRY({symbol})\n");
        unit.entries.push(Entry { symbol, ..Entry::default() });
    }
    let sample = unit.sampled();
    assert_eq!((sample.entries.len(), sample.text.lines().count()), (3, 6));
    assert!(["<f16", "<f32", "<f64", " 1>", " 4>"].iter().all(|it| sample.text.contains(it)));
}
