//! Finding the name that a misspelt one was meant to be.

/// The most similar of `names`.
pub(super) fn nearest<S: AsRef<str>>(wrong: &str, names: impl Iterator<Item = S>) -> Option<S> {
    let wrong = plain(wrong);
    names.min_by_key(|name| {
        let name = plain(name.as_ref());
        let edits = strsim::osa_distance(&wrong, &name);
        // `timeout` is fewer edits from `listen` than from `call_timeout`.
        let is_part = name.contains(&wrong) || wrong.contains(&name);
        if is_part { edits.min(2) } else { edits }
    })
}

/// Whether a slip of the fingers explains the difference.
pub(super) fn is_typo(wrong: &str, name: &str) -> bool {
    strsim::osa_distance(&plain(wrong), &plain(name)) <= 1 + name.len() / 8
}

fn plain(name: &str) -> String {
    let letters = name.chars().filter(|c| !matches!(c, '_' | '-' | ' '));
    letters.take(64).collect::<String>().to_lowercase()
}
