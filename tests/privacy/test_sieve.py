import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.text.json_text import texts_in_json
from app.core.text.matching import Matcher, parse_identifiers
from app.privacy.search.sieve import Sieve

IDENTIFIERS = ["Pell Varrow", "Søren", "Иван Йон", "김민수", "がわ", "कृष्णा", "สมชาย", "pv@example.com", "415 555 0100"]
PIECES = [
    *IDENTIFIERS,
    *("PELL", "ｐｅｌｌ", "Pe\u00adll", "va\u0301rrow", "VARRÖW", "Varro", "%56arrow", "&#86;arrow", "\\u0056arrow"),
    *("\\", "\\n", "\t", "%", "%41", "%D0%98ван", "%34", "&", "&amp", "&nbsp;", "S&oslash;ren", ";", "\\ud83d"),
    *(
        "SØREN",
        "ИВАН",
        "и\u0306он",
        "\u1100\u1175\u11b7민수",
        "か\u3099わ",
        "ｶﾞﾜ",
        "PV＠example.com",
        "pv@",
        "example.com",
    ),
    *(
        "415",
        "٤١٥",
        "(0)",
        "555",
        "0100",
        "+1",
        "7",
        " ",
        " ",
        "\n",
        ".",
        "-",
        "_",
        "’",
        "\u200b",
        "\u0e48",
        "x",
        "é",
        '"',
    ),
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=6).map("".join)
values = texts | st.dictionaries(texts, texts | st.integers(), max_size=3)


def stored(value):
    return json.dumps(value, ensure_ascii=False).encode()


@settings(max_examples=300)
@given(st.lists(values, max_size=6))
def test_the_sieve_lets_through_all_that_the_matcher_would_find(batch):
    for identifier in parse_identifiers(IDENTIFIERS):
        find = Matcher([identifier]).find
        matching = {place for place, value in enumerate(batch) if any(map(find, texts_in_json(value)))}
        texts = [text for value in batch for text in texts_in_json(value)]
        sift = Sieve([identifier]).sift

        assert matching <= set(sift(list(map(stored, batch)), is_json=True))
        assert {place for place, text in enumerate(texts) if find(text)} <= set(sift(list(map(str.encode, texts))))


@pytest.mark.parametrize(
    ("identifier", "value"),
    [
        ("Pell Varrow", "ＰＥ\u00adLL’VA\u0301RRÖW"),
        ("Pell Varrow", "Pell%20%56arrow"),
        ("Pell Varrow", "Dear\nPell\tVarrow%41"),
        ("Pell Varrow", {"log": "C:\\nPell\\u0020Varrow"}),
        ("Søren", "S&oslash;ren"),
        ("Søren", "x\u0e48SOREN"),
        ("Иван Йон", "ИВАН И\u0306ОН"),
        ("김민수", "\u1100\u1175\u11b7민수는"),
        ("がわ", "か\u3099わ"),
        ("pv@example.com", "ＰＶ＠example.com"),
        ("44 20 7946 0958", "+44 (0)20 ٧٩٤٦ 0958"),
        ("415 555 0100", {"part1": "415", "part2": "5550100"}),
    ],
)
def test_it_passes_a_disguised_match_and_holds_back_the_rest(identifier, value):
    identifiers = parse_identifiers([identifier])
    others = ["", "Pell met Varrowby at the café.", "Привет, Иван.", "Call 415 555 0199.", "example.com", "5% &\n\\"]

    assert any(map(Matcher(identifiers).find, texts_in_json(value)))
    assert list(Sieve(identifiers).sift(list(map(stored, [*others, value, "last"])), is_json=True)) == [len(others)]
