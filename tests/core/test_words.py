from app.core.text.words import WORD, fold, words


def test_the_quick_path_for_plain_text_agrees_with_the_full_one():
    for character in map(chr, (*range(0x3000), *range(0x1F000, 0x1FC00))):
        text = f"A{character}b"
        in_full = fold(f"{text} é").removesuffix(" e")

        assert (fold(text), words(text)) == (in_full, WORD.findall(in_full)), hex(ord(character))
