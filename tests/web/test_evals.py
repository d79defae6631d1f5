from tests.evals.support import BODY, KNOWING, SELF_GRADED, add_skill, python


def test_the_cases_stand_side_by_side_also_once_decided(repository, bot, reviewer):
    add_skill(repository)
    proposal = bot.patch("words", BODY, "Be brief.\n").id
    address = f"/proposals/{proposal}/evals"
    assert reviewer.get(address).status_code == 404
    markup = python("print('<script>x</script>')")
    repository.evaluate(proposal, runner=f"{markup} && {KNOWING}", self_graded=True)
    assert address in reviewer.get(f"/proposals/{proposal}").text
    assert "<script>x" not in reviewer.get(address).text
    repository.reject(proposal)
    page = reviewer.read(address)
    for text in (
        "Worse: 100% to 0%",
        "alpha Broke",
        "I know alpha. Proposed",
        "What is alpha?",
        "Tokens a run 80",
    ):
        assert text in page


def test_an_earlier_eval_stays_visible_and_says_that_it_no_longer_counts(repository, bot, reviewer):
    add_skill(repository)
    proposal = bot.patch("words", BODY, "Be brief.\n").id
    repository.evaluate(proposal, **SELF_GRADED)
    position = repository.review_state(proposal).checks[-1].position
    bot.patch("words", "Be brief.\n", f"Be brief.\n{BODY}", revises=proposal)
    repository.evaluate(proposal, **SELF_GRADED, runs=1)
    latest, earlier = (reviewer.read(f"/proposals/{proposal}/evals{it}") for it in ("", f"?check={position}"))
    assert ("Unclear" in latest, "Other evals: failed" in latest, "no longer" in latest) == (
        True,
        True,
        False,
    )
    assert ("Worse" in earlier, "no longer counts" in earlier) == (True, True)


def test_a_reader_cannot_see_anothers_eval_and_a_foreign_report_is_refused(repository, proposal, visitor_of):
    digest, address = repository.pending()[0].digest, f"/proposals/{proposal}/evals"
    repository.record_check(proposal, "evals", passed=True, digest=digest, report='{"cases": 3}')
    assert "has no eval's report" in visitor_of().sign_in("user:grace", "reviewer").read(address)
    reader = visitor_of().sign_in("user:rob", "reader")
    assert reader.get(address).status_code in (403, 404)
    assert "has no eval's report" not in reader.read(address)
