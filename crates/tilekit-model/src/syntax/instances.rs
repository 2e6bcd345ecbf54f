//! The lists of `T = [f32, bf16]` and `(T, N) = [(f32, 4), (bf16, 8)]`.

use std::fmt;

use quote::ToTokens;
use syn::{Error, Expr, GenericParam, Ident, Lit, Result, Type, UnOp};

use crate::wire::Scalar;

/// Each instance is compiled for every architecture, so more than this is a mistake.
const MAX_INSTANCES: usize = 1024;

/// What a generic parameter is in one instance.
#[derive(Debug, Clone, Copy)]
pub enum Value {
    /// An element type.
    Element(Scalar),
    /// A constant, and its type.
    Const(Scalar, i128),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Element(scalar) => f.write_str(scalar.rust),
            Self::Const(scalar, value) if scalar.rust == "bool" => (value != 0).fmt(f),
            Self::Const(_, value) => value.fmt(f),
        }
    }
}

/// A value with the tokens that gave it.
#[derive(Clone)]
pub struct Argument {
    /// What it means.
    pub value: Value,
    /// As the user wrote it.
    pub written: Expr,
}

/// One setting: some parameters and the combinations that they take.
pub(super) struct List {
    pub names: Vec<Ident>,
    pub rows: Vec<Expr>,
}

/// The name of a generic parameter.
pub fn parameter_name(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Type(parameter) => &parameter.ident,
        GenericParam::Const(parameter) => &parameter.ident,
        GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
    }
}

/// The product of the lists, each instance in the order of `parameters`.
pub(super) fn expand(parameters: &[GenericParam], lists: &[List]) -> Result<Vec<Vec<Argument>>> {
    let mut instances = vec![Vec::new()];
    let mut listed = Vec::new();
    for list in lists {
        let mut places = Vec::new();
        for name in &list.names {
            let place = place_of(name, parameters)?;
            if listed.contains(&place) {
                return Err(Error::new(name.span(), format!("`{name}` is listed twice")));
            }
            listed.push(place);
            places.push(place);
        }
        let rows = read_rows(list, &places, parameters)?;
        if instances.len() * rows.len() > MAX_INSTANCES {
            let problem = format!("these lists make more than {MAX_INSTANCES} instances");
            return Err(Error::new(list.names[0].span(), problem));
        }
        let extend = |known| rows.iter().map(move |row| [Vec::as_slice(known), row].concat());
        instances = instances.iter().flat_map(extend).collect();
    }
    if let Some(place) = (0..parameters.len()).find(|place| !listed.contains(place)) {
        let name = parameter_name(&parameters[place]);
        let example = match parameters[place] {
            GenericParam::Const(_) => "[1, 4]",
            _ => "[f32, bf16]",
        };
        let problem = format!("list what to build `{name}` for, such as `{name} = {example}`");
        return Err(Error::new(name.span(), problem));
    }
    let in_order = |mut instance: Vec<(usize, Argument)>| {
        instance.sort_by_key(|(place, _)| *place);
        instance.into_iter().map(|(_, argument)| argument).collect()
    };
    Ok(instances.into_iter().map(in_order).collect())
}

fn place_of(name: &Ident, parameters: &[GenericParam]) -> Result<usize> {
    parameters.iter().position(|parameter| parameter_name(parameter) == name).ok_or_else(|| {
        Error::new(name.span(), format!("`{name}` is neither a setting nor a parameter to list"))
    })
}

fn read_rows(
    list: &List,
    places: &[usize],
    parameters: &[GenericParam],
) -> Result<Vec<Vec<(usize, Argument)>>> {
    if list.rows.is_empty() {
        return Err(Error::new(list.names[0].span(), "the list is empty; name at least one value"));
    }
    let mut seen = std::collections::BTreeSet::new();
    let read_row = |row: &Expr| {
        let cells = match row {
            Expr::Tuple(tuple) => tuple.elems.iter().collect(),
            _ => vec![row],
        };
        if cells.len() != places.len() {
            return Err(Error::new_spanned(row, format!("expected {} values", places.len())));
        }
        let mut arguments = Vec::new();
        for (&place, cell) in places.iter().zip(cells) {
            let value = read_value(&parameters[place], cell)?;
            arguments.push((place, Argument { value, written: cell.clone() }));
        }
        let spelled: Vec<_> = arguments.iter().map(|(_, cell)| cell.value.to_string()).collect();
        if !seen.insert(spelled) {
            return Err(Error::new_spanned(row, "this is in the list twice"));
        }
        Ok(arguments)
    };
    list.rows.iter().map(read_row).collect()
}

fn read_value(parameter: &GenericParam, written: &Expr) -> Result<Value> {
    let GenericParam::Const(parameter) = parameter else {
        return element(written).map(Value::Element);
    };
    let scalar = match &parameter.ty {
        Type::Path(_) => Scalar::named(&parameter.ty.to_token_stream().to_string()),
        _ => None,
    };
    let problem = "a kernel's constant must be an integer of up to 64 bits, or a `bool`";
    let scalar = scalar.ok_or_else(|| Error::new_spanned(&parameter.ty, problem))?;
    Ok(Value::Const(scalar, literal(written)?))
}

fn element(written: &Expr) -> Result<Scalar> {
    let name = match written {
        Expr::Group(group) => return element(&group.expr),
        Expr::Path(path) => path.path.segments.last().map(|segment| &segment.ident),
        _ => None,
    };
    Scalar::elements().find(|scalar| name.is_some_and(|name| name == scalar.rust)).ok_or_else(
        || {
            let names: Vec<_> = Scalar::elements().map(|scalar| scalar.rust).collect();
            let problem = format!("write an element type by its own name: {}", names.join(", "));
            Error::new_spanned(written, problem)
        },
    )
}

pub(super) fn literal(written: &Expr) -> Result<i128> {
    match written {
        Expr::Group(group) => literal(&group.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Ok(-literal(&unary.expr)?),
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse(),
        Expr::Lit(syn::ExprLit { lit: Lit::Bool(flag), .. }) => Ok(flag.value.into()),
        _ => Err(Error::new_spanned(written, "write a literal here, such as `256`")),
    }
}
