//! From the words of an error of the host to the rules that it may stand for.

use std::cmp::Reverse;

use super::Rule;

/// Errors get pasted with other line breaks than they had.
fn normalized(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Rule {
    /// The rules that fit an error, the likeliest first. The longest phrase decides, since it says the most.
    pub fn behind(error: &str) -> Vec<Self> {
        let error = normalized(error);
        let longest = |phrases: &[&str]| {
            phrases.iter().filter(|phrase| error.contains(&phrase.to_lowercase())).map(|phrase| phrase.len()).max()
        };
        let fit = |rule: &Self| (longest(rule.info().phrases), longest(rule.info().rarer_phrases));
        let mut rules: Vec<Self> = Self::ALL.iter().copied().filter(|rule| fit(rule) != (None, None)).collect();
        rules.sort_by_cached_key(|rule| Reverse(fit(rule)));
        if is_seq_reused(&error) == Some(true) {
            rules.sort_by_key(|&rule| rule != Self::TwoWriters);
        }
        rules
    }
}

/// The host calls it a gap too when a seq is lower than the one that is due.
fn is_seq_reused(error: &str) -> Option<bool> {
    let (due, found) = error.split_once("seq gap (expected ")?.1.split_once(')')?.0.split_once(", got ")?;
    Some(found.parse::<u64>().ok()? < due.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_that_goes_back_means_two_writers() {
        assert_eq!(Rule::behind("line 9 has seq gap (expected 41, got 37)")[0], Rule::TwoWriters);
        assert_eq!(Rule::behind("line 9 has seq gap (expected 24, got 41)")[0], Rule::SeqGap);
    }

    #[test]
    fn each_phrase_leads_first_to_its_own_rule() {
        for &rule in Rule::ALL {
            for phrase in rule.info().phrases {
                assert_eq!(Rule::behind(&format!("Error: {phrase} 7")).first(), Some(&rule), "{phrase}");
            }
        }
    }
}
