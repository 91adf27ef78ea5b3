//! The tests inside a Rust source file.

use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Item, Meta, Token};

/// A file as what it holds of each kind. The parts only serve to compare two versions.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Parts {
    pub(super) production: Vec<u8>,
    pub(super) tests: Vec<u8>,
    pub(super) runner: Vec<u8>,
}

/// Splits by tokens, so that comments and layout belong to neither side.
pub(super) fn split(source: &str) -> syn::Result<Parts> {
    let file = syn::parse_file(source)?;
    let mut parts = Parts::default();
    parts.production.extend(tokens(&file.attrs).bytes());
    sort(&file.items, &conditions(&file.attrs), &mut parts)?;
    // Production code that asks whether it is under test could behave only there.
    let production = String::from_utf8_lossy(&parts.production).replace(' ', "");
    let asks = ["cfg!(test)", "cfg(test)", "not(test)", "cfg_attr(test,"]
        .map(|form| production.matches(form).count());
    parts.tests.extend(b"?".repeat(asks.iter().sum()));
    Ok(parts)
}

/// `place` is the modules around `items`, with whatever could compile them away.
fn sort(items: &[Item], place: &str, parts: &mut Parts) -> syn::Result<()> {
    for item in items {
        let attributes = outer_attributes(item)?;
        match item {
            _ if attributes.iter().any(marks_a_test) => {
                parts.tests.extend(format!("{place} {}\n", item.to_token_stream()).bytes())
            }
            Item::Mod(module @ syn::ItemMod { content: Some((_, inner)), .. }) => {
                let head = format!(
                    "{} {} mod {} {{",
                    tokens(&module.attrs),
                    module.vis.to_token_stream(),
                    module.ident
                );
                parts.production.extend(head.bytes());
                sort(
                    inner,
                    &format!("{place}::{}{}", module.ident, conditions(&module.attrs)),
                    parts,
                )?;
                parts.production.push(b'}');
            }
            _ => parts.production.extend(item.to_token_stream().to_string().bytes()),
        }
    }
    Ok(())
}

fn outer_attributes(item: &Item) -> syn::Result<Vec<Attribute>> {
    let leading = |input: ParseStream<'_>| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<proc_macro2::TokenStream>().map(|_| attributes)
    };
    leading.parse2(item.to_token_stream())
}

fn marks_a_test(attribute: &Attribute) -> bool {
    let name = attribute
        .path()
        .segments
        .last()
        .map(|segment| segment.ident.to_string())
        .unwrap_or_default();
    ["test", "rstest"].contains(&name.as_str())
        || (name == "cfg" && attribute.parse_args().is_ok_and(|meta| needs_test(&meta)))
}

/// `test`, or `all(test, …)`. With `any`, the item is also built without tests.
fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("all") => {
            let inner = list
                .parse_args_with(syn::punctuated::Punctuated::<Meta, Token![,]>::parse_terminated);
            inner.is_ok_and(|inner| inner.iter().any(needs_test))
        }
        other => matches!(other, Meta::Path(path) if path.is_ident("test")),
    }
}

fn conditions(attributes: &[Attribute]) -> String {
    tokens(attributes.iter().filter(|attribute| {
        attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr")
    }))
}

fn tokens<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> String {
    attributes.into_iter().map(|attribute| attribute.to_token_stream().to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn each_edit_falls_on_its_own_side() {
        let source = r#"fn f() -> &'static str { "}" } mod m { #[cfg(all(unix, test))] mod t { #[test] fn a() { assert!(true) } } }"#;
        let cases = [
            (r#""}""#, r#""{""#, (true, false)),
            ("true", "false", (false, true)),
            ("#[test]", "#[test] #[ignore]", (false, true)),
            ("mod m", "#[cfg(any())] mod m", (true, true)),
            ("fn f()", "#![cfg(any())] fn f()", (true, true)),
            (r#""}""#, r#"if cfg!(test) { "a" } else { "b" }"#, (true, true)),
            ("fn f()", "#[cfg(any(test, unix))] fn g() {} fn f()", (true, false)),
            ("fn f()", "// a comment\nfn   f()", (false, false)),
        ];
        for (old, new, changed) in cases {
            let before = split(source).unwrap();
            let after = split(&source.replace(old, new)).unwrap();
            assert_eq!(
                (before.production != after.production, before.tests != after.tests),
                changed,
                "{new}"
            );
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::split;

    proptest! {
        #[test]
        fn a_new_test_never_counts_as_production_code(
            source in r"(#\[cfg\(test\)\] |#\[test\] |fn f\(\) \{\} |mod m \{ |\} |struct S; |[{(#]){0,6}",
        ) {
            if let Ok(before) = split(&source) {
                let after = split(&format!("{source} #[test] fn added() {{}}")).unwrap();
                prop_assert_eq!(before.production, after.production);
                prop_assert_ne!(before.tests, after.tests);
            }
        }
    }
}
