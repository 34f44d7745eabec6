//! Finding the newest of a family of models by their names alone.

/// Numbers this large are dates or snapshots, not versions.
const FIRST_DATE: u32 = 100;

/// The name with the words of `family` and the highest version that begins with the family's own:
/// `claude-opus` may mean `claude-opus-5-6`, and `claude-opus-4` then means `claude-opus-4-8`.
pub fn newest<'a>(family: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let (first_word, wanted) = (words(family).next()?, version(family));
    names
        .filter(|name| name.starts_with(first_word) && words(name).eq(words(family)))
        .map(|name| (version(name), name))
        .filter(|(version, _)| version.starts_with(&wanted))
        // Of one version, the undated name follows the provider's updates.
        .max_by(|(a, a_name), (b, b_name)| a.cmp(b).then(b_name.len().cmp(&a_name.len())))
        .map(|(_, name)| name)
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '.']).filter(|piece| piece.parse::<u32>().is_err())
}

fn version(name: &str) -> Vec<u32> {
    let numbers = name.split(['-', '.']).filter_map(|piece| piece.parse().ok());
    numbers.take_while(|number| *number < FIRST_DATE).collect()
}
