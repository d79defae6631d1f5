from random import Random

import pytest

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.patterns import Pattern, Rejections, mine, plan_queue
from skilltrail.domain.learning.runs import Run, RunStep, check_tool_name
from skilltrail.domain.learning.tallies import MAX_TALLIES, Evidence, Tally, should_wake, tally_run, to_forget


class Agent:
    """A run is written one letter a call. A capital is a failed call, and a space starts a turn."""

    def __init__(self, *runs):
        self.table, self.runs = {}, 0
        self.does(*runs)

    def does(self, *runs, succeeded=True):
        for text in runs:
            self.runs += 1
            calls = tuple(
                RunStep(letter.lower(), succeeded=letter.islower(), turn=turn)
                for turn, word in enumerate(text.split())
                for letter in word
            )
            self.record(tally_run(Run(f"run-{self.runs}", calls, succeeded)))
        return self

    def record(self, tallies):
        updated = [self.table.pop(new.steps).plus(new) if new.steps in self.table else new for new in tallies]
        self.table.update((tally.steps, tally) for tally in updated)
        for steps in to_forget(list(reversed(self.table.values()))):
            del self.table[steps]

    def mine(self, min_runs=3, **decided):
        decided = {name: [tuple(word) for word in words.split()] for name, words in decided.items()}
        return mine(self.table.values(), min_runs=min_runs, **decided)

    def learns(self, **options):
        return ["".join(pattern.steps) for pattern in self.mine(**options)]


def plan(pending, mined):
    patterns = [Pattern(tuple(word), Evidence(5, 5, 5, ())) for word in mined]
    propose, supersede = plan_queue([tuple(word) for word in pending], patterns)
    return ["".join(pattern.steps) for pattern in propose], ["".join(steps) for steps in supersede]


TEN_PAIRS = ["ab", "cd", "ef", "gh", "ij", "kl", "mn", "op", "qr", "st"]


@pytest.mark.parametrize("run", ["ab", "abc", "ababc", "abcabc", "abcdefgh"])
def test_five_identical_runs_give_exactly_one_pattern(run):
    assert Agent(*[run] * 5).learns() == [run]


def test_repeats_are_merged_and_count_as_calls_saved():
    [pattern] = Agent("abc", "abbc", "abbbc", "aabc").mine()
    assert pattern == (tuple("abc"), Evidence(4, 4, 2 + 3 + 4 + 3, ("run-2", "run-3", "run-4")))


def test_a_habit_is_found_inside_runs_that_differ():
    assert Agent("xabc", "abcy", "zabcw", "abc", "vabc").learns() == ["abc"]


def test_a_flow_too_long_for_one_skill_is_covered_by_two():
    assert "".join(sorted(Agent(*["abcdefghijkl"] * 5).learns())) == "abcdefghijkl"


@pytest.mark.parametrize(
    "runs", [["abc"] * 2, ["ab ab ab ab abc abd"], ["aaaa"] * 5, ["a b c"] * 5, ["aBc"] * 5, [""] * 5]
)
def test_coincidences_single_tools_and_broken_stretches_are_not_proposed(runs):
    assert Agent(*runs).learns() == []


def test_a_pattern_of_failed_runs_alone_is_not_proposed():
    assert Agent().does(*["abc"] * 9, succeeded=False).learns() == []


def test_failed_runs_and_failed_calls_count_against_the_success_rate():
    agent = Agent(*["abc"] * 6, "abC").does("abc", "abc", "abC", succeeded=False)
    [(_, evidence)] = agent.mine()
    assert (evidence.runs, evidence.success_rate) == (10, 0.6)


def test_a_part_is_proposed_only_if_it_recurs_by_itself():
    assert Agent(*["abc"] * 9, "ab").learns() == ["abc"]
    assert Agent(*["abc"] * 9, *["ab"] * 3).learns() == ["abc", "ab"]


def test_a_part_that_two_longer_patterns_account_for_is_dropped():
    assert Agent(*["abc"] * 5, *["abd"] * 5).learns() == ["abc", "abd"]


