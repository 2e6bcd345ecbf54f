//! The translation units of a build, for the tests that give them to other compilers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// An entry as the Rust side knows it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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

    /// With only these entries.
    pub fn with(&self, keeps: impl Fn(&Entry) -> bool) -> Self {
        let (entries, others): (Vec<_>, Vec<_>) = self.entries.iter().cloned().partition(keeps);
        let is_kept = |line: &&str| !others.iter().any(|it| line.contains(&it.symbol));
        let text = self.text.split_inclusive('\n').filter(is_kept).collect();
        Self { text, entries, ..self.clone() }
    }

    /// [Emitting](Self::emitting) a quarter of the entries, or one. Each `turn` gives others.
    pub fn quarter(&self, turn: usize) -> Self {
        let turns = self.entries.len().clamp(1, 4);
        let own = Vec::from_iter(self.entries.iter().skip(turn % turns).step_by(turns));
        self.emitting(|entry| own.contains(&entry))
    }

    /// With code for only these entries. The rest are instantiated and never called, so a compiler
    /// finds their errors in a small part of the time.
    pub fn emitting(&self, emits: impl Fn(&Entry) -> bool) -> Self {
        // A plain `__global__` function has code in any case.
        let emits =
            |it: &Entry| emits(it) || !self.text.contains(&format!("{}_functor;", it.symbol));
        let mut unit = self.with(emits);
        for Entry { symbol, .. } in self.entries.iter().filter(|it| !emits(it)) {
            let is_type = |line: &&str| line.starts_with("typedef") && line.contains(symbol);
            unit.text.extend(self.text.split_inclusive('\n').filter(is_type));
            unit.text += &format!(
                "inline __device__ void {symbol}(const {symbol}_args& args) {{ {symbol}_functor{{}}(args); }}\n"
            );
        }
        unit
    }

    /// The rest of the stem, or all of it for a kernel that is on no skeleton but a pipeline.
    pub fn skeleton(&self) -> &str {
        let rest = self.stem.splitn(3, '-').nth(2).unwrap_or("Multistage");
        let is_own = ["Multistage", "Specialized"].iter().any(|it| rest.starts_with(it));
        if is_own { &self.stem } else { rest }
    }

    /// Some skeletons have code for only a few of their functor's instances.
    fn has_code(&self, entry: &Entry) -> bool {
        let takes = |types: &[&str]| types.iter().any(|it| entry.kernel.contains(it));
        match self.skeleton().split('-').next() {
            Some("GemmPacked" | "PackedGemv") => takes(&["<f16, f16", "<bf16, bf16"]),
            Some("QuantFew") => takes(&["<f16, f16", "<bf16, bf16", "<e4m3", "<e5m2"]),
            Some("GemmDoubles") => takes(&["<f64"]),
            Some("ServingTiles") if self.stem.contains("Specialized") => !takes(&["<f32", "576>"]),
            Some("ServingTiles") => !takes(&["<f32, 256", "576>"]),
            Some("StagedDecode") => !takes(&[" 32>", "192>"]),
            _ => true,
        }
    }

    /// What its C++ type has: the first argument, any other type, and each value at its place.
    fn traits_of<'a>(&'a self, entry: &'a Entry) -> Vec<Trait<'a>> {
        let end = format!(" {}_functor;", entry.symbol);
        let name = self.text.lines().find_map(|line| line.strip_suffix(&end)).unwrap_or_default();
        let is_value = |word: &&str| word.parse::<i64>().is_ok() || word.parse::<bool>().is_ok();
        let (values, types): (Vec<_>, Vec<_>) =
            name.split(['<', ',', '>']).map(str::trim).partition(is_value);
        let first = entry.kernel.split(['<', ',', '>']).nth(1).map(|word| (0, word));
        let all = first.into_iter().chain(types.into_iter().map(|word| (1, word)));
        all.chain((2..).zip(values)).map(|(place, word)| (self.skeleton(), place, word)).collect()
    }
}

type Trait<'a> = (&'a str, usize, &'a str);

/// A unit of two entries, of which the second does not compile: its [`quarter`](BuiltUnit::quarter)
/// of turn 0 must be refused with the word `planted`.
pub fn with_planted_error() -> BuiltUnit {
    let mut unit = BuiltUnit { stem: "Planted".into(), ..BuiltUnit::default() };
    unit.text = "#include <tilekit/tilekit.hpp>
        template <int N> __device__ void inner() { static_assert(N == 0, \"planted\"); }
        template <int N> struct Probe { __device__ void operator()(int) const { inner<N>(); } };\n"
        .into();
    for (n, symbol) in ["entry_0", "entry_1"].into_iter().enumerate() {
        unit.text += &format!(
            "typedef Probe<{n}> {symbol}_functor;\ntypedef int {symbol}_args;\n\
             TILEKIT_DETAIL_ENTRY({symbol}, 32, 1, {symbol}_functor, {symbol}_args)\n"
        );
        unit.entries.push(Entry { symbol: symbol.into(), ..Entry::default() });
    }
    unit
}

/// Each unit with few entries: at least one, and so many that each skeleton gets each type and each value of its
/// parameters. What depends on the target or the compiler seldom depends on two of them at once.
pub fn sample<'a>(units: impl IntoIterator<Item = &'a BuiltUnit>) -> Vec<BuiltUnit> {
    let mut seen = BTreeSet::new();
    let of_unit = |unit: &'a BuiltUnit| {
        let own = unit.entries.iter().rev().filter(|it| unit.has_code(it));
        let (own, mut kept) = (Vec::from_iter(own.map(|it| (it, unit.traits_of(it)))), Vec::new());
        loop {
            let news =
                |traits: &[Trait<'_>]| traits.iter().filter(|it| !seen.contains(*it)).count();
            match own.iter().max_by_key(|it| news(&it.1)) {
                Some((entry, traits)) if kept.is_empty() || news(traits) > 0 => {
                    kept.push(&entry.symbol);
                    seen.extend(traits.iter().copied());
                }
                _ => break unit.with(|entry| kept.contains(&&entry.symbol)),
            }
        }
    };
    units.into_iter().map(of_unit).collect()
}

#[test]
fn a_sample_has_each_functor_and_gives_its_skeleton_each_argument() {
    let units = ["Add", "Mul"].map(|name| {
        let mut unit = BuiltUnit { stem: format!("{name}-0-Map-0"), ..BuiltUnit::default() };
        for (of, len) in ["f16", "f32", "f64"].into_iter().flat_map(|it| [(it, 1), (it, 4)]) {
            let (kernel, symbol) = (format!("{name}<{of}>"), format!("{of}_{len}"));
            unit.text +=
                &format!("typedef Map<{kernel}, {len}> {symbol}_functor;\nENTRY({symbol})\n");
            unit.entries.push(Entry { kernel, symbol, ..Entry::default() });
        }
        unit
    });
    let [add, mul] = sample(&units).try_into().unwrap();
    assert_eq!([add.entries.len(), add.text.lines().count(), mul.entries.len()], [3, 6, 1]);
    assert!(["<f16", "<f32", "<f64", " 1>", " 4>"].iter().all(|it| add.text.contains(it)));
}
