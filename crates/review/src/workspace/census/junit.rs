//! JUnit's XML, as pytest, vitest, Maven, Gradle and many others write it.

use px_agents::text::printable;
use roxmltree::{Document, Node};

use crate::model::{Census, TestEnding};

/// Adds the tests of a report. One that is not XML has none.
pub(super) fn read(text: &str, census: &mut Census) {
    let Ok(document) = Document::parse(text) else { return };
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let [class, name, file] = ["classname", "name", "file"]
            .map(|key| printable(case.attribute(key).unwrap_or_default()));
        // pytest gives `tests.test_a.TestB` for the class `TestB` of `tests/test_a.py`.
        let module = file.strip_suffix(".py").map(|module| module.replace('/', "."));
        let (suite, name) = match module.and_then(|module| class.strip_prefix(&module)) {
            Some("") => (&file, name),
            Some(inner) if inner.starts_with('.') => (&file, format!("{}::{name}", &inner[1..])),
            _ if class.is_empty() => (&file, name),
            _ => (&class, name),
        };
        census.add(suite, &name, ending(case));
    }
}

fn ending(case: Node<'_, '_>) -> TestEnding {
    let child = |name| case.children().find(|child| child.has_tag_name(name));
    match child("skipped") {
        _ if child("failure").or(child("error")).is_some() => TestEnding::Failed,
        Some(skip) if skip.attribute("type") == Some("pytest.xfail") => TestEnding::ExpectedToFail,
        Some(_) => TestEnding::Skipped,
        None => TestEnding::Passed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_of_pytest_and_surefire_are_read() {
        let report = r#"<testsuites><testsuite>
            <testcase classname="tests.test_a.TestB" name="test_c[1]" file="tests/test_a.py"/>
            <testcase classname="tests.test_a" name="test_d" file="tests/test_a.py"><skipped type="pytest.xfail"/></testcase>
            <testcase classname="com.x.ATest" name="flaky"><flakyFailure/></testcase>
            <testcase classname="com.x.ATest" name="broken"><error/></testcase>
        </testsuite></testsuites>"#;
        let mut census = Census::default();
        read(report, &mut census);
        read("<testcase name=", &mut census);
        let passed = census.tests().filter(|(_, tally)| tally.passes() == 1);
        let passed: Vec<_> = passed.map(|(test, _)| test.to_string()).collect();
        assert_eq!(passed, ["com.x.ATest::flaky", "tests/test_a.py::TestB::test_c[1]"]);
        assert_eq!(census.failed().map(|test| test.name).collect::<Vec<_>>(), ["broken"]);
    }
}
