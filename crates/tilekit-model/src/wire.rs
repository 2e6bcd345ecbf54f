//! How arguments lie in a kernel's parameter: by C's rules, with all padding zero.
//!
//! The derive makes a [`Wire`] in a constant, and the build makes one from the source text. Their
//! fingerprints must agree, and the C++ declarations are written from it.

use std::ops::Range;

use crate::Fingerprint;

/// The largest parameter that every CUDA and ROCm device takes.
pub const MAX_ARGS_BYTES: usize = 4096;

/// The strictest alignment that a parameter can ask for.
pub const MAX_ARGS_ALIGN: usize = 128;

/// The axes that a view has room for.
pub const VIEW_AXES: usize = 8;

/// The namespace of the C++ twins of tilekit's own types. Those of users are global.
const OWN_NAMESPACE: &str = "tilekit::skeletons";

/// The namespace of the twins of a module's types.
pub const fn namespace_of(module_path: &str) -> &'static str {
    match module_path.as_bytes() {
        [b't', b'i', b'l', b'e', b'k', b'i', b't', b':', ..] | b"tilekit" => OWN_NAMESPACE,
        _ => "",
    }
}

/// A type as a kernel receives it.
#[derive(Debug)]
pub struct Wire {
    /// In bytes. As in C++, it is never zero.
    pub size: usize,
    /// In bytes.
    pub align: usize,
    /// Covers every name, type and offset.
    pub fingerprint: Fingerprint,
    /// What it is made of.
    pub kind: Kind,
}

/// The kinds of field.
#[derive(Debug)]
pub enum Kind {
    /// A number or `bool`.
    Scalar(Scalar),
    /// An address and an extent.
    Memory(Memory, &'static Wire),
    /// So many elements.
    Array(&'static Wire, usize),
    /// The value, then a byte that says whether it is there.
    Optional(&'static Wire),
    /// Unnamed members; none for `()`.
    Tuple(&'static [&'static Wire]),
    /// An integer with named values.
    Enum(Enum),
    /// Named members.
    Struct(Struct),
}

/// A number or `bool`, aligned to its size.
#[derive(Debug, Clone, Copy)]
pub struct Scalar {
    /// Its name in Rust.
    pub rust: &'static str,
    /// Its name in C++.
    pub cpp: &'static str,
    /// In bytes.
    pub size: usize,
}

const fn scalar(rust: &'static str, cpp: &'static str, size: usize) -> Scalar {
    Scalar { rust, cpp, size }
}

const SCALARS: &[Scalar] = &[
    scalar("f32", "float", 4),
    scalar("f64", "double", 8),
    scalar("f16", "::tilekit::f16", 2),
    scalar("bf16", "::tilekit::bf16", 2),
    scalar("e4m3", "::tilekit::e4m3", 1),
    scalar("e5m2", "::tilekit::e5m2", 1),
    scalar("i8", "::int8_t", 1),
    scalar("i16", "::int16_t", 2),
    scalar("i32", "::int32_t", 4),
    scalar("i64", "::int64_t", 8),
    scalar("u8", "::uint8_t", 1),
    scalar("u16", "::uint16_t", 2),
    scalar("u32", "::uint32_t", 4),
    scalar("u64", "::uint64_t", 8),
    scalar("isize", "::int64_t", 8),
    scalar("usize", "::size_t", 8),
    scalar("bool", "bool", 1),
];

impl Scalar {
    /// The scalar of this Rust name.
    pub const fn named(rust: &str) -> Option<Self> {
        let (wanted, mut rest) = (Fingerprint::of(rust).0, SCALARS);
        while let [scalar, others @ ..] = rest {
            if Fingerprint::of(scalar.rust).0 == wanted {
                return Some(*scalar);
            }
            rest = others;
        }
        None
    }

    /// Those that a kernel can be generic over.
    pub fn elements() -> impl Iterator<Item = Self> {
        SCALARS.iter().copied().filter(|scalar| !matches!(scalar.rust, "isize" | "usize"))
    }
}

/// The ways to pass memory. Each has the same name in Rust and C++.
#[derive(Debug, Clone, Copy)]
pub enum Memory {
    /// Address and length, to read.
    Slice,
    /// Address and length, to write.
    SliceMut,
    /// Address, length, rank, and each axis's length and stride, to read.
    View,
    /// Address, length, rank, and each axis's length and stride, to write.
    ViewMut,
    /// What the driver makes of a view, to read.
    TensorMap,
    /// What the driver makes of a view, to write.
    TensorMapMut,
    /// A tensor map, and the address, strides and shape of four axes, to read.
    Tiled,
    /// The same, to write.
    TiledMut,
    /// The same, of the A of a product.
    TiledA,
    /// The same, of a B.
    TiledB,
}

impl Memory {
    /// Every one.
    pub const ALL: [Self; 10] = [
        Self::Slice,
        Self::SliceMut,
        Self::View,
        Self::ViewMut,
        Self::TensorMap,
        Self::TensorMapMut,
        Self::Tiled,
        Self::TiledMut,
        Self::TiledA,
        Self::TiledB,
    ];

    /// The type's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Slice => "Slice",
            Self::SliceMut => "SliceMut",
            Self::View => "View",
            Self::ViewMut => "ViewMut",
            Self::TensorMap => "TensorMap",
            Self::TensorMapMut => "TensorMapMut",
            Self::Tiled => "Tiled",
            Self::TiledMut => "TiledMut",
            Self::TiledA => "TiledA",
            Self::TiledB => "TiledB",
        }
    }

