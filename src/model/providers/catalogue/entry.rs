//! One model's line in the catalogue.

use super::{parse_wire, wire_name};
use crate::config::Wire;
use crate::model::{ModelInfo, Price};

/// Lowest first. A line names a level by its position.
pub const THINKING_LEVELS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];

const IMAGES: char = 'i';
const PDF: char = 'p';
const AUDIO: char = 'a';
const BUDGET: char = 'b';
const FIXED_SAMPLING: char = 'f';
const DEPRECATED: char = 'd';
const REASONING_CONTENT: char = 'c';

/// As a line: name, label, context, output limit, flags, thinking levels, prices, wire, address.
/// Empty fields at the end are left off.
#[derive(Default)]
pub struct Entry {
    pub info: ModelInfo,
    pub deprecated: bool,
    /// It rejects a temperature and the like.
    pub fixed_sampling: bool,
    /// Set where the model differs from its provider.
    pub wire: Option<Wire>,
    pub url: Option<String>,
}

impl Entry {
    pub(super) fn parse(provider: &str, line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let [name, label, context, output, flags, levels, prices, wire, url] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        let level = |digit: char| THINKING_LEVELS.get(digit.to_digit(10)? as usize);
        let info = ModelInfo {
            provider: provider.into(),
            name: name.into(),
            label: if label.is_empty() { name } else { label }.into(),
            context: context.parse().ok()?,
            max_output: output.parse().ok(),
            takes_images: flags.contains(IMAGES),
            takes_pdf: flags.contains(PDF),
            takes_audio: flags.contains(AUDIO),
            thinking_levels: levels.chars().filter_map(level).map(ToString::to_string).collect(),
            thinks_by_budget: flags.contains(BUDGET),
            needs_reasoning_content: flags.contains(REASONING_CONTENT),
            prices: prices.split(';').filter_map(parse_price).collect(),
        };
        Some(Self {
            info,
            deprecated: flags.contains(DEPRECATED),
            fixed_sampling: flags.contains(FIXED_SAMPLING),
            wire: parse_wire(wire),
            url: (!url.is_empty()).then(|| url.into()),
        })
    }

    pub(super) fn line(&self) -> String {
        let info = &self.info;
        let flags = [
            (IMAGES, info.takes_images),
            (PDF, info.takes_pdf),
            (AUDIO, info.takes_audio),
            (BUDGET, info.thinks_by_budget),
            (FIXED_SAMPLING, self.fixed_sampling),
            (DEPRECATED, self.deprecated),
            (REASONING_CONTENT, info.needs_reasoning_content),
        ];
        let levels = ('0'..).zip(THINKING_LEVELS);
        let levels = levels.filter(|(_, level)| info.thinking_levels.iter().any(|it| it == level));
        let fields = [
            info.name.clone(),
            if info.label == info.name { String::new() } else { info.label.clone() },
            info.context.to_string(),
            info.max_output.map(|limit| limit.to_string()).unwrap_or_default(),
            flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect(),
            levels.map(|(digit, _)| digit).collect(),
            info.prices.iter().map(format_price).collect::<Vec<_>>().join(";"),
            wire_name(self.wire),
            self.url.clone().unwrap_or_default(),
        ];
        format!("{}\n", fields.join("\t").trim_end_matches('\t'))
    }
}

/// `input,output,cache read,cache write,above`. A cache price left out is the input price.
fn parse_price(text: &str) -> Option<Price> {
    let mut fields = text.split(',');
    let [input, output, cache_read, cache_write] =
        std::array::from_fn(|_| fields.next().and_then(|field| field.parse::<f64>().ok()));
    Some(Price {
        input: input?,
        output: output?,
        cache_read: cache_read.or(input)?,
        cache_write: cache_write.or(input)?,
        above: fields.next().and_then(|field| field.parse().ok()).unwrap_or(0),
    })
}

fn format_price(price: &Price) -> String {
    let dollars = |amount: f64| ((amount * 1e6).round() / 1e6).to_string();
    let cache = |amount| if amount == price.input { String::new() } else { dollars(amount) };
    let fields = [
        dollars(price.input),
        dollars(price.output),
        cache(price.cache_read),
        cache(price.cache_write),
        if price.above == 0 { String::new() } else { price.above.to_string() },
    ];
    fields.join(",").trim_end_matches(',').into()
}