def test_the_ten_that_save_most_are_chosen_best_first():
    agent = Agent(*["yz"] * 3, *(pair for place, pair in enumerate(TEN_PAIRS) for _ in range(20 - place)))
    assert agent.learns() == TEN_PAIRS


def test_savings_that_an_approved_skill_already_makes_do_not_count():
    assert Agent(*["abc"] * 9, *["xy"] * 3).learns(approved="abc") == ["xy"]


@pytest.mark.parametrize("run", ["abc", "abbbc", "xabc", "abcx", "axbc", "acb", "abcabc", "ababc"])
def test_a_rejection_silences_its_variants_and_their_parts(run):
    assert Agent(*[run] * 50).learns(rejected="abc") == []


def test_a_rejection_leaves_what_has_evidence_of_its_own():
    assert Agent(*["abc"] * 9, *["ab"] * 4, *["cxy"] * 3).learns(rejected="abc") == ["ab", "cxy"]


def test_a_rejection_leaves_the_rest_of_a_long_flow():
    assert Agent(*["abcdefghijkl"] * 5).learns(rejected="abcdefgh") == ["ijkl"]


@pytest.mark.parametrize(
    ("steps", "trivial"),
    [("dcba", True), ("abd", True), ("abxcd", True), ("ab", False), ("abcx", False), ("abcdxy", False)],
)
def test_a_trivial_variant_reorders_adds_or_drops_a_step(steps, trivial):
    assert Rejections([tuple("abcd")]).rule_out(tuple(steps)) is trivial


def test_mining_wakes_at_five_similar_runs_and_ever_more_rarely():
    woke_at = [0]
    for runs in range(1, 100):
        woke_at += [runs] * should_wake(runs, woke_at[-1], 5)
    assert woke_at[1:] == [5, 8, 12, 18, 27, 41, 62, 93]


def test_a_higher_threshold_holds_back_new_patterns_but_keeps_pending_ones():
    assert Agent(*["ab"] * 4, *["cd"] * 4).learns(min_runs=5, pending="ab") == ["ab"]


def test_a_pending_pattern_gives_way_only_to_a_clearly_better_one():
    agent, pending = Agent(*TEN_PAIRS * 10, *["yz"] * 11), " ".join(TEN_PAIRS)
    assert plan(TEN_PAIRS, agent.learns(pending=pending)) == ([], [])
    assert plan(TEN_PAIRS, agent.does(*["yz"] * 5).learns(pending=pending)) == (["yz"], ["st"])


def test_a_pending_pattern_is_superseded_by_its_longer_form_but_not_by_a_stranger():
    assert plan(["ab", "xy"], ["abc"]) == (["abc"], ["ab"])


def test_the_table_stays_bounded_and_keeps_old_habits_while_learning_new_ones():
    random, agent = Random(0), Agent(*["abc"] * 30)
    for number in range(100):
        agent.does("".join(random.choices("defghijklmnopqrstuvw", k=30)))
        if number > 50 and number % 10 == 0:
            agent.does("xxxxxyz")
    assert len(agent.table) <= MAX_TALLIES
    assert {"abc", "xyz"} <= set(agent.learns())


def test_the_order_of_the_table_makes_no_difference():
    random = Random(1)
    agent = Agent(*("".join(random.choices("abcde", k=6)) for _ in range(200)))
    assert mine(reversed(agent.table.values())) == agent.mine() != []


def test_a_tally_survives_json():
    tallies = list(Agent("abbc", "abC").table.values())
    assert [Tally.from_json(tally.to_json()) for tally in tallies] == tallies


@pytest.mark.parametrize("name", [None, 7, "", " ", "a\nb", "a\x1b[2J", "\ud83d", "x" * 201])
def test_a_tool_name_is_short_printable_text(name):
    with pytest.raises(InvalidInputError, match="not a tool's name"):
        check_tool_name(name)
