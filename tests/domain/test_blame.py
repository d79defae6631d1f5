from skilltrail.domain.text.blame import blame as blame_lines


def blame(versions):
    return [line[:2] for line in blame_lines(versions)]


def test_each_line_names_the_revision_that_wrote_it():
    versions = [(1, b"a\nb\nc\n"), (2, b"a\nB\nc\nd\n"), (5, b"z\na\nB\nd\n")]
    assert blame(iter(versions)) == [(5, "z"), (1, "a"), (2, "B"), (2, "d")]


def test_a_line_that_comes_back_belongs_to_the_revision_that_brought_it_back():
    assert blame([(1, b"a\nb\n"), (2, b"a\n"), (3, b"a\nb\n")]) == [(1, "a"), (3, "b")]


def test_a_rollback_restores_each_lines_writer():
    versions = [(1, b"a\nb\n"), (2, b"a\nb\nc\n"), (4, b"a\nX\n"), (5, b"a\nb\nc\n"), (6, b"a\nX\n")]
    # Revision 3 changed another file.
    assert blame_lines(versions[:4], {5: 3}) == [(1, "a", None), (1, "b", 5), (2, "c", 5)]
    assert blame_lines(versions, {5: 3, 6: 4}) == [(1, "a", None), (4, "X", 6)]


def test_a_rollback_to_an_erased_revision_keeps_its_lines():
    assert blame_lines([(2, b"X\n"), (3, b"a\n")], {3: 1}) == [(3, "a", None)]


def test_saving_with_other_line_ends_or_encoding_claims_no_line():
    assert blame([(1, b"a\nb"), (2, "a\r\nb\r\n".encode("utf-16"))]) == [(1, "a"), (1, "b")]


def test_an_empty_or_binary_file_has_no_lines():
    assert blame([]) == blame([(1, b"a\n"), (2, b"")]) == blame([(1, bytes(100))]) == []


def test_blamed_lines_cannot_act_on_a_terminal():
    assert blame([(1, b"a\x1b[2K\n")]) == [(1, "a<U+001B>[2K")]


def test_the_blank_lines_of_a_rewritten_passage_belong_to_the_rewrite():
    def text(word):
        passage = "\n".join("".join(f"{word} {part}.{line}\n" for line in range(6)) for part in range(3))
        return ("".join(f"kept {line}\n\n" for line in range(20)) + passage).encode()

    assert [revision for revision, _ in blame([(1, text("old")), (2, text("new"))])] == [1] * 40 + [2] * 20
