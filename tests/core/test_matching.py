import re
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import AppError
from app.core.keys.ciphers import OrgKeys
from app.core.text.matching import HashedMatcher, Matcher, parse_identifiers
from app.core.text.words import fold, words

KEYS = OrgKeys(UUID(int=1), b"a key")


def matches(identifier, text):
    return bool(find([identifier], text))


def find(typed, text):
    """Every case is also put to the keyed hashes, which must give the same answer."""
    identifiers = parse_identifiers(typed)
    places = {form: place for place, each in enumerate(identifiers) for form in each.hash_forms(KEYS)}
    hashed, found = HashedMatcher(KEYS, places), Matcher(identifiers).find(text)
    assert {places[hashed.identifiers[place]] for place in hashed.find(text)} == found
    return found


@pytest.mark.parametrize(
    ("identifier", "text"),
    [
        ("Quenby", "(Quenby)"),
        ("Quenby", "Quenby's hat"),
        ("Jane Smith", "JANE\n  SMITH’s desk"),
        ("Jane Smith", "user jane_smith logged in"),
        ("Jane Smith", "jane.smith@example.com"),
        ("Jane Smith", "Ｊａｎｅ\u00a0Smi\u00adth"),
        ("Jane Smith", "Jane\u200bSmith"),
        ("Søren Müller", "soren muller"),
        ("Soren Muller", "Søren Mu\u0308ller"),
        ("İpek Straße", "ipek strasse"),
        ("O'Brien", "Oʼbrien"),
        ("Dr Okafor", "Ask Dr. Okafor"),
        ("J. R. Hartley", "J R Hartley"),
        ("Acme Inc. Europe", "acme inc. europe"),
        ("Acme Inc. Europe", "Acme Inc Europe"),
        ("森川葉月", "昨日森川葉月さんに会った"),
        ("森川 葉月", "森川葉月"),
        ("李明", "我见了李明。"),
        ("김민수", "김민수는 왔다"),
        ("สมชาย", "คุณสมชายมา"),
        ("Иван", "ИВАН пришёл"),
        ("محمد", "قال مُحَمَّد"),
        ("Jane", "我见了Jane和他"),
        ("jane@example.com", "Write to <Jane@Example.com>."),
        ("jane@example.com", "请联系jane@example.com谢谢"),
        ("jane@example.com", "mail me...jane@example.com, or _jane@example.com_"),
        ("Jane Doe <jd@example.com>", "jd@example.com"),
        ("mailto:jd@example.com", "jd@example.com"),
        ("+1 (415) 555-0100", "call 1.415.555.0100 now"),
        ("415 555 0100", "+14155550100"),
        ("4155550100", "room 12 415-555-0100 9am"),
        ("+44 20 7946 0958", "+44 (0)20 7946 0958"),
        ("Jane Smith", r'{"body": "Hello,\nJane Smith called"}'),
        ("Jane Smith", r'{"form": "First name: Jane\nLast name: Smith"}'),
        ("Søren Kjær", r'"{\"n\": \"S\\u00f8ren Kj\\u00e6r\"}"'),
        ("jane@example.com", r'"Mail:\njane@example.com"'),
        ("jane@example.com", "?q=1&e=jane%40example.com"),
        ("jane@example.com", "jane@example.com--she replies fast"),
        ("Jane Smith", "/search?q=Jane%20Smith"),
        ("Jane Smith", "<b>Jane&nbsp;Smith</b>"),
        ("Jane Smith", "\x1b[1;32mJane\x1b[0m Smith"),
        pytest.param("Jane Smith", "&#" + "1" * 5_000 + " Jane%20Smith", id="after an endless entity"),
        ("Tom Nash", r"C:\Users\tom.nash"),
        ("Jane Smith (Janey)", "Janey rang"),
        ("415 555 0100 x12", "(415) 555-0100"),
        ("ສົມພອນ", "ທ່ານສົມພອນມາແລ້ວ"),
        ("0123456789", "٠١٢٣٤٥٦٧٨٩"),
    ],
)
def test_it_matches(identifier, text):
    assert matches(identifier, text)


@pytest.mark.parametrize(
    ("identifier", "text"),
    [
        ("Quenby", "Quenbyville"),
        ("Ostra", "Kostra joined the choir"),
        ("Mark Price", "It hit the mark. Price is next."),
        ("Mark Price", 'He said "on the mark!" Price agreed.'),
        ("Jane Smith", "Jane met Smith"),
        ("Иван", "Ивану"),
        ("森川", "森、川が好き"),
        ("かん子", "がん子"),
        ("राम", "रोम"),
        ("jane@example.com", "mary.jane@example.com"),
        ("jane@example.com", "jane@example.com.au"),
        ("jane@example.com", "jane example com"),
        ("jane@my-firm", "jane@my-firm.com"),
        ("brien@example.com", "o'brien@example.com"),
        ("555 0100 22", "9555 0100 22"),
        ("555 0100 22", "555 0100 223"),
        ("555 0100 22", "555 apples, 0100 pears, 22 plums"),
    ],
)
def test_it_does_not_match(identifier, text):
    assert not matches(identifier, text)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ("Varrow, Pell", True),
        ("name=Varrow, Pell", True),
        ("stage: open\nowner: VARROW,PELL\r\n", True),
        ('To: "Varrow, Pell" <pv@example.com>', True),
        ("Moss, Ada; Varrow, Pell (Sales)", True),
        ("Va\u0301rrow,\u00a0Pell", True),
        (r'{"csv": "Name\nVarrow, Pell\nMoss, Ada"}', True),
        ("{'name': 'Varrow, Pell', 'age': 40}", True),
        ("['Varrow', 'Pell Moss']", False),
        ("Varrow is late, Pell", False),
        ("Ada Varrow, Pell Smith", False),
        ("Moss, Varrow, Pell", False),
        ("We asked Varrow, Pell and Moss.", False),
        ("Varrow, Pella", False),
    ],
)
def test_a_name_with_its_surname_first_is_found_where_it_stands_alone(text, is_named):
    matcher = HashedMatcher(KEYS, parse_identifiers(["Pell Varrow"])[0].hash_forms(KEYS))

    assert bool(matcher.find(text)) is matches("Pell Varrow", text) is is_named


