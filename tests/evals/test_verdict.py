from itertools import combinations, product

import pytest

from benchmarks.verdicts import simulate
from skilltrail.domain.evals.permutation import p_values
from skilltrail.domain.evals.verdict import CaseScores, Ruling, decide


def test_the_p_values_are_those_of_dealing_out_every_way():
    cases = [([1, 0.5, 1], [0.25, 0.5]), ([0, 1], [0, 0, 0.75]), ([], [1])]
    observed = sum(sum(new) for _, new in cases)
    totals = [
        sum(map(sum, deal)) for deal in product(*(combinations(old + new, len(new)) for old, new in cases))
    ]
    lower = (sum(total < observed for total in totals) + totals.count(observed) / 2) / len(totals)
    assert p_values(cases) == pytest.approx((1 - lower, lower))


def test_an_unchanged_skill_is_seldom_called_better_or_worse():
    rates = simulate(10, 0.8, 0.8, trials=1_500)
    assert max(rates.better, rates.worse) <= 0.05
    assert rates.mean_rose > 0.4


def test_a_low_limit_on_runs_gives_no_more_false_verdicts():
    rates = simulate(4, 0.5, 0.5, trials=1_500, scoring="any from 0 to 1", most_rounds=2)
    assert max(rates.better, rates.worse) <= 0.05


def test_a_large_fall_is_caught_and_soon():
    rates = simulate(10, 0.8, 0.5, trials=1_500)
    assert rates.worse >= 0.9
    assert rates.rounds <= 3.5


def test_a_clear_verdict_needs_one_round():
    assert decide([CaseScores([1], [0])] * 10, 1, 5) == Ruling("worse", True)
    assert decide([CaseScores([0], [1])] * 10, 1, 5) == Ruling("better", True)
    assert decide([CaseScores([0], [1])] * 2, 1, 5) == Ruling("unclear", False)


def test_a_run_that_fails_is_neither_a_win_nor_a_loss():
    ruling = decide([CaseScores([1, None, 1], [None, 1, 1])] * 10, 3, 3)
    assert (ruling.verdict, ruling.passed) == ("unclear", True)


def test_a_change_cannot_win_by_crashing_where_it_would_lose():
    def after(rounds):
        wins, crashes = CaseScores([0] * rounds, [1] * rounds), CaseScores([1] * rounds, [None] * rounds)
        return decide([wins] * 8 + [crashes] * 2, rounds, 5)

    assert not after(1).is_final
    assert (after(3).verdict, after(3).passed) == ("unclear", False)
    assert "Clearly more runs fail with the change: 30 of 30" in after(3).fault


def test_too_few_finished_runs_fail_the_check_and_none_stop_it():
    ruling = decide([CaseScores([1, None, None], [1, None, None])] * 10, 3, 5)
    assert (ruling.passed, ruling.is_final) == (False, False)
    assert decide([CaseScores([None], [None])], 1, 5).is_final


@pytest.mark.parametrize(
    ("baseline", "proposed", "broke"),
    [
        ([1, 1, 1, 1], [0, 0, 1, 0], True),
        ([1, 1], [0.75, 0.75], True),
        ([1, 1], [None, None], True),
        ([1, 1, 1, 1], [1, 1, 0, 1], False),
        ([0, 0], [None, None], False),
        ([None], [0], False),
    ],
)
def test_which_cases_broke(baseline, proposed, broke):
    assert CaseScores(baseline, proposed).broke is broke
