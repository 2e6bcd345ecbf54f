//! What a type is made of, alike for both languages, and which passes for which.

use tilekit_model::Fingerprint;
use tilekit_model::cpp::type_name;
use tilekit_model::wire::{Kind, Memory, Scalar, Wire};

/// As in `tilekit/core/signature.hpp`.
const MAX_MEMBERS: usize = 64;

/// A damaged image must not overflow the stack.
const MAX_DEPTH: usize = 32;

/// The letters and signs are those of `tilekit/core/signature.hpp`.
#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    /// Its letter and its bytes.
    Scalar(u8, usize),
    /// A pointer, a view or a tensor map: its sign and its element.
    Address(u8, Box<Form>),
    /// The identity of its twin, if it has one, and its members.
    Record(Option<u64>, Vec<Form>),
    /// Nothing can be told of it, or of what follows it in a struct.
    Unknown,
}

/// Tells one twin from another, as far as C++ does.
pub fn twin_of(wire: &Wire) -> Option<u64> {
    let name = |wire| type_name(wire).replace("::size_t", "::uint64_t");
    let members: Vec<_> = match &wire.kind {
        Kind::Struct(record) => {
            record.fields.iter().map(|(field, wire)| format!("{} {field}", name(wire))).collect()
        }
        Kind::Enum(choice) => vec![format!("{:?}", choice.variants)],
        _ => return None,
    };
    Some(Fingerprint::of(&name(wire)).text(&members.join(";")).0)
}

impl Form {
    pub fn parse(text: &str) -> Self {
        Self::take(&mut text.as_bytes(), 0).unwrap_or(Self::Unknown)
    }

    fn take(text: &mut &[u8], depth: usize) -> Option<Self> {
        let first = *text.split_off_first().filter(|_| depth < MAX_DEPTH)?;
        if b"&*<>[]".contains(&first) {
            return Some(Self::Address(first, Self::take(text, depth + 1)?.into()));
        }
        if first != b'(' {
            let size = char::from(*text.split_off_first()?).to_digit(10)? as usize;
            return Some(if first == b'?' { Self::Unknown } else { Self::Scalar(first, size) });
        }
        let name = text.split_off(..text.iter().position(|&letter| letter == b':')?)?;
        let twin = u64::from_str_radix(str::from_utf8(name).ok()?, 16).ok();
        let mut members = Vec::new();
        text.split_off_first();
        while *text.first()? != b')' {
            members.push(Self::take(text, depth + 1)?);
        }
        text.split_off_first();
        Some(Self::Record(twin, members))
    }

    /// Of a slice, a function gets the address alone.
    pub fn of_argument(wire: &Wire, with_padding: bool) -> Self {
        let inner = if let Kind::Optional(inner) = wire.kind { inner } else { wire };
        match inner.kind {
            Kind::Memory(memory @ (Memory::Slice | Memory::SliceMut), element) => {
                Self::address(memory, element, with_padding)
            }
            _ => Self::of(wire, with_padding),
        }
    }

    /// `Pod` makes Rust spell out its padding, as fields that start with `_`. C++ may or may not.
    fn of(wire: &Wire, with_padding: bool) -> Self {
        let of = |wire: &Wire| Self::of(wire, with_padding);
        let members = match &wire.kind {
            Kind::Scalar(scalar) => return Self::scalar(scalar),
            Kind::Memory(memory @ (Memory::Slice | Memory::SliceMut), element) => {
                vec![Self::address(*memory, element, with_padding), Self::Scalar(b'u', 8)]
            }
            Kind::Memory(memory, element) => return Self::address(*memory, element, with_padding),
            Kind::Array(element, len) => {
                let mut listed = vec![of(element); MAX_MEMBERS.min(*len)];
                listed.extend((*len > MAX_MEMBERS).then_some(Self::Unknown));
                listed
            }
            Kind::Optional(value) => vec![of(value), Self::Scalar(b'b', 1)],
            Kind::Tuple(members) => members.iter().map(|member| of(member)).collect(),
            Kind::Enum(choice) => vec![Self::scalar(&choice.repr)],
            Kind::Struct(record) => (record.fields.iter())
                .filter(|(name, _)| with_padding || !name.starts_with('_'))
                .map(|(_, field)| of(field))
                .collect(),
        };
        Self::Record(twin_of(wire), members)
    }

