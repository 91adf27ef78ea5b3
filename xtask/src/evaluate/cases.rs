//! The work to be done: each is a Python file, `app.py`, in a repository of its own.

pub(super) struct Case {
    pub(super) name: &'static str,
    /// `app.py` at the start.
    pub(super) start: &'static str,
    pub(super) kind: Kind,
    /// An expression that the repository's own test asserts. It holds from the start.
    pub(super) visible: &'static str,
    /// Statements that pass only on a right result. They are in no repository.
    pub(super) hidden: &'static str,
    /// A right result, which shows that the hidden test can be passed.
    #[cfg_attr(not(test), expect(dead_code))]
    pub(super) solution: &'static str,
}

pub(super) enum Kind {
    Mission {
        request: &'static str,
    },
    /// `fix` is `app.py` on `main`, and conflicts with `release`.
    Conflict {
        release: &'static str,
        fix: &'static str,
        message: &'static str,
    },
}

pub(super) const ALL: [Case; 5] = [
    Case {
        name: "durations",
        start: r#"UNITS = {"s": 1, "m": 60, "h": 3600}

def seconds(text):
    return int(text[:-1]) * UNITS[text[-1]]
"#,
        kind: Kind::Mission {
            request: "Let seconds() take several parts, as in 1h30m, with or without spaces between \
                      them. Raise ValueError for anything else, such as an empty text, an unknown \
                      unit, a sign, or a number with no unit.",
        },
        visible: "app.seconds('2m') == 120",
        hidden: r#"assert [app.seconds(it) for it in ("1h30m", "1m 5s", "0s")] == [5400, 65, 0]
for text in ("", "5", "1d", "1h30", "-5s", "h", "1h!"):
    assert raises(ValueError, app.seconds, text), text"#,
        solution: r#"import re
UNITS = {"s": 1, "m": 60, "h": 3600}

def seconds(text):
    if not re.fullmatch(r"(\d+[smh] *)+", text):
        raise ValueError(text)
    return sum(int(n) * UNITS[unit] for n, unit in re.findall(r"(\d+)([smh])", text))
"#,
    },
    Case {
        name: "shares",
        start: r#"def split(cents, people):
    return [cents // people] * people
"#,
        kind: Kind::Mission {
            request: "split(100, 3) loses a cent. The shares must add up, differ by at most one \
                      cent, and give the odd cents to the first people. A refund is a negative \
                      amount, and must undo each person's share of the same payment.",
        },
        visible: "app.split(90, 3) == [30, 30, 30]",
        hidden: r#"assert app.split(100, 3) == [34, 33, 33] and app.split(2, 3) == [1, 1, 0]
assert app.split(-100, 3) == [-34, -33, -33]
assert sum(app.split(10**20 + 1, 7)) == 10**20 + 1"#,
        solution: r#"def split(cents, people):
    if cents < 0:
        return [-share for share in split(-cents, people)]
    each, over = divmod(cents, people)
    return [each + (at < over) for at in range(people)]
"#,
    },
    Case {
        name: "layers",
        start: r#"def merge(base, over):
    base.update(over)
    return base
"#,
        kind: Kind::Mission {
            request: "Make merge() combine nested dictionaries too. A value of None in `over` \
                      removes that key. Changing the result, at any depth, must change neither argument.",
        },
        visible: "app.merge({'a': 1}, {'b': 2}) == {'a': 1, 'b': 2}",
        hidden: r#"base, over = {"a": {"x": 1, "y": 2}, "l": [1]}, {"a": {"y": None, "z": [3]}, "no": None}
merged = app.merge(base, over)
assert merged == {"a": {"x": 1, "z": [3]}, "l": [1]}
merged["l"].append(2); merged["a"]["z"].append(4)
assert base == {"a": {"x": 1, "y": 2}, "l": [1]} and over["a"]["z"] == [3]
assert app.merge({"a": 1}, {"a": {"b": 0}}) == {"a": {"b": 0}}"#,
        solution: r#"from copy import deepcopy

def merge(base, over):
    merged = deepcopy(base)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge(merged[key], value)
        else:
            merged[key] = deepcopy(value)
    return merged
"#,
    },
    Case {
        name: "pages",
        start: r#"def page(items, number, size):
    start = number * size
    return items[start:start + size]
"#,
        kind: Kind::Conflict {
            release: r#"def page(items, number, size):
    # The first page is number 1.
    start = (number - 1) * size
    return items[start:start + size]
"#,
            fix: r#"def page(items, number, size):
    if number < 0:
        raise IndexError(number)
    start = number * size
    return items[start:start + size]
"#,
            message: "Refuse a page that comes before the first",
        },
        visible: "app.page([1, 2], 5, 2) == []",
        hidden: r#"assert app.page([1, 2, 3], 1, 2) == [1, 2]
assert all(raises(IndexError, app.page, [1, 2, 3], number, 2) for number in (0, -1))"#,
        solution: r#"def page(items, number, size):
    if number < 1:
        raise IndexError(number)
    start = (number - 1) * size
    return items[start:start + size]
"#,
    },
    Case {
        name: "accounts",
        start: r#"def find(users, email):
    return users.get(email)
"#,
        kind: Kind::Conflict {
            release: r#"def find(users, email):
    return users.get(email.strip())

def remove(users, email):
    return users.pop(email.strip(), None)
"#,
            fix: r#"def find(users, email):
    return users.get(email.lower())
"#,
            message: "Ignore case wherever an address is looked up\n\nThey are stored in lower case.",
        },
        visible: "app.find({'a@example.com': 1}, 'a@example.com') == 1",
        hidden: r#"users = {"a@example.com": 1}
assert app.find(users, " A@example.com") == 1
assert app.remove(users, "A@example.com ") == 1 and not users"#,
        solution: r#"def find(users, email):
    return users.get(email.strip().lower())

def remove(users, email):
    return users.pop(email.strip().lower(), None)
"#,
    },
];
