//! Array lengths, discriminants, const arguments and `constants`: literals, named constants and arithmetic.

use syn::ext::IdentExt;
use syn::{BinOp, Expr, GenericArgument, Ident, Item, Lit, Stmt, Type, UnOp};
use tilekit_model::cpp::Constant;
use tilekit_model::wire::{Kind, Wire};

use super::names::{Found, Meaning};
use super::types::{Resolver, Result, Ty, spelled};

impl<'a> Resolver<'_, 'a> {
    /// One of the `constants` of the kernel or functor `marker`.
    pub fn shared_constant(&self, marker: Found<'a>, name: &Ident) -> Result<Constant> {
        let Meaning::Item(found @ Found { item: Item::Const(item), .. }) =
            self.crates.resolve(marker.module, &name.clone().into())
        else {
            return Err(format!("`{name}` in `constants` is no `const` item of this package"));
        };
        let inner = self.enter(found)?;
        let scalar = match inner.ty(&item.ty) {
            Ok(Ty::Wire(&Wire { kind: Kind::Scalar(scalar), .. }))
                if scalar.rust == "bool" || scalar.rust.starts_with(['i', 'u']) =>
            {
                scalar
            }
            _ => {
                let written = spelled(&item.ty);
                return Err(format!(
                    "`{name}` in `constants` is a `{written}`; it must be a `bool`, or an integer \
                     of up to 64 bits"
                ));
            }
        };
        let (namespace, name) = (self.namespace(marker), name.unraw().to_string().leak());
        Ok(Constant { namespace, name, scalar, value: inner.constant(&item.expr)? })
    }

    pub(super) fn constant(&self, written: &Expr) -> Result<i128> {
        let value = match written {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(number) => number.base10_parse().ok(),
                Lit::Bool(flag) => Some(flag.value.into()),
                Lit::Byte(byte) => Some(byte.value().into()),
                _ => None,
            },
            Expr::Paren(inner) => Some(self.constant(&inner.expr)?),
            // Where a cast changes the value, the compiler's check of the layout says so.
            Expr::Cast(cast) => Some(self.constant(&cast.expr)?),
            Expr::Block(block) => match block.block.stmts.as_slice() {
                [Stmt::Expr(inner, None)] => Some(self.constant(inner)?),
                _ => None,
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                self.constant(&unary.expr)?.checked_neg()
            }
            Expr::Binary(binary) => {
                apply(binary.op, self.constant(&binary.left)?, self.constant(&binary.right)?)
            }
            Expr::Path(path) => Some(self.named_constant(&path.path)?),
            _ => None,
        };
        value.ok_or_else(|| too_hard(written))
    }

    pub(super) fn const_argument(&self, written: &GenericArgument) -> Result<i128> {
        match written {
            GenericArgument::Const(expression) => self.constant(expression),
            // The parser cannot tell a constant's name from a type's.
            GenericArgument::Type(Type::Path(path)) => self.named_constant(&path.path),
            _ => Err(too_hard(written)),
        }
    }

    fn named_constant(&self, path: &syn::Path) -> Result<i128> {
        let parameter = path.get_ident().and_then(|name| self.parameters.get(&name.to_string()));
        if let Some(Ty::Const(value)) = parameter {
            return Ok(*value);
        }
        if let Meaning::Item(found) = self.crates.resolve(self.module, path)
            && let Item::Const(item) = found.item
        {
            return self.enter(found)?.constant(&item.expr);
        }
        Err(too_hard(path))
    }
}

fn apply(operator: BinOp, left: i128, right: i128) -> Option<i128> {
    match operator {
        BinOp::Add(_) => left.checked_add(right),
        BinOp::Sub(_) => left.checked_sub(right),
        BinOp::Mul(_) => left.checked_mul(right),
        BinOp::Div(_) => left.checked_div(right),
        BinOp::Rem(_) => left.checked_rem(right),
        BinOp::Shl(_) => left.checked_shl(right.try_into().ok()?),
        BinOp::Shr(_) => left.checked_shr(right.try_into().ok()?),
        BinOp::BitAnd(_) => Some(left & right),
        BinOp::BitOr(_) => Some(left | right),
        BinOp::BitXor(_) => Some(left ^ right),
        _ => None,
    }
}

fn too_hard(written: &impl quote::ToTokens) -> String {
    format!(
        "the build cannot work out `{}`; write a literal, or arithmetic on literals and on \
         `const` items of this package",
        spelled(written)
    )
}
