//! Profiles a column chunk whose rows are all live and in one period, as most are.
//!
//! Dictionary indexes are only counted, and each value of the dictionary is added once with its count. Nulls are skipped
//! by their number, without a look at their places.

use parquet::basic::{Encoding, Type as Physical};
use stats_core::{Error, Result};
use stats_lake::parquet::{Chunk, Conversion, DataPage, EncodedValues, Entries, damaged, too_few_rows};

use super::builder::ProfileBuilder;

/// Adds the values of a chunk of so many `rows`. The leaf must be in no list or map.
pub(super) fn read(chunk: &Chunk, conversion: Conversion, mut rows: usize, profile: &mut ProfileBuilder) -> Result<()> {
    let decode = |values: &EncodedValues| Entries::decode(values, chunk.leaf(), conversion);
    let mut dictionary = None;
    // How often each entry of the dictionary has been used.
    let mut counts = Vec::new();
    for page in chunk.pages()? {
        let page = page.map_err(damaged)?;
        if page.is_dictionary_page() {
            let entries = decode(&EncodedValues::of_dictionary(&page))?;
            counts = vec![0; entries.null_code() as usize];
            if dictionary.replace(entries).is_some() {
                return Err(Error::invalid("a column has two dictionaries"));
            }
            continue;
        }
        let DataPage { rows: page_rows, values, .. } = DataPage::new(&page, chunk.leaf(), rows)?;
        match (values.indexes(), values.encoding, chunk.leaf().physical_type()) {
            (Some(indexes), ..) => indexes.count_into(&mut counts)?,
            (_, Encoding::PLAIN | Encoding::RLE, Physical::BOOLEAN) => {
                let trues = values.count_trues()? as u64;
                profile.add_counted(&Entries::booleans(conversion)?, &[values.count as u64 - trues, trues]);
            }
            _ => profile.add_all(decode(&values)?),
        }
        rows -= page_rows;
        // Some writers overstate a chunk's size, so what follows its last row need not be a page.
        if rows == 0 {
            dictionary.iter().for_each(|entries| profile.add_counted(entries, &counts));
            profile.flush();
            return Ok(());
        }
    }
    Err(too_few_rows())
}