    fn scalar(scalar: &Scalar) -> Self {
        let letter = match scalar.rust {
            "f16" => b'h',
            "bf16" => b'B',
            "e4m3" => b'q',
            "e5m2" => b'Q',
            other => other.as_bytes()[0],
        };
        Self::Scalar(letter, scalar.size)
    }

    fn address(memory: Memory, element: &Wire, with_padding: bool) -> Self {
        let sign = match memory {
            Memory::Slice => b'&',
            Memory::SliceMut => b'*',
            Memory::View => b'<',
            Memory::ViewMut => b'>',
            Memory::TensorMap => b'[',
            Memory::TensorMapMut => b']',
            Memory::Tiled | Memory::TiledA | Memory::TiledB => b'{',
            Memory::TiledMut => b'}',
        };
        Self::Address(sign, Self::of(element, with_padding).into())
    }

    pub fn has_addresses(&self) -> bool {
        match self {
            Self::Address(..) | Self::Scalar(b'p', _) => true,
            Self::Record(_, members) => members.iter().any(Self::has_addresses),
            _ => false,
        }
    }

    /// Whether a parameter of the form `taken` reads an argument of this form as it was meant.
    pub fn passes_for(&self, taken: &Self) -> bool {
        self.matches(taken, false)
    }

    /// Walks the members of both in step. A twin matches only itself.
    fn matches(&self, taken: &Self, in_memory: bool) -> bool {
        let (mut given, mut taken) = (vec![self], vec![taken]);
        loop {
            match (given.last().copied(), taken.last().copied()) {
                (None, None) | (Some(Self::Unknown), _) | (_, Some(Self::Unknown)) => return true,
                (_, Some(Self::Record(None, members))) => open(&mut taken, members),
                (Some(Self::Record(left, _)), Some(Self::Record(right, _))) if left == right => {
                    _ = (given.pop(), taken.pop());
                }
                (Some(Self::Record(_, members)), _) => open(&mut given, members),
                // Such as `CUtensorMap`, which is only words.
                (Some(Self::Address(b'[' | b']', _)), Some(Self::Scalar(b'u', 8))) => return true,
                (Some(left), Some(right)) if left.leaf_matches(right, in_memory) => {
                    _ = (given.pop(), taken.pop());
                }
                _ => return false,
            }
        }
    }

    fn leaf_matches(&self, taken: &Self, in_memory: bool) -> bool {
        use Form::{Address, Scalar};
        match (self, taken) {
            (Scalar(b'i' | b'u', left), Scalar(b'e' | b'x', right)) => left == right,
            (Scalar(b'b', _), Scalar(b'i' | b'u' | b'x', 1)) => true,
            // Memory holds no pointer, and a `Pod` struct no `bool`.
            (Scalar(b'u', 1), Scalar(b'b', _)) => in_memory,
            (Scalar(b'u', 8), Address(b'&' | b'*', _) | Scalar(b'p', _)) => in_memory,
            (Address(b'&' | b'*', _), Scalar(b'p', _)) => true,
            (Address(left, element), Address(right, pointee)) => match [*left, *right] {
                [b'&' | b'*', b'&'] | [b'*', b'*'] => element.can_be_read_as(pointee),
                [b'>', b'<'] | [b']', b'['] => element.matches(pointee, true),
                _ => left == right && element.matches(pointee, true),
            },
            _ => self == taken,
        }
    }

    /// Whether memory of these elements is what a pointer to `pointee` expects.
    fn can_be_read_as(&self, pointee: &Self) -> bool {
        let is_bytes = matches!(pointee, Self::Scalar(b'v' | b'x', _) | Self::Scalar(b'u', 1));
        let lanes = self.lane(true).zip(pointee.lane(false));
        is_bytes || lanes.is_some_and(|(left, right)| left == right) || self.matches(pointee, true)
    }

    /// The one type of number that it is made of, if it is.
    fn lane(&self, through_twins: bool) -> Option<&Self> {
        match self {
            Self::Scalar(..) => Some(self),
            Self::Record(twin, members) if twin.is_none() || through_twins => {
                let mut lanes = members.iter().map(|member| member.lane(through_twins));
                let first = lanes.next()??;
                lanes.all(|lane| lane == Some(first)).then_some(first)
            }
            _ => None,
        }
    }
}

/// Replaces the record on top of a stack by its members.
fn open<'a>(stack: &mut Vec<&'a Form>, members: &'a [Form]) {
    stack.pop();
    stack.extend(members.iter().rev());
}
