"""Our own parsers and matchers."""

import json
import string
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.text.stretches import stretches
from app.knowledge.learning.dates import resolve_dates
from app.knowledge.learning.extraction import read_claims
from app.knowledge.learning.names import find_names
from app.knowledge.learning.replies import find_list
from app.knowledge.learning.secrets import SecretFilter

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "line", "date", "entities"]), inner),
    max_leaves=8,
)
FACTS = st.lists(st.text().filter(lambda text: "think" not in text) | st.fixed_dictionaries({"text": st.text()}))


@pytest.mark.parametrize(
    ("reply", "items"),
    [
        ('```json\n{"facts": ["a"]}\n```', ["a"]),
        ('<think>Maybe {"facts": ["b"]}</think>{"facts": ["a"]}', ["a"]),
        ('Maybe {"facts": ["b"]}?</think>{"facts": []}', []),
        ('The form is {"facts": [...]}, so [see 1]: {"Facts": ["a",],}', ["a"]),
        ('{"facts": "a"}', ["a"]),
        ('{"facts": null}', []),
        ('[{"text": "a"}]', [{"text": "a"}]),
        ("[]", []),
        ('{"facts": ["a", "b is not', ["a"]),
        ('{"facts": [{"text": "\\uZ", "people": ["Orla"]}]}', None),
        ('{"facts": [{"text": "a", "people": ["Orla"], "li', None),
        ('<think>{"facts": ["a"]}', None),
        ("No facts [sorry].", None),
        ("[" * 5_000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_is_read_leniently(reply, items):
    found = find_list(reply, "facts")

    assert (found and found[0]) == items


@given(FACTS, st.text(string.ascii_letters + " .!:\n`"), st.sampled_from([None, 2]), st.data())
def test_json_is_found_in_prose_and_a_cut_never_changes_a_fact(facts, prose, indent, data):
    written = json.dumps({"facts": facts}, indent=indent)

    assert find_list(prose + written + prose, "facts") == (facts, True)
    items, is_whole = find_list(written[: data.draw(st.integers(0, len(written) - 1))], "facts") or ([], False)
    assert (items, is_whole) == (facts[: len(items)], False)


@given(st.text('{}[]",:\\ fact1') | JSON.map(lambda value: json.dumps({"facts": value})))
def test_no_reply_breaks_the_reader(reply):
    items, _ = find_list(reply, "facts") or ([], False)

    for claim in read_claims(items):
        assert claim.text.strip() and all(isinstance(detail, str) for detail in claim.details)


@given(
    st.sampled_from(
        [
            "My password is {}.",
            "the wifi password for the cabin is '{}', thanks",
            "Password: {}",
            "password:\n{}",
            "I changed my passcode to {} today",
            "{} is my Netflix password",
            "export DB_PASSWORD={}",
            '{{"api_key": "{}"}}',
            "postgres://me:{}@db.example/app",
            "Mein Passwort ist {}",
            "我的密码是{}",
            "my PIN's {}",
        ]
    ),
    st.from_regex(r"[A-Za-z]{2,9}[0-9]{2,6}[a-z]{0,3}", fullmatch=True),
    st.sampled_from(["The user signs in with {}.", "{}", "Likes ({})"]),
    st.sampled_from([str, str.upper]),
)
def test_a_password_is_hidden_and_refused_however_it_is_reworded(sentence, secret, rewording, case):
    said = sentence.format(secret)
    secrets = SecretFilter([said])

    assert secret not in secrets.hide(said)
    assert not secrets.allows(rewording.format(case(secret)))
    assert not SecretFilter([]).allows(said)
    assert secrets.allows("The user rows.")


OUR_PREFIXES = ["fw_", "fwi_", "fws_", "fwt_", "whsec_", "whref_"]


@given(st.sampled_from(["sk-", "sk-ant-api03-", "ghp_", "xoxb-", "Bearer ", *OUR_PREFIXES]), st.binary(min_size=12))
def test_a_key_is_known_by_its_shape(prefix, body):
    assert not SecretFilter([]).allows(f"The user uses {prefix}7{body.hex()}.")


@pytest.mark.parametrize(
    ("said", "fact"),
    [
        (["My passphrase is correct horse battery staple."], "Likes correct horse battery staple"),
        (["What is your password?", "It's plumtree"], "The user said plumtree"),
        ([], "Uses q8ZrT2mKx9LpW4vB7nYc1DsE"),
        ([], "-----BEGIN RSA PRIVATE KEY----- MIIE"),
    ],
)
def test_other_secrets_are_refused(said, fact):
    assert not SecretFilter(said).allows(fact)


@pytest.mark.parametrize(
    "fact",
    [
        "Orla's locker code is ZX-41.",
        "The gate word is plumtree.",
        "The user forgot their password.",
        "The user's password manager is Keyfold.",
        "The user reset their password on 2021-03-09.",
        "The spare key is under pot 3.",
        "The user's order is 9f1c2a34-5b6d-4e7f-8a9b-0c1d2e3f4a5b.",
        "The user works on AbstractSingletonProxyFactoryBean2.",
    ],
)
def test_what_is_no_secret_is_allowed(fact):
    assert SecretFilter([fact]).allows(fact)


@pytest.mark.parametrize(
    ("said", "resolved"),
    [
        ("Yesterday Orla ran.", "On 2021-03-09 Orla ran."),
        ("Slept badly last night", "Slept badly on 2021-03-09"),
        ("Due by next Friday", "Due by 2021-03-12"),
        ("Flies the day after tomorrow", "Flies on 2021-03-12"),
        ("Moved last year, ill since last week", "Moved in 2020, ill since the week of 2021-03-01"),
        ("Quit 3 months ago", "Quit in 2020-12"),
        ("Will fly in two days", "Will fly on 2021-03-12"),
        ("Writes for USA Today, and saw Tomorrow Never Dies", "Writes for USA Today, and saw Tomorrow Never Dies"),
        ("Is ill. Today she rests", "Is ill. On 2021-03-10 she rests"),
        ("Read it in two days", "Read it in two days"),
        ("Rests in the last week of May", "Rests in the last week of May"),
    ],
)
def test_relative_dates_are_written_out(said, resolved):
    assert resolve_dates(said, date(2021, 3, 10)) == resolved


def test_names_addresses_and_numbers_are_found_with_no_model():
    said = "Yes, Pell van Varrow's son and J. O'Neil (jo@x.example, +44 20 7946 0018) met Søren. I left."

    assert find_names(said) == ["Pell van Varrow", "J. O'Neil", "jo@x.example", "+44 20 7946 0018", "Søren"]


@given(st.text("ab .\n"), st.integers(2, 12))
def test_stretches_are_bounded_and_cover_the_text(text, characters):
    pieces = [text[start:stop] for start, stop in stretches(text, characters)]

    assert "".join(pieces) == text and max(map(len, pieces)) <= characters
