from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.client.hdfs import globs
from howdah.common.errors import InvalidRequest, LimitExceeded


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("[^_]*", ["part-0", ".x"], ["_SUCCESS", ""]),
        ("[!a-c]?", ["d1"], ["b1", "d"]),
        ("{a,b{1,2}}.txt", ["a.txt", "b2.txt"], ["b.txt"]),
        (r"a\*", ["a*"], ["ab"]),
        ("a.b+(c)", ["a.b+(c)"], ["axb+(c)"]),
        ("*", ["two\nlines"], []),
    ],
)
def test_syntax(pattern, matching, others):
    assert list(filter(globs.matcher(pattern), matching + others)) == matching


@given(st.text("ab*?", max_size=8), st.text("ab", max_size=8))
def test_stars_and_marks_agree_with_fnmatch(pattern, name):
    assert globs.matcher(pattern)(name) == fnmatchcase(name, pattern)


@given(st.text("a*?[]{},^\\"))
def test_an_escaped_name_is_plain_and_matches_itself(name):
    escaped = globs.escape(name)
    assert not globs.has_wildcard(escaped)
    assert globs.unescape(escaped) == name
    assert globs.matcher(escaped)(name)


@pytest.mark.parametrize("pattern", ["a[", "{a,b", "[z-a]"])
def test_a_broken_pattern_is_refused(pattern):
    with pytest.raises(InvalidRequest, match="Illegal file pattern"):
        globs.matcher(pattern)


def test_patterns_cannot_explode():
    assert not globs.matcher("*a" * 50 + "b")("a" * 255)
    with pytest.raises(LimitExceeded):
        globs.expand_braces("{a,b}" * 64)
