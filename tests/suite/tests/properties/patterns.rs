//! Patterns, judged segment by segment.

use hookwell_shared::domain::pattern::{Pattern, canonical};
use proptest::prelude::*;

/// So few letters that names often share a start.
const NAME: &str = "(a|A|b|ab)([.:](a|A|b|ab)){0,3}";

fn pattern(text: &str) -> Pattern {
    Pattern::try_from(text.to_owned()).unwrap()
}

fn segments(name: &str) -> Vec<String> {
    name.split(['.', ':', '/']).map(str::to_lowercase).collect()
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn a_name_matches_only_its_own_spellings(name in NAME, event in NAME) {
        let is_same = segments(&name) == segments(&event);
        prop_assert_eq!(pattern(&name).matches(&event), is_same);
        prop_assert_eq!(pattern(&name).is_same_as(&pattern(&event)), is_same);
        prop_assert_eq!(canonical(&name) == canonical(&event), is_same);
        prop_assert!(pattern(&name).matches(&name.to_uppercase().replace('.', ":")));
    }

    #[test]
    fn a_family_matches_only_what_is_below_it(family in NAME, star in "[.:]\\*", other in NAME, joint in "[.:x]") {
        let pattern = pattern(&format!("{family}{star}"));
        for event in [other.clone(), family.clone(), format!("{family}{joint}{other}")] {
            let (family, parts) = (segments(&family), segments(&event));
            prop_assert_eq!(pattern.matches(&event), parts.len() > family.len() && parts.starts_with(&family));
        }
    }

    #[test]
    fn a_star_matches_every_name(event in "[A-Za-z0-9_.:-]{1,128}") {
        prop_assert!(pattern("*").matches(&event));
    }

    #[test]
    fn a_star_stands_alone_or_as_the_last_segment(text in "[a.:*]{0,5}") {
        let is_pattern = match text.as_bytes() {
            [] => false,
            b"*" => true,
            [family @ .., b'.' | b':', b'*'] => !family.is_empty() && !family.contains(&b'*'),
            name => !name.contains(&b'*'),
        };
        prop_assert_eq!(Pattern::try_from(text).is_ok(), is_pattern);
    }

    #[test]
    fn other_characters_are_refused(before in NAME, stray in "[^A-Za-z0-9_.:/ -]", after in NAME) {
        let text = before + &stray + &after;
        prop_assert!(Pattern::try_from(text).is_err());
    }

    #[test]
    fn spaces_round_a_pattern_change_nothing(text in NAME, before in "[ \t]{0,2}", after in "[ \r\n]{0,2}") {
        prop_assert_eq!(pattern(&format!("{before}{text}{after}")), pattern(&text));
    }
}
