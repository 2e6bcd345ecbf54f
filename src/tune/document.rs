//! The text of a file of winners, which is edited and never generated again.

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::entry::Entry;
use super::salvage;

const VERSION: i64 = 1;
const BOM: &str = "\u{feff}";

pub struct Document {
    toml: DocumentMut,
    /// Why some of the text is not in `toml` as it was.
    pub damage: Vec<String>,
    has_bom: bool,
    has_crlf: bool,
}

impl Document {
    /// Only another version of the format is an error.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        let (has_bom, has_crlf) = (text.starts_with(BOM), text.contains("\r\n"));
        let (mut toml, mut damage) =
            salvage::parse(&text.trim_start_matches(BOM).replace("\r\n", "\n"));
        damage.extend(str::from_utf8(bytes).err().map(|error| error.to_string()));
        match toml.get("version").and_then(Item::as_integer) {
            Some(VERSION) => {}
            Some(version) => {
                return Err(format!(
                    "it has format version {version}, and this tilekit reads {VERSION}; upgrade \
                     tilekit or use another file"
                ));
            }
            None => {
                if !toml.is_empty() {
                    damage.push(format!("it lacks `version = {VERSION}`"));
                }
                toml.insert("version", toml_edit::value(VERSION));
            }
        }
        let is_list = |winners: &Item| winners.is_array_of_tables() || winners.is_array();
        if toml.get("winner").is_some_and(|winners| !is_list(winners)) {
            damage.push("`winner` is passed over: it must be a list of `[[winner]]`".into());
            toml.remove("winner");
        }
        Ok(Self { toml, damage, has_bom, has_crlf })
    }

    /// Each entry in the order of the file, or what is wrong with it.
    pub fn into_entries(mut self) -> Vec<Result<Entry, String>> {
        self.tables()
            .into_iter()
            .map(|table| Entry::read(table.ok_or("it is not a table")?))
            .collect()
    }

    fn tables(&mut self) -> Vec<Option<&mut dyn TableLike>> {
        match self.toml.get_mut("winner") {
            Some(Item::ArrayOfTables(tables)) => {
                tables.iter_mut().map(|it| Some(it as _)).collect()
            }
            Some(Item::Value(Value::Array(values))) => {
                values.iter_mut().map(|value| Some(value.as_inline_table_mut()? as _)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The text with this entry in the place of the one for its key, or else at the end.
    pub fn with(mut self, entry: &Entry) -> String {
        let mut is_new = true;
        for table in self.tables().into_iter().flatten().filter(|table| entry.replaces(*table)) {
            entry.write(table);
            is_new = false;
        }
        let mut appendix = String::new();
        match self.toml.get_mut("winner").and_then(Item::as_array_mut) {
            _ if !is_new => {}
            Some(values) => {
                let mut table = InlineTable::new();
                entry.write(&mut table);
                values.push(table);
            }
            // As text, so that it comes after the last comment too.
            None => {
                let mut table = Table::new();
                entry.write(&mut table);
                appendix = format!("\n[[winner]]\n{table}");
            }
        }
        let bom = if self.has_bom { BOM } else { "" };
        let text = format!("{bom}{}{appendix}", self.toml);
        if self.has_crlf { text.replace('\n', "\r\n") } else { text }
    }
}
