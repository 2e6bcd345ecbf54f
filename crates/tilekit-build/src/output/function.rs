//! The translation unit of a kernel that is a plain `__global__` function, in a file that knows nothing
//! of tilekit.

use std::collections::BTreeSet;

use tilekit_model::cpp::{self, Declarations};
use tilekit_model::wire::Kind;

use crate::plan::{Entry, Program};

/// The function becomes one that the entry calls, so the attribute's launch bounds count.
const DEMOTED: [(&str, &str); 3] =
    [("__global__", "__device__"), ("__launch_bounds__(...)", ""), ("__grid_constant__", "")];

/// `include` is the line that includes the file. `all` has the constants.
pub fn text(program: &Program<'_>, mut all: Declarations, include: &str) -> Result<String, String> {
    let constants = BTreeSet::from_iter(all.names());
    program.entries.iter().try_for_each(|entry| all.add(entry.args))?;
    // The file defines its own structs, whose names the twins must leave free.
    let twins =
        Vec::from_iter(all.names().filter(|it| !constants.contains(it)).map(|(_, name)| name));
    let with_twins = |text: String| {
        let renamed = |name: &&str| (name.to_string(), format!("tilekit_twin_{name}"));
        with_macros(&Vec::from_iter(twins.iter().map(renamed)), &text)
    };
    let (mut before, mut functors, mut entries) =
        (all.text().to_owned(), String::new(), String::new());
    for Entry { symbol, functor, args, bounds, name, .. } in &program.entries {
        let Kind::Struct(record) = &args.kind else {
            return Err(format!(
                "the `Args` of `{name}` must be a struct, with a field for each parameter"
            ));
        };
        let fields = Vec::from_iter(record.fields.iter().map(|(field, _)| format!("args.{field}")));
        // Here, as the file's macros may take the fields' names.
        before += &format!(
            "struct {symbol}_fields {{\n  template <class Use> static __device__ __forceinline__ void of(const {}& args, Use use) {{ use({}); }}\n}};\n",
            cpp::type_name(args),
            fields.join(", ")
        );
        functors += &format!(
            "typedef ::tilekit::detail::global::Functor<{symbol}_fields, {functor}> {symbol}_caller;\n"
        );
        entries +=
            &cpp::entry(symbol, bounds.unwrap_or_default(), &format!("{symbol}_caller"), args);
    }
    let demoted = DEMOTED.map(|(name, value)| (name.into(), value.into()));
    Ok(format!(
        "#include <tilekit/tilekit.hpp>\n#include <tilekit/core/global_function.hpp>\n{}{}{functors}{}",
        with_twins(before),
        with_macros(&demoted, include),
        with_twins(entries)
    ))
}

fn with_macros(macros: &[(String, String)], text: &str) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    for (head, value) in macros {
        let name = head.split('(').next().unwrap_or(head);
        before +=
            &format!("#pragma push_macro(\"{name}\")\n#undef {name}\n#define {head} {value}\n");
        after += &format!("#pragma pop_macro(\"{name}\")\n");
    }
    format!("{before}{text}\n{after}")
}
