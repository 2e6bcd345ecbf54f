//! Compiles each program for each architecture, and writes the images with their tables.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tilekit_compile::includes::Includes;
use tilekit_compile::{Cache, Compiler, Error as CompileError, Product, Unit};
use tilekit_model::archs::POSING;

use crate::build::Build;
use crate::output::table::{self, Images};
use crate::output::{embedded, unit};
use crate::plan::{Entry, Program};
use crate::toolchains::Toolchain;
use crate::watch::Watch;
use crate::{Error, parallel};

/// One line for each entry of each unit, for tools that inspect them.
const LISTING: &str = "entries.tsv";

/// A program that is ready for the compilers.
pub struct Source<'a> {
    pub program: &'a Program<'a>,
    pub unit: Unit,
}

struct Job<'a> {
    /// The place among the sources.
    number: usize,
    unit: &'a Unit,
    includes: &'a Includes,
    platform: &'static str,
    compiler: &'a dyn Compiler,
}

/// Gives the paths for cargo to watch. An owner's sources are next to each other.
pub fn compile(build: &Build, sources: &[Source<'_>]) -> Result<BTreeSet<PathBuf>, Error> {
    // Even with no cache to write to, editing Rust should not recompile the kernels.
    let last_resort = build.package.out_dir.join("tilekit-cache");
    let cache = Cache::open(build.cache_folder.clone().into_iter().chain([last_resort]))?;
    let includes: Vec<_> = sources.iter().map(|source| embedded::includes(&source.unit)).collect();
    let mut watch = Watch::default();
    for compiler in build.toolchains.iter().flat_map(|toolchain| &toolchain.compilers) {
        watch.places.extend(compiler.settings().files().map(PathBuf::from));
    }
    let mut built = Vec::new();
    for (Source { program, unit }, includes) in sources.iter().zip(&includes) {
        build.write(&format!("{}.cpp", program.stem()), &unit.text)?;
        watch.places.extend(build.package.header(&program.owner.source));
        watch.places.extend(includes.headers().filter_map(|header| unit.locate(&header.name)));
        watch.places.extend(includes.vacancies.iter().cloned());
        watch.has_computed_names |= includes.has_computed_names;
        let source = embedded::program(program, unit, includes);
        let missing = missing(build, program);
        built.push((*program, Images { files: Vec::new(), missing, source }));
    }
    let jobs = jobs(build, sources, &includes);
    for (job, outcome) in jobs.iter().zip(run(build, &cache, sources, &jobs)?) {
        let ((program, images), arch) = (&mut built[job.number], job.compiler.arch());
        match outcome {
            Ok(Product { image, headers, search_path }) => {
                let file = format!("{}.{arch}.image", program.stem());
                build.write(&file, image)?;
                let headers = headers.iter().filter_map(|header| job.unit.locate(header));
                watch.places.extend(headers.clone());
                watch.searched_headers.extend(headers.filter(|_| !search_path.is_empty()));
                watch.search_path.extend(search_path.iter().filter_map(|at| job.unit.locate(at)));
                images.files.push((job.platform, arch.into(), Some(file)));
            }
            Err(reason) if arch == POSING => {
                let reason =
                    format!("{POSING} cannot run it, as its C++ is for a card alone: {reason}");
                println!("cargo::warning=`{}`: {reason}", program.owner.name);
                images.missing.retain(|(platform, _)| *platform != job.platform);
                images.missing.push((job.platform, reason));
            }
            Err(_) if images.missing.iter().any(|(platform, _)| *platform == job.platform) => {}
            Err(reason) => {
                let warning = reason.replace('\n', " ");
                println!("cargo::warning=`{}`: {warning}", program.owner.name);
                images.missing.push((job.platform, reason));
            }
        }
    }
    for programs in built.chunk_by(|(left, _), (right, _)| left.owner.key == right.owner.key) {
        let owner = programs[0].0.owner;
        build.write(&format!("{}.rs", owner.stem()), table::of(owner, programs))?;
    }
    build.write(LISTING, listing(sources))?;
    let links = build.output().join("vacancies");
    watch.paths(&links).map_err(Error::at(links))
}

/// A unit's `archs` are those of each of its parts, all of which must allow a target.
fn listing(sources: &[Source<'_>]) -> String {
    let mut text = String::from("unit\tarchs\tkernel\tsymbol\targs_bytes\tmax_threads\n");
    for Source { program, .. } in sources {
        let archs = Vec::from_iter(program.parts().map(|part| part.archs.join(","))).join(";");
        for Entry { name, symbol, args, bounds, .. } in &program.entries {
            // 0 stands for as many as the image exports.
            let (size, threads) = (args.size, bounds.map_or(0, |(threads, _)| threads));
            text += &format!("{}\t{archs}\t{name}\t{symbol}\t{size}\t{threads}\n", program.stem());
        }
    }
    text
}

fn jobs<'a>(build: &'a Build, sources: &'a [Source<'_>], includes: &'a [Includes]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for toolchain @ Toolchain { platform, .. } in &build.toolchains {
        for (number, Source { program, unit }) in sources.iter().enumerate() {
            let job =
                |compiler| Job { number, unit, includes: &includes[number], platform, compiler };
            jobs.extend(compilers_for(toolchain, program).map(job));
        }
    }
    jobs
}

