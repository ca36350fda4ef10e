from hypothesis import given
from hypothesis import strategies as st

from analysis.services.stated_groups import is_probable_typo


@given(st.text("ab", min_size=4, max_size=5), st.text("ab", min_size=3, max_size=6))
def test_is_probable_typo_with_any_words_agrees_with_enumerated_edits(word, other_word):
    edits = set()
    for index in range(len(word) + 1):
        head, tail = word[:index], word[index:]
        edits |= {head + letter + suffix for letter in ("", "a", "b") for suffix in (tail, tail[1:])}
        edits.add(head + tail[:2][::-1] + tail[2:])
    assert is_probable_typo(word, other_word) == (other_word in edits - {word})
