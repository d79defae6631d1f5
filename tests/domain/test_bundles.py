import pytest

from skilltrail.domain.bundles import Bundle, expand, read_bundle
from skilltrail.domain.errors import InvalidInputError, NotFoundError

CLEAN = "name: backend\ndescription: Café work\nskills:\n  - tests\n  - '@base'\ninstruction: Be brief.\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("skills", "members").encode(),
        CLEAN.replace("name: backend\n", "").encode(),
        CLEAN.replace("  -", "\t-").encode(),
        CLEAN.replace("'@base'", "@base  # shared").encode(),
        CLEAN.replace("'@base'", "@base").replace("  -", "-").encode(),
        CLEAN.replace("\n  - tests\n  - '@base'", " [tests, @base] # shared").encode(),
        CLEAN.replace("\n  - tests\n  - '@base'", " tests, @base").encode(),
        f"---\n{CLEAN}---\n".encode(),
    ],
)
def test_a_bundle_reads_the_same_however_it_was_typed(content):
    assert read_bundle(content, "backend") == Bundle("backend", "Café work", ("tests", "@base"), "Be brief.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name: x\nskils: [a]", "no 'skills'"),
        (b"skills: {a: b}", "not a list of names"),
        (b"- a\n- b", "not 'key: value'"),
        (b"skills: " + b"[" * 100, "nested more than"),
        (b"skills: [caf\xe9]", "not Unicode"),
    ],
)
def test_a_broken_bundle_is_refused_with_its_cause(content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_bundle(content, "x")


def test_bundles_expand_in_order_without_repeats_even_in_a_cycle():
    bundles = {"a": Bundle("a", skills=("one", "@b", "three")), "b": Bundle("b", skills=("two", "@a", "one"))}
    assert expand(["zero", "@a", "two", "@b"], bundles) == ["zero", "one", "two", "three"]


def test_bundles_nest_to_any_depth():
    bundles = {str(n): Bundle(str(n), skills=(f"@{n + 1}" if n < 2000 else "deep",)) for n in range(2001)}
    assert expand(["@0"], bundles) == ["deep"]


def test_an_unknown_bundle_is_named_with_the_known_ones():
    with pytest.raises(NotFoundError, match="no bundle '@gone'; choose from @a"):
        expand(["@a"], {"a": Bundle("a", skills=("@gone",))})
