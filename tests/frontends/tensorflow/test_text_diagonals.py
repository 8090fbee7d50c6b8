"""A damaged graph may hand text to an operator that pads with zeros."""


def test_a_diagonal_of_text_is_padded_with_empty_strings(apply):
    assert apply("Diag", ["a", "b"]).tolist() == [["a", ""], ["", "b"]]
