//! Gets a signature into the image for each function. Asking for one takes the function's name.

use tilekit_compile::{Error, Result};

use super::{SYMBOL, of_named, variable_id};
use crate::backend::compile::{Pass, named};
use crate::jit::image::{Contents, demangled};

/// A function that the text seems to have.
#[derive(Debug, PartialEq)]
struct Guess {
    name: String,
    has_c_name: bool,
}

/// Most texts show their functions' names, and take one pass. The image has the last word.
pub fn passes(text: &str, compile: Pass<'_>) -> Result<Vec<u8>> {
    let guesses = guess_functions(text);
    let attempt = |lines: &[String]| match compile(&lines.concat()) {
        Err(Error::Rejected { .. }) => Ok(None),
        outcome => outcome.map(Some),
    };
    let is_requested = |name: &str| named::requests(text).any(|(id, _)| id == named::id_of(name));
    let lines_of = |Guess { name, has_c_name }: &Guess| match has_c_name {
        true => Some(of_plain(name)),
        false => (!is_requested(name)).then(|| of_named(name)),
    };
    let lines = Vec::from_iter(guesses.iter().filter_map(lines_of));
    let guessed = if lines.is_empty() { None } else { attempt(&lines)? };
    let (mut image, mut done) = match guessed {
        Some(image) => (image, lines),
        None => (compile("")?, Vec::new()),
    };
    let Ok(Contents { kernels, signatures, variables, .. }) = Contents::of(&image) else {
        return Ok(image);
    };
    let is_plain = |kernel: &String| !kernel.starts_with("_Z") && !kernel.starts_with("tilekit_");
    let functions = (kernels.into_iter().flatten().filter(is_plain))
        .filter(|kernel| !signatures.iter().any(|(function, _)| function == kernel))
        .map(|kernel| {
            let guess = guesses.iter().find(|guess| symbol_of(&guess.name) == kernel);
            let name = guess.map_or(kernel, |guess| guess.name.clone());
            (of_plain(&name), name)
        });
    // Those within functions and templates have no name that could be asked for.
    let is_path = |name: &String| name.chars().all(|it| it.is_alphanumeric() || "_:".contains(it));
    let names = variables.iter().filter(|it| !it.starts_with("_ZZ")).map(|it| demangled(it));
    let variables = names.filter(is_path).map(|name| (of_variable(&name), name));
    let (lacking, names): (Vec<_>, Vec<_>) = functions.chain(variables).unzip();
    if lacking.is_empty() {
        return Ok(image);
    }
    if let Some(image) = attempt(&[&done[..], &lacking].concat())? {
        return Ok(image);
    }
    for (lines, name) in lacking.into_iter().zip(names) {
        done.push(lines);
        match attempt(&done)? {
            Some(better) => image = better,
            None => {
                log::warn!(
                    "the types of the arguments of `{name}` go unchecked: its name is \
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

fn of_plain(function: &str) -> String {
    format!("TILEKIT_DETAIL_SIGNATURE({SYMBOL}{}, {function})\n", symbol_of(function))
}

fn of_variable(name: &str) -> String {
    format!(
        "TILEKIT_DETAIL_SIGNATURE({SYMBOL}{}, tilekit_detail_pointer_to(::{name}))\n",
        variable_id(name)
    )
}

/// What looks like `__global__` functions that are no templates, each with its namespaces.
fn guess_functions(text: &str) -> Vec<Guess> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let code = Vec::from_iter(lines.map(|line| line.split("//").next().unwrap_or(line))).join(" ");
    let (mut functions, mut scopes) = (Vec::new(), Vec::<&str>::new());
    for statement in code.split_inclusive(['{', '}', ';']) {
        let has_c_name = scopes.iter().chain([&statement]).any(|head| head.contains("\"C\""));
        let is_template =
            |head: &str| head.split(|letter| !is_word(letter)).any(|it| it == "template");
        if let Some((_, rest)) =
            statement.split_once("__global__").filter(|(head, _)| !is_template(head))
        {
            let mut names = rest
                .split('(')
                .filter_map(|before| before.trim_end().rsplit(|letter| !is_word(letter)).next());
            let name = names.find(|name| !name.is_empty() && !name.starts_with("__"));
            let namespaces = scopes.iter().filter_map(|head| {
                Some(head.trim().strip_prefix("namespace ")?.trim_end_matches('{').trim())
            });
            let path: Vec<_> = namespaces.filter(|name| !name.is_empty()).chain(name).collect();
            let function = Guess { name: path.join("::"), has_c_name };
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
            template <int N> __global__ void generic() {}
            namespace a { namespace b { extern "C" { __global__ void
                second (float* x) {} } } }"#;
        let guesses = guess_functions(text);
        let found = Vec::from_iter(guesses.iter().map(|it| (&*it.name, it.has_c_name)));
        assert_eq!(found, [("first", true), ("mangled", false), ("a::b::second", true)]);
    }
}
