//! Rust's unit tests, which share their file with the code that they test.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Modules that are nested deeper are taken for code.
const MAX_DEPTH: usize = 8;

/// The items of one module.
#[derive(Default)]
struct Items {
    /// Those that exist only for tests, each with the comments and the space before it.
    tests: Vec<Range<usize>>,
    /// The other modules that are written out in it.
    modules: Vec<(String, Items)>,
    /// Where its last item ends.
    end: usize,
}

/// The file `code` with the tests of the file `tests`, if both can be read as Rust.
pub(super) fn combine(code: &str, tests: &str) -> Option<String> {
    let parsed = [code, tests].map(|text| Some(items(text.parse().ok()?, 0, 0)));
    // Otherwise each text would stay in memory for as long as the thread runs.
    proc_macro2::extra::invalidate_current_thread_spans();
    let [own, other] = parsed;
    let mut edits = Vec::new();
    replace((&own?, code), (&other?, tests), &mut edits)?;
    edits.sort_by_key(|(range, _)| std::cmp::Reverse((range.start, range.end)));
    let mut combined = code.to_owned();
    for (range, text) in edits {
        combined.get(range.clone())?;
        combined.replace_range(range, &text);
    }
    Some(combined)
}

type Source<'a> = (&'a Items, &'a str);

fn replace(
    (own, code): Source<'_>,
    (other, tests): Source<'_>,
    edits: &mut Vec<(Range<usize>, String)>,
) -> Option<()> {
    let texts = |items: &Items, source: &str| -> Option<Vec<String>> {
        items.tests.iter().map(|range| source.get(range.clone()).map(str::to_owned)).collect()
    };
    let wanted = texts(other, tests)?;
    if texts(own, code)? != wanted {
        // Each takes the place of one, and the rest follow the last.
        let mut wanted = wanted.into_iter();
        edits.extend(
            own.tests.iter().map(|range| (range.clone(), wanted.next().unwrap_or_default())),
        );
        edits.push((own.end..own.end, wanted.collect()));
    }
    for (name, inner) in &own.modules {
        let same = other.modules.iter().find(|(its, _)| its == name);
        replace((inner, code), (same.map_or(&Items::default(), |it| &it.1), tests), edits)?;
    }
    Some(())
}

fn items(tokens: TokenStream, start: usize, depth: usize) -> Items {
    let mut found = Items { end: start, ..Items::default() };
    let mut item: Vec<TokenTree> = Vec::new();
    let mut tokens = tokens.into_iter().peekable();
    let is_semicolon =
        |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ';');
    while let Some(token) = tokens.next() {
        let is_inner_attribute = matches!(&item[..], [_, TokenTree::Punct(mark)] if mark.as_char() == '!')
            && matches!(&item[0], TokenTree::Punct(_));
        let is_block = matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let is_last = is_inner_attribute
            || is_semicolon(&token)
            || (is_block && !tokens.peek().is_some_and(is_semicolon));
        let end = token.span().byte_range().end;
        item.push(token);
        if !is_last {
            continue;
        }
        let is_test = !is_inner_attribute
            && item.iter().any(|it| matches!(it, TokenTree::Group(group) if marks_a_test(group)));
        match &item[..] {
            _ if is_test => found.tests.push(found.end..end),
            [.., TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body)]
                if keyword == "mod" && depth < MAX_DEPTH =>
            {
                let inner = items(body.stream(), body.span_open().byte_range().end, depth + 1);
                found.modules.push((name.to_string(), inner));
            }
            _ => {}
        }
        found.end = end;
        item.clear();
    }
    found
}

/// `[test]`, `[tokio::test]`, `[cfg(test)]` or `[cfg(all(test, unix))]`.
fn marks_a_test(attribute: &Group) -> bool {
    let tokens: Vec<_> = attribute.stream().into_iter().collect();
    let is = |token: &TokenTree, word: &str| matches!(token, TokenTree::Ident(it) if it == word);
    let is_for_tests =
        |condition: &Group| match &condition.stream().into_iter().collect::<Vec<_>>()[..] {
            [all, TokenTree::Group(parts)] if is(all, "all") => {
                parts.stream().into_iter().any(|it| is(&it, "test"))
            }
            [word] => is(word, "test"),
            _ => false,
        };
    attribute.delimiter() == Delimiter::Bracket
        && match &tokens[..] {
            [cfg, TokenTree::Group(condition)] if is(cfg, "cfg") => is_for_tests(condition),
            [.., name, TokenTree::Group(_)] | [.., name] => is(name, "test") || is(name, "rstest"),
            [] => false,
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn code_gets_the_other_file_s_tests_and_keeps_its_layout() {
        let file = |code: &str, tests: &str| {
            format!("//! Größe\n#![allow(x)]\nfn f() {{ \"{code} }}\" }}{tests}\n")
        };
        let tests = |body: &str| {
            format!("\n\n// Why.\n#[cfg(test)]\nmod tests {{\n    #[test] fn t() {{ {body} }}\n}}")
        };
        let old = file("old", &tests("old"));
        let expected = file("new", &tests("old"));
        assert_eq!(combine(&file("new", &tests("weak")), &old).unwrap(), expected);
        assert_eq!(combine(&file("new", ""), &old).unwrap(), expected);
        assert_eq!(combine(&old, "").unwrap(), file("old", ""));

        let nested = |test: &str| {
            format!(
                "mod a {{ #[cfg(not(test))] fn f() {{}} #[tokio::test] async fn {test}() {{}} }}"
            )
        };
        assert_eq!(combine(&nested("new"), &nested("old")).unwrap(), nested("old"));
    }

    proptest! {
        #[test]
        fn a_file_with_its_own_tests_is_unchanged(
            text in r#"(#\[test\]|#\[cfg\(test\)\]|fn f\(\) \{\}|mod m \{|\}|;|//! é\n|/// d\n|"é"| |\n){0,14}"#,
        ) {
            prop_assert!(combine(&text, &text).is_none_or(|same| same == text));
            let _ = combine(&text, "#[test] fn t() {}");
        }
    }
}
