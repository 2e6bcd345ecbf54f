//! Functions with C++ names, whose symbols only their compiler knows.
//!
//! A line of the source asks for one under an id. The CPU's entry then has that id as its symbol. A GPU's
//! compiler tells the symbol, which goes after the image, where no driver looks.

use tilekit_model::Fingerprint;

/// How each id starts.
pub const ID: &str = "tilekit_function_";
const REQUEST: &str = "TILEKIT_DETAIL_NAMED(";
const NOTE: &str = "\n//tilekit-symbol ";

/// The same however the name is spaced.
pub fn id_of(name: &str) -> String {
    format!("{ID}{:016x}", Fingerprint::of(&unspaced(name)).0)
}

pub fn unspaced(name: &str) -> String {
    name.trim().trim_start_matches("::").split_whitespace().collect()
}

pub fn request(name: &str) -> String {
    format!("{REQUEST}{}, {name})\n", id_of(name))
}

/// Each id and name that a text asks for.
pub fn requests(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.strip_prefix(REQUEST)?.strip_suffix(')')?.split_once(", "))
}

pub fn note(id: &str, symbol: &str) -> String {
    format!("{NOTE}{id} {symbol};")
}

/// From the notes after an image.
pub fn symbol_in(image: &[u8], id: &str) -> Option<String> {
    let start = format!("{NOTE}{id} ");
    let at = image.windows(start.len()).rposition(|window| window == start.as_bytes())?;
    let rest = &image[at + start.len()..];
    String::from_utf8(rest[..rest.iter().position(|&byte| byte == b';')?].into()).ok()
}
