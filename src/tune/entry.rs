//! One winner, and its table in the file.

use toml_edit::{Array, Item, RawString, TableLike, Value};

use super::Choice;
use super::class::Key;
use crate::geometry::Dim3;
use crate::kernel::Variant;

/// One winner.
#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Key,
    /// A digest of the images that the winner ran, in hexadecimal.
    pub code: String,
    variant: Option<String>,
    block: Option<[u32; 3]>,
}

impl Entry {
    pub fn new(key: Key, code: u64, choice: Choice) -> Self {
        let (variant, block) = match choice {
            Choice::Default => (None, None),
            Choice::Variant(variant) => (Some(variant.to_string()), None),
            Choice::Block(block) => (None, Some(block.axes())),
        };
        Self { key, code: format!("{code:016x}"), variant, block }
    }

    /// `None` if the op no longer has the variant.
    pub fn choice(&self, variants: &[Variant]) -> Option<Choice> {
        match (&self.variant, self.block) {
            (Some(name), _) => {
                variants.iter().find(|it| it.to_string() == *name).copied().map(Choice::Variant)
            }
            (None, Some([x, y, z])) => Some(Choice::Block(Dim3::xyz(x, y, z))),
            (None, None) => Some(Choice::Default),
        }
    }

    /// The error says what is wrong with the table. Unknown keys are not.
    pub fn read(table: &dyn TableLike) -> Result<Self, String> {
        let variant = table.contains_key("variant").then(|| text(table, "variant"));
        let block = table.get("block").map(|block| {
            axes(block).ok_or("`block` must be three whole numbers, such as [128, 1, 1]")
        });
        Ok(Self {
            key: key(table)?,
            code: text(table, "code")?,
            variant: variant.transpose()?,
            block: block.transpose()?,
        })
    }

    /// Whether the table is for the same device, op and class, whatever the rest of it is like.
    pub fn replaces(&self, table: &dyn TableLike) -> bool {
        key(table).is_ok_and(|key| key == self.key)
    }

    /// Fills a new table, or updates one and keeps its comments and unknown keys.
    pub fn write(&self, table: &mut dyn TableLike) {
        let Key { device, op, class } = &self.key;
        for (name, text) in [("device", device), ("op", op), ("class", class), ("code", &self.code)]
        {
            if table.get(name).and_then(Item::as_str) != Some(text) {
                set(table, name, text.into());
            }
        }
        let block = self.block.map(|axes| Array::from_iter(axes.map(i64::from)).into());
        for (name, value) in [("variant", self.variant.as_ref().map(Value::from)), ("block", block)]
        {
            match value {
                Some(value) => set(table, name, value),
                None => remove(table, name),
            }
        }
    }
}

fn key(table: &dyn TableLike) -> Result<Key, String> {
    Ok(Key { device: text(table, "device")?, op: text(table, "op")?, class: text(table, "class")? })
}

fn text(table: &dyn TableLike, name: &str) -> Result<String, String> {
    let item = table.get(name).ok_or_else(|| format!("`{name}` is missing"))?;
    item.as_str().map(String::from).ok_or_else(|| format!("`{name}` must be a string"))
}

fn axes(block: &Item) -> Option<[u32; 3]> {
    let axes = block.as_array()?.iter().map(|axis| axis.as_integer()?.try_into().ok());
    axes.collect::<Option<Vec<u32>>>()?.try_into().ok()
}

fn set(table: &mut dyn TableLike, name: &str, mut value: Value) {
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(name, Item::Value(value)),
    }
}

/// The comments above and beside the key move above `code`.
fn remove(table: &mut dyn TableLike, name: &str) {
    let Some((key, item)) = table.get_key_value(name) else { return };
    let around = [key.leaf_decor().prefix(), item.as_value().and_then(|it| it.decor().suffix())];
    let lines = around.into_iter().flatten().filter_map(RawString::as_str).flat_map(str::lines);
    let comments = lines.map(str::trim).filter(|line| !line.is_empty());
    let comments: String = comments.flat_map(|line| [line, "\n"]).collect();
    table.remove(name);
    if let Some(mut code) = table.key_mut("code").filter(|_| !comments.is_empty()) {
        let own = code.leaf_decor().prefix().and_then(RawString::as_str).unwrap_or_default();
        let both = comments + own;
        code.leaf_decor_mut().set_prefix(both);
    }
}
