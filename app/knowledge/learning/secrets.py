"""Passwords and keys are never learned: they are hidden from the model, and looked for in all that it returns.

A secret is known by its shape, as an API key is, or by the words before it, as a password is. Codes for doors and
lockers, and numbers of orders and bookings, are not secrets: people tell an assistant those for it to remember them.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from app.core.text.words import fold

HIDDEN = "[hidden]"

_SHAPES = re.compile(
    r"""-----BEGIN[A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----.*?(?:-----END[A-Z ]{0,50}-----|\Z)
    | (?<![A-Za-z0-9])(?:
        (?:[spr]k|wh(?:sec|ref)|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|hf|npm|pypi|fw[ist]?|shpat|gsk)[-_]
            (?=[\w-]{0,80}\d)[\w-]{10,}
        | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w-]{20,}
        | eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]*
    )
    | (?<=[Bb]earer\ )(?=[\w.~+/-]{0,80}\d)[\w.~+/-]{12,}=*
    | ://[^\s/:@]{0,100}:(?P<password>[^\s/]{1,200})@""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+_-]{24,}=*")
_CHANGE_OF_CASE = re.compile(r"(?=[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z])")
_CUE = re.compile(
    r"""(?<![a-z])(?:
        (?P<phrase>pass[ _-]?phrase|(?:seed|recovery|secret)[ _-](?:phrase|words)|security[ _-]answer)
        | pass[ _-]?(?:word|code|key)|passwd|pwd|pw|(?-i:PIN)|(?<=my\ )pin
        | pin(?=\ ?(?:code|number|is\b|[:=]))|cv[vc]2?|otp
        | (?:api|access|secret|private|ssh|signing|encryption|licen[cs]e|master|auth|wi-?fi|wpa2?)[ _-]?key
        | (?:api|access|auth|bearer|refresh|session|bot|github)[ _-]?token|(?:client|api|app|webhook)[ _-]?secret
        | (?:recovery|backup|verification|one-time|2fa|mfa|login)[ _-]code|credential
        | (?P<weak>token|secret|key)
        | passwort|kennwort|mot\ de\ passe|contraseña|senha|wachtwoord|hasło|пароль|密码|密碼|パスワード|비밀번호
    )s?(?![a-z])""",
    re.VERBOSE | re.IGNORECASE,
)
_REACH = 120
_CLAUSE = re.compile(r"(?:[^\n.!?。]|[.!?](?=\S)|(?<=[:=])\n|(?<=\bis)\n)*[!?]*")
_ASSIGNMENT = re.compile(
    r"""(?:\b(?:is|was|are|be|to|ist|lautet|est|es)\b|['’]s\b|[:=是为為は는—]|\ -\ )
    (?:[\s:=>,]|(?:now|still|just|currently|actually|always|simply|literally)\b)*+
    (?:(?P<quote>["'`“‘])(?P<quoted>[^"'`”’\n]+)|(?P<word>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_BEFORE_CUE = re.compile(
    r"(\S+)\s+(?:is|was|as|for)\s+(?:my|our|your|his|her|their|the|an?|\S+['’]s)\s+(?:\S+\s+){0,3}\Z", re.IGNORECASE
)
_REQUEST = re.compile(r"\b(?:what|enter|type|give|tell|send|share|provide)\b", re.IGNORECASE)
_LEAD_IN = re.compile(r"\A(?:(?:sure|ok|okay|yes|it['’]?s|it is)\b[\s,.:!]*)+", re.IGNORECASE)
_WORD = re.compile(r"\S+")
_CODE = re.compile(r"\d|[a-z][A-Z]|[!@#$%^&*+=_]")
_DATE = re.compile(r"(?:19|20)\d\d(?:-\d\d){1,2}")
_PUNCTUATION = "\"'`“”‘’()[]{}<>,.;:?。，"
# What follows "my password is" in a sentence that gives none away.
_DESCRIPTIONS = frozenset(
    """a an the not no too very so in on at for of to being been be my your his her their our it that this what which
    stored saved kept written expired expiring wrong incorrect invalid weak strong long short secure safe missing lost
    forgotten required needed changed reset rotated revoked leaked compromised stolen shared hard easy use change log
    sign access get make something here there hidden""".split()  # noqa: SIM905
)
_OTHER_THINGS = re.compile(
    r"[ -](?:manager|polic|reset|rotation|protect|field|prompt|expir|rule|length)", re.IGNORECASE
)


def hide_secrets(text: str) -> str:
    shown, at = [], 0
    for start, stop in sorted(_spans(text)):
        if start >= at:
            shown += [text[at:start], HIDDEN]
        at = max(at, stop)
    return "".join([*shown, text[at:]])


def excerpt_without_secrets(text: str, length: int) -> str:
    """Secrets are looked for past the cut, as it may fall between one and the word that gives it away."""
    return hide_secrets(text[: 2 * length])[:length]


class SecretFilter:
    """Knows the secrets in the texts that were learned from, so it finds them however a model words them."""

    def __init__(self, sources: Sequence[str]) -> None:
        answers = [
            f"{cue[0]} is {_LEAD_IN.sub('', answer)}"
            for question, answer in pairwise(sources)
            if len(answer.split(maxsplit=6)) < 6 and (cue := _asked_for(question))
        ]
        known = {fold(text[start:stop]).rstrip("!") for text in (*sources, *answers) for start, stop in _spans(text)}
        known |= {line for secret in known for line in secret.split() if len(line) > 20}  # of a private key
        longest_first = sorted((secret for secret in known if len(secret) > 2), key=len, reverse=True)
        patterns = (rf"(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])" for secret in longest_first)
        # Not `re`, whose cache of patterns would keep the secrets.
        self._known = regex.compile("|".join([re.escape(HIDDEN), *patterns]), regex.IGNORECASE, cache_pattern=False)

    def hide(self, text: str) -> str:
        return self._known.sub(HIDDEN, hide_secrets(text))

    def allows(self, text: str) -> bool:
        return not (self._known.search(fold(text)) or any(_spans(text)))


def _asked_for(text: str) -> re.Match[str] | None:
    """The secret that a text ends by asking for, so that the next one may be nothing but that secret."""
    ending = text[-_REACH:]
    cues = (cue for cue in _CUE.finditer(ending) if not (cue["weak"] or _OTHER_THINGS.match(ending, cue.end())))
    return next(cues, None) if _REQUEST.search(ending) else None


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for shape in _SHAPES.finditer(text):
        yield shape.span("password" if shape["password"] else 0)
    for run in _LONG_RUN.finditer(text):
        if _looks_random(run[0]):
            yield run.span()
    covered = 0
    for cue in _CUE.finditer(text):
        # A cue deep inside a secret adds nothing, and a long word full of cues would be found again for each.
        if cue.end() + _REACH > covered and not _OTHER_THINGS.match(text, cue.end()):
            for start, stop in _near(text, cue):
                covered = max(covered, stop)
                yield start, stop


def _looks_random(run: str) -> bool:
    """Hashes and UUIDs have one case, and names in code have few digits."""
    is_mixed = run != run.lower() and run != run.upper() and sum(map(str.isdigit, run)) > 1
    return is_mixed and len(_CHANGE_OF_CASE.findall(run)) > len(run) / 4


def _near(text: str, cue: re.Match[str]) -> Iterator[tuple[int, int]]:
    """The values that a word such as "password" announces."""
    clause = _CLAUSE.match(text, cue.end(), cue.end() + _REACH)
    assert clause
    words = [word.span() for word in _WORD.finditer(text, *clause.span())]
    if words and words[-1][1] == cue.end() + _REACH and (whole := _WORD.match(text, words[-1][0])):
        words[-1] = whole.span()
    before = _BEFORE_CUE.search(text, max(cue.start() - _REACH, 0), cue.start())
    for start, stop in (_trimmed(text, *span) for span in [*words[:10], *([before.span(1)] if before else [])]):
        word = text[start : min(stop, start + 2 * _REACH)]
        is_code = _CODE.search(word.rstrip("!")) and not _DATE.fullmatch(word) and "://" not in word
        # "Key" and "token" mean many things, so only a long value with a digit counts beside them.
        if is_code and (len(word) >= 16 and re.search(r"\d", word) if cue["weak"] else len(word) >= 3):
            yield _trimmed(text, max(start, text.find("=", start, stop - 2) + 1), stop)
    if cue["weak"] or not (given := _ASSIGNMENT.search(text, *clause.span())):
        return
    if given["quoted"]:
        yield given.span("quoted")
    elif fold(given["word"]).strip(_PUNCTUATION + "!") not in _DESCRIPTIONS:
        start, stop = _trimmed(text, given.start("word"), clause.end() if cue["phrase"] else given.end("word"))
        if start < stop:
            yield start, stop


def _trimmed(text: str, start: int, stop: int) -> tuple[int, int]:
    word = text[start:stop]
    start += len(word) - len(word.lstrip(_PUNCTUATION))
    return start, start + len(word.strip(_PUNCTUATION))
