import pytest


@pytest.mark.parametrize(
    ("body", "arguments", "result"),
    [
        ("Keep it under $5.", "", "Keep it under $5."),
        ("Keep it under $5.", "lunch", "Keep it under $5.\n\nARGUMENTS: lunch"),
        ("Buy $0 for under $5, or $ARGUMENTS[2].", "tea", "Buy tea for under $5, or $ARGUMENTS[2]."),
        (r"Print \$1 of $1.", "a b", "Print $1 of b."),
        (r"It costs \$1.50.", "a b", "It costs $1.50.\n\nARGUMENTS: a b"),
        (r"\$ARGUMENTS in \${CLAUDE_SKILL_DIR}", "", "$ARGUMENTS in ${CLAUDE_SKILL_DIR}"),
        (r'echo "\$HOME" C:\\$0', "a", r'echo "\$HOME" C:\\a'),
        ("Say $0 and $1.", r"'\$1' '$0'", r"Say \$1 and $0."),
    ],
)
def test_only_a_placeholder_that_has_an_argument_is_filled_in(repository, manager, body, arguments, result):
    repository.create("buy", body, description="Buy.", approve=True)
    manager.reload()
    assert manager.invoke("buy", arguments) == result
