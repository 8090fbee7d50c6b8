import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import text
from ngcore.ops.text.patterns import literals_of
from ngcore.ops.text.serializing import deserialize_segments, serialize_segments
from ngcore.support.dtypes import FLOAT32, STRING
from ngcore.support.errors import Error
from ngcore.support.limits import LimitExceeded, set_limits
from tests.ngcore.building import run


def strings(*items):
    return np.array(items, object)


def listed(results):
    return [each.tolist() for each in results]


def test_siphash_gives_the_value_in_its_paper(backend):
    key = (0x0706050403020100, 0x0F0E0D0C0B0A0908)
    assert run(lambda x: text.sip_hash(x, key), strings(bytes(range(15))), backend=backend)[0] == 0xA129CA6149BE45E5


@pytest.mark.parametrize(
    ("pattern", "rewrite", "want"),
    [
        (b"b*", b"-", "-a-é-".encode()),
        (rb"(a)(x)?", rb"\2[\1\\]", b"[a\\]bb" + "é".encode()),
        (b"[a-b]", b"", "é".encode()),
        (b"a", rb"\1", "abbé".encode()),
    ],
)
def test_replacing_follows_re2(pattern, rewrite, want):
    assert run(lambda x: text.replace(x, pattern, rewrite), strings("abbé".encode())).tolist() == [want]


@pytest.mark.parametrize(
    ("pattern", "want"),
    [(rb"<br />\.", [b"<br />."]), (rb"[a-c\]]", [b"]", b"a", b"b", b"c"])]
    + [(each, None) for each in (b"[^a]", b"a+", b"[a]b", "[é]".encode(), rb"[\S]", b"[[:^alpha:]]", b"")],
)
def test_which_patterns_are_lists_of_fixed_strings(pattern, want):
    assert literals_of(pattern) == want


def test_a_bad_pattern_is_an_error():
    with pytest.raises(Error, match="not a regular expression"):
        text.full_match(ops.constant("a"), b"(")


def test_ngrams_of_padded_rows(backend):
    def grams(x):
        return text.ngrams(*text.split(x), [1, 3], b"_", 1, (b"<", b">"))

    got = run(grams, strings(b"a  b", b"", b"c"), backend=backend, free=True)
    assert listed(got) == [[b"a", b"b", b"<_a_b", b"a_b_>", b"c", b"<_c_>"], [4, 0, 2]]


def test_a_float32_is_rounded_once():
    got = run(lambda x: text.parse_numbers(x, FLOAT32), strings(b"16777217", b" 16777217.0000000001", b"0x10"))
    assert got.tolist() == [2**24, 2**24 + 2, 16]


@pytest.mark.parametrize("word", [b"", b"1_0", b"1.0", b"2147483648", b"1\0"])
def test_what_is_no_integer(word):
    with pytest.raises(Error, match="not a number"):
        run(lambda x: text.parse_numbers(x, np.dtype("int32")), strings(word))


def test_numbers_print_as_in_c():
    got = run(lambda x: text.format_numbers(x, "%06.1f"), [-1.25, np.inf, -np.nan])
    assert got.tolist() == [b"-001.2", b"   inf", b"  -nan"]


def test_malformed_bytes_are_one_character_each_run():
    got = run(lambda x: list(text.decode_unicode(x)), strings(b"a\xe8\xaa\xc3\xa9\xff", b"", b"b"))
    assert listed(got) == [[97, -1, 233, -1, 98], [0, 1, 3, 5, 0], [4, 0, 1]]


@pytest.mark.parametrize("elements", [strings(b"\0", b"", b"xyz"), np.float32([1, 2, 3])])
def test_serialised_segments_come_back(elements):
    got = run(lambda x, n: deserialize_segments(serialize_segments(x, n), x.dtype), elements, [2, 0, 1])
    assert listed(got) == [elements.tolist(), [2, 0, 1]]


@pytest.mark.parametrize(
    "grow",
    [
        lambda x: text.join([x] * 50),
        lambda x: text.replace(x, b"", b"y" * 50),
        lambda x: text.format_numbers(x, "%999999999s"),
        lambda x: text.ngrams(x, ops.constant([1]), [10**9], padding=-1)[0],
    ],
)
def test_text_obeys_the_limit_on_a_tensor(grow):
    before = set_limits(tensor=10_000)
    try:
        with pytest.raises(LimitExceeded):
            run(grow, np.array([b"x" * 1000], STRING))
    finally:
        set_limits(**before)