/// Each job's product, or the reason why its compiler left it out.
fn run(
    build: &Build,
    cache: &Cache,
    sources: &[Source<'_>],
    jobs: &[Job<'_>],
) -> Result<Vec<Result<Product, String>>, Error> {
    let outcomes = parallel::map(build.jobserver.as_ref(), jobs, |job| {
        match cache.compile(job.compiler, job.unit, job.includes) {
            Ok(product) => Ok(Ok(product)),
            Err(CompileError::LeftOut(reason)) => Ok(Err(reason)),
            // A kernel for NVIDIA's cards may have assembly, or their toolkit's headers.
            Err(CompileError::Rejected { messages, .. }) if job.compiler.arch() == POSING => {
                let is_error = |line: &&str| line.to_lowercase().contains("error");
                Ok(Err(messages.lines().find(is_error).unwrap_or_default().into()))
            }
            Err(error) => Err((job.number, job.compiler.arch().to_owned(), error)),
        }
    });
    cache.prune();
    outcomes.map_err(|(number, arch, error)| {
        let program = sources[number].program;
        let CompileError::Rejected { compiler, messages } = error else {
            return Error::new(format!("cannot compile `{}`: {error}", program.owner.name));
        };
        let saved = build.output().join(format!("{}.cpp", program.stem()));
        Error::new(unit::explain(&build.package, program, (&arch, &compiler), &messages, &saved))
    })
}

fn compilers_for<'a>(
    toolchain: &'a Toolchain,
    program: &Program<'_>,
) -> impl Iterator<Item = &'a dyn Compiler> {
    let allows = |arch: &str| program.parts().all(|part| toolchain.allows(&part.archs, arch));
    let is_allowed = move |compiler: &&dyn Compiler| {
        allows(compiler.arch()) && !(compiler.arch() == POSING && allows("cpu-checked"))
    };
    toolchain.compilers.iter().map(Box::as_ref).filter(is_allowed)
}

/// The platforms for which no compiler will run, and why.
fn missing(build: &Build, program: &Program<'_>) -> Vec<(&'static str, String)> {
    let reason = |toolchain: &Toolchain| {
        if toolchain.compilers.is_empty() {
            return toolchain.absence.clone();
        }
        let archs: BTreeSet<_> =
            program.parts().flat_map(|it| &it.archs).map(String::as_str).collect();
        format!("its `archs` limit it to {}", Vec::from_iter(archs).join(", "))
    };
    let lacks = |it: &&Toolchain| compilers_for(it, program).all(|only| only.arch() == POSING);
    let lacking = build.toolchains.iter().filter(lacks);
    lacking.map(|toolchain| (toolchain.platform, reason(toolchain))).collect()
}