    const fn size_and_align(self) -> (usize, usize) {
        match self {
            Self::Slice | Self::SliceMut => (8 * 2, 8),
            Self::View | Self::ViewMut => (8 * (3 + 2 * VIEW_AXES), 8),
            Self::TensorMap | Self::TensorMapMut => (128, 64),
            Self::Tiled | Self::TiledMut | Self::TiledA | Self::TiledB => (192, 64),
        }
    }
}

/// A fieldless enum.
#[derive(Debug)]
pub struct Enum {
    /// Of its C++ twin; empty for the global one.
    pub namespace: &'static str,
    /// In both languages.
    pub name: &'static str,
    /// The integer that holds it.
    pub repr: Scalar,
    /// Each name and value.
    pub variants: &'static [(&'static str, i128)],
}

/// A struct with all its generic parameters fixed.
#[derive(Debug)]
pub struct Struct {
    /// Of its C++ twin; empty for the global one.
    pub namespace: &'static str,
    /// In both languages.
    pub name: &'static str,
    /// Its generic arguments, without lifetimes.
    pub generics: &'static [Generic],
    /// From `repr(align)`, or 1.
    pub min_align: usize,
    /// In the order written.
    pub fields: &'static [(&'static str, &'static Wire)],
}

/// A generic argument.
#[derive(Debug, Clone, Copy)]
pub enum Generic {
    /// A type.
    Type(&'static Wire),
    /// A constant, and its type.
    Const(Scalar, i128),
}

impl Generic {
    /// A constant of a scalar type.
    pub const fn constant(ty: &Wire, value: i128) -> Self {
        match ty.kind {
            Kind::Scalar(scalar) => Self::Const(scalar, value),
            _ => panic!("a constant must be an integer or a `bool`"),
        }
    }
}

impl Kind {
    /// A member of a tuple or struct.
    const fn member(&self, index: usize) -> Option<&'static Wire> {
        match self {
            Self::Tuple(members) if index < members.len() => Some(members[index]),
            Self::Struct(Struct { fields, .. }) if index < fields.len() => Some(fields[index].1),
            _ => None,
        }
    }

    /// Where the last member ends, and the alignment.
    const fn extent(&self) -> (usize, usize) {
        let (mut end, mut align) = match self {
            Self::Scalar(scalar) | Self::Enum(Enum { repr: scalar, .. }) => {
                (scalar.size, scalar.size)
            }
            Self::Memory(memory, _) => memory.size_and_align(),
            Self::Array(element, len) => (element.size.saturating_mul(*len), element.align),
            Self::Optional(value) => (value.size + 1, value.align),
            Self::Tuple(_) => (0, 1),
            Self::Struct(record) => (0, record.min_align),
        };
        let mut index = 0;
        while let Some(member) = self.member(index) {
            end = end.next_multiple_of(member.align) + member.size;
            align = if member.align > align { member.align } else { align };
            index += 1;
        }
        (end, align)
    }

