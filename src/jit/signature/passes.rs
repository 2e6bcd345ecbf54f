//! Gets a signature into the image for each function. Asking for one takes the function's name.

use tilekit_compile::{Error, Result};

use super::SYMBOL;
use crate::backend::compile::Pass;
use crate::jit::image::Contents;

/// Most texts show their functions' names, and take one pass. The image has the last word.
pub fn passes(text: &str, compile: Pass<'_>) -> Result<Vec<u8>> {
    let guesses = guess_functions(text);
    let attempt = |functions: &[String]| match compile(&epilogue(functions)) {
        Err(Error::Rejected { .. }) => Ok(None),
        outcome => outcome.map(Some),
    };
    let guessed = if guesses.is_empty() { None } else { attempt(&guesses)? };
    let (mut image, mut done) = match guessed {
        Some(image) => (image, guesses.clone()),
        None => (compile("")?, Vec::new()),
    };
    let kernels = Contents::of(&image).ok().and_then(|contents| contents.kernels);
    let is_plain = |kernel: &String| !kernel.starts_with("_Z") && !kernel.starts_with("tilekit_");
    let lacking: Vec<_> = (kernels.into_iter().flatten().filter(is_plain))
        .filter(|kernel| !done.iter().any(|function| symbol_of(function) == kernel))
        .map(|kernel| {
            guesses.iter().find(|guess| symbol_of(guess) == kernel).cloned().unwrap_or(kernel)
        })
        .collect();
    if lacking.is_empty() {
        return Ok(image);
    }
    if let Some(image) = attempt(&[&done[..], &lacking].concat())? {
        return Ok(image);
    }
    for function in lacking {
        done.push(function.clone());
        match attempt(&done)? {
            Some(better) => image = better,
            None => {
                log::warn!(
                    "the types of the arguments of `{function}` go unchecked: its name is \
                     overloaded, or in a namespace of a header"
                );
                done.pop();
            }
        }
    }
    Ok(image)
}

fn symbol_of(function: &str) -> &str {
    function.rsplit("::").next().unwrap_or(function)
}

fn epilogue(functions: &[String]) -> String {
    let line = |function: &String| {
        format!("TILEKIT_DETAIL_SIGNATURE({SYMBOL}{}, {function})\n", symbol_of(function))
    };
    functions.iter().map(line).collect()
}

/// The names of what looks like `extern "C" __global__` functions, each with its namespaces.
fn guess_functions(text: &str) -> Vec<String> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let code = Vec::from_iter(lines.map(|line| line.split("//").next().unwrap_or(line))).join(" ");
    let (mut functions, mut scopes) = (Vec::new(), Vec::<&str>::new());
    for statement in code.split_inclusive(['{', '}', ';']) {
        let has_c_name = scopes.iter().chain([&statement]).any(|head| head.contains("\"C\""));
        if let Some((_, rest)) = statement.split_once("__global__").filter(|_| has_c_name) {
            let mut names = rest
                .split('(')
                .filter_map(|before| before.trim_end().rsplit(|letter| !is_word(letter)).next());
            let name = names.find(|name| !name.is_empty() && !name.starts_with("__"));
            let namespaces = scopes.iter().filter_map(|head| {
                Some(head.trim().strip_prefix("namespace ")?.trim_end_matches('{').trim())
            });
            let path: Vec<_> = namespaces.filter(|name| !name.is_empty()).chain(name).collect();
            let function = path.join("::");
            if name.is_some() && !functions.contains(&function) {
                functions.push(function);
            }
        }
        match statement.chars().last() {
            Some('{') => scopes.push(statement),
            Some('}') => _ = scopes.pop(),
            _ => {}
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::guess_functions;

    #[test]
    fn plain_functions_are_seen_in_the_text() {
        let text = r#"
            // extern "C" __global__ void gone() {}
            extern "C" __global__ void __launch_bounds__(64, 2) first(int x) { if (x) {} }
            __global__ void mangled() {}
            namespace a { namespace b { extern "C" { __global__ void
                second (float* x) {} } } }"#;
        assert_eq!(guess_functions(text), ["first", "a::b::second"]);
    }
}
