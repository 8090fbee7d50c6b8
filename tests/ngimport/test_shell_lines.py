import pytest

from ngimport.support.shell import shell_line


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\models\net.pb", r"C:\models\net.pb"),
        (r"C:\my models\net.pb", r'"C:\my models\net.pb"'),
        ("my folder\\", r'"my folder\\"'),
        ("image=?,1,8,8", '"image=?,1,8,8"'),
        ("", '""'),
        ("a&b|c;'d'", "\"a&b|c;'d'\""),
        ('"%A%$(b)\n', '"<U+0022><U+0025>A<U+0025><U+0024>(b)<U+000A>"'),
    ],
)
def test_words_are_quoted_for_cmd_and_powershell(word, quoted):
    assert shell_line([word], "win32") == quoted