    const fn fingerprint(&self) -> Fingerprint {
        let mut print = match self {
            Self::Scalar(scalar) => Fingerprint::of(scalar.rust),
            Self::Memory(memory, element) => element.fingerprint.text(memory.name()),
            Self::Array(element, len) => element.fingerprint.text("[]").number(*len as u64),
            Self::Optional(value) => value.fingerprint.text("Option"),
            Self::Tuple(_) => Fingerprint::of("()"),
            Self::Enum(choice) => choice.fingerprint(),
            Self::Struct(record) => record.fingerprint_of_names(),
        };
        let mut index = 0;
        while let Some(member) = self.member(index) {
            print = print.number(member.fingerprint.0);
            index += 1;
        }
        print
    }
}

impl Enum {
    const fn fingerprint(&self) -> Fingerprint {
        let mut print = Fingerprint::of(self.namespace).text(self.name).text(self.repr.rust);
        let mut variants = self.variants;
        while let [(name, value), rest @ ..] = variants {
            print = print.text(name).number(*value as u64);
            variants = rest;
        }
        print
    }
}

impl Struct {
    const fn fingerprint_of_names(&self) -> Fingerprint {
        let mut print =
            Fingerprint::of(self.namespace).text(self.name).number(self.min_align as u64);
        let (mut generics, mut fields) = (self.generics, self.fields);
        while let [generic, rest @ ..] = generics {
            print = match generic {
                Generic::Type(wire) => print.number(wire.fingerprint.0),
                Generic::Const(scalar, value) => print.text(scalar.rust).number(*value as u64),
            };
            generics = rest;
        }
        while let [(name, _), rest @ ..] = fields {
            print = print.text(name);
            fields = rest;
        }
        print
    }
}

impl Wire {
    /// Lays a type out.
    pub const fn new(kind: Kind) -> Self {
        let (end, align) = kind.extent();
        let size = if end == 0 { align } else { end.next_multiple_of(align) };
        Self { size, align, fingerprint: kind.fingerprint(), kind }
    }

    /// The bytes of one member of a tuple or struct.
    pub const fn member_bytes(&self, wanted: usize) -> Range<usize> {
        let (mut index, mut end) = (0, 0usize);
        loop {
            let member = self.kind.member(index).expect("the type has that many members");
            let start = end.next_multiple_of(member.align);
            end = start + member.size;
            if index == wanted {
                return start..end;
            }
            index += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTE: &Wire = &Wire::new(Kind::Scalar(Scalar::named("u8").unwrap()));
    const HALF: &Wire = &Wire::new(Kind::Scalar(Scalar::named("f16").unwrap()));

    const fn record(min_align: usize, fields: &'static [(&str, &Wire)]) -> Wire {
        Wire::new(Kind::Struct(Struct {
            namespace: "",
            name: "S",
            generics: &[],
            min_align,
            fields,
        }))
    }

    #[test]
    fn members_are_padded_as_in_c() {
        const PAIR: &Wire = &record(16, &[("a", HALF), ("b", HALF)]);
        const SLICE: &Wire = &Wire::new(Kind::Memory(Memory::Slice, BYTE));
        let all = Wire::new(Kind::Tuple(&[BYTE, PAIR, HALF, SLICE, BYTE, BYTE]));
        let members: Vec<_> = (0..6).map(|index| all.member_bytes(index)).collect();
        assert_eq!(members, [0..1, 16..32, 32..34, 40..56, 56..57, 57..58]);
        assert_eq!((all.size, all.align), (64, 16));
    }

    #[test]
    fn a_name_a_type_an_order_or_an_alignment_changes_the_fingerprint() {
        let wires = [
            record(1, &[("a", BYTE), ("b", HALF)]),
            record(1, &[("a", BYTE), ("c", HALF)]),
            record(1, &[("a", HALF), ("b", HALF)]),
            record(1, &[("b", HALF), ("a", BYTE)]),
            record(8, &[("a", BYTE), ("b", HALF)]),
        ];
        let prints: std::collections::BTreeSet<_> =
            wires.iter().map(|wire| wire.fingerprint.0).collect();
        assert_eq!(prints.len(), wires.len());
    }
}