@pytest.mark.parametrize("identifier", ["", "  ", "Al", "J. R", "李", "---", "Smith, J", "Jane jane@example.com"])
def test_a_short_or_ambiguous_identifier_is_refused(identifier):
    with pytest.raises(AppError):
        parse_identifiers([identifier])


def test_commas_separate_identifiers_and_repeats_are_dropped():
    parsed = parse_identifiers(["Jane Smith, jane@example.com;", "JANE  SMITH"])

    assert [each.typed for each in parsed] == ["Jane Smith", "jane@example.com"]


def test_a_pile_of_marks_is_cut_short_before_it_is_sorted():
    assert fold("ཀ" + "\u0f73" * 20_000) == fold("ཀ" + "\u0f73" * 30)


@given(st.text())
def test_folding_twice_changes_no_word(text):
    assert words(fold(text)) == words(text)


# Each is one word, with the plain spelling that it must fold to.
SPELLINGS = {
    "ann": ["ann", "ANN", "Ánn"],
    "anna": ["Anna"],
    "lee": ["lee", "Lée"],
    "soren": ["Søren"],
    "kim": ["ｋｉｍ"],
}
JOINS, STOPS = [" ", "\n", "_", "-", ".", "’", " (", ", "], [". ", "! ", "?\n", '." ']
word = st.sampled_from([(plain, written) for plain, all_written in SPELLINGS.items() for written in all_written])
name = st.lists(st.sampled_from(list(SPELLINGS)), min_size=1, max_size=3).map(tuple)


@settings(max_examples=500)
@given(
    st.lists(name, min_size=1, max_size=3, unique=True),
    st.lists(st.tuples(word, st.sampled_from(JOINS + STOPS)), max_size=10),
)
def test_names_agree_with_brute_force(names, pieces):
    text = "".join(written + gap for (_, written), gap in pieces)
    spans = [pieces[start:end] for start in range(len(pieces)) for end in range(start + 1, len(pieces) + 1)]
    runs = {tuple(plain for (plain, _), _ in span) for span in spans if all(gap in JOINS for _, gap in span[:-1])}

    found = find([" ".join(each) for each in names], text)

    assert found == {place for place, each in enumerate(names) if each in runs}


@settings(max_examples=300)
@given(
    st.data(),
    st.lists(st.tuples(st.text("01", min_size=1, max_size=5), st.sampled_from([" ", "-", ") ", " or "])), min_size=1),
)
def test_phone_numbers_agree_with_brute_force(data, groups):
    text = "".join(digits + gap for digits, gap in groups)
    every_digit = re.sub(r"\D", "", text).ljust(7, "0")
    start = data.draw(st.integers(0, len(every_digit) - 7))
    sought = every_digit[start : start + data.draw(st.integers(7, 10))]
    spans = [groups[start:end] for start in range(len(groups)) for end in range(start + 1, len(groups) + 1)]
    numbers = {"".join(digits for digits, _ in span) for span in spans if all(gap != " or " for _, gap in span[:-1])}

    assert matches(sought, text) == (sought in numbers)


address = st.builds(
    "{}@{}".format, st.sampled_from(["a", "b.a", "ba", "a+b", "b_a"]), st.sampled_from(["x.io", "x.io.uk", "y-x.io"])
)


@given(address, st.lists(st.tuples(address, st.sampled_from([" ", ", ", ". ", "> <", "和", "\n"]))))
def test_addresses_agree_with_brute_force(sought, pieces):
    text = "".join(each.upper() + gap for each, gap in pieces)

    assert matches(sought, text) == any(each == sought for each, _ in pieces)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ('Found: {"a": "Jane", "b": "Smith", "c": "cut of', True),
        (r'{"body":"{\"a\":\"Jane\",\"b\":\"Smith\"}"}', True),
        ('{"LastName":"Smith","boss":{"FirstName":"Ivo"},"FirstName":"Jane"}', True),
        ("Given name: Jane\nTown: Oslo\nSurname: Smith", True),
        ('[{"first_name":"Jane"},{"last_name":"Smith"}]', False),
        ("firstname: Ivo\nlastname: Smith\nfirstname: Jane\nlastname: Roe", False),
        ('{"a":"Jane","b":"Roe","c":"Smith"}', False),
    ],
)
def test_a_name_is_found_across_the_fields_of_one_record(text, is_named):
    assert matches("Jane Smith", text) is is_named
