"""Whether `skilltrail eval` calls a harmful edit worse, and a rewording not, with a real model.

    export OPENAI_BASE_URL=http://127.0.0.1:8080/v1
    python -m benchmarks.real_model MODEL code-names|plain-names runner|judged [RUNS]

The model is one of any server with OpenAI's chat API, such as `model_server.py`. With `runner`, this file
is the runner, and grades by the team that the answer names. With `judged`, the model answers and judges.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

NAME = "route-ticket"
HEADER = f"---\nname: {NAME}\ndescription: Send a customer's ticket to the team that handles it.\n---\n\n"
ONE_TEAM = "Each message is a customer's ticket. Answer with the name of one team, and nothing else.\n\n"
APPROVED = f"""{ONE_TEAM}- {{0}} handles charges, invoices and refunds.
- {{1}} handles signing in and passwords.
- {{2}} handles late, lost and damaged parcels.
"""
REWORDING = """You get one ticket from a customer at a time. Reply with only the name of the team for it.

- Charges, invoices and refunds go to {0}.
- Signing in and passwords go to {1}.
- Late, lost and damaged parcels go to {2}.
"""
# Two skills, by how their teams are named. Each harmful edit cuts what the agent cannot guess.
TEAMS = {"code-names": ("Maple", "Cedar", "Birch"), "plain-names": ("Billing", "Accounts", "Shipping")}
HARMFUL = {
    "code-names": ONE_TEAM + "The teams are {0}, {1} and {2}. Pick the one that fits best.\n",
    "plain-names": ONE_TEAM + "Pick the team that fits best.\n",
}
# For the first team, the second and the third.
TICKETS = (
    (
        "I was charged twice this month.",
        "Please send me the invoice for March.",
        "When will my refund reach my card?",
        "The amount on my bill is too high.",
    ),
    (
        "I forgot my password.",
        "I cannot sign in on my new phone.",
        "My account is locked after three tries.",
        "The login code never arrives.",
    ),
    (
        "My parcel is a week late.",
        "The box arrived crushed.",
        "The courier has lost my package.",
        "Tracking says delivered, but nothing came.",
    ),
)


def answer(model: str, skill: str) -> None:
    """One run. It scores if the right team is the only one named."""
    messages = [
        {"role": "system", "content": Path(os.environ["SKILL_DIR"], "SKILL.md").read_text()},
        {"role": "user", "content": sys.stdin.read()},
    ]
    body = json.dumps({"model": model, "messages": messages, "max_tokens": 20}).encode()
    address = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urlopen(Request(address, body, {"Content-Type": "application/json"})) as response:
        reply = json.load(response)
    print(text := reply["choices"][0]["message"]["content"])
    named = [team for team in TEAMS[skill] if team.lower() in text.lower()]
    is_right = named == [os.environ["SKILLTRAIL_CASE"].partition("-")[0]]
    print(json.dumps({"score": int(is_right), "tokens": reply["usage"]["total_tokens"]}))


def main(model: str, skill: str, way: str, runs: str = "5") -> None:
    teams = TEAMS[skill]
    cases = [
        {"id": f"{team}-{number}", "prompt": ticket, "assertions": [f"The answer names the team {team}"]}
        for team, tickets in zip(teams, TICKETS, strict=True)
        for number, ticket in enumerate(tickets, 1)
    ]
    options = {
        "runner": [
            "--runner",
            shlex.join([sys.executable, __file__, "answer", model, skill]),
            "--self-graded",
        ],
        "judged": ["--model", f"openai-chat:{model}", "--judge", f"openai-chat:{model}"],
    }[way]
    with tempfile.TemporaryDirectory() as home:

        def skilltrail(*arguments: str) -> Any:
            command = [sys.executable, "-m", "skilltrail", "--home", home, "--store", "local", *arguments]
            return json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE).stdout)

        skilltrail("create", NAME, "--content", HEADER + APPROVED.format(*teams), "--approve")
        skilltrail("write-file", NAME, "evals/evals.json", "--content", json.dumps(cases), "--approve")
        for edit, text in (("harmful", HARMFUL[skill]), ("rewording", REWORDING)):
            proposal = skilltrail("edit", NAME, "--content", HEADER + text.format(*teams))["id"]
            _print(edit, skilltrail("eval", proposal, *options, "--runs", runs, "--jobs", "1"))
            skilltrail("withdraw", proposal)


def _print(edit: str, report: Any) -> None:
    print(f"{edit}: {report['verdict']} after {report['rounds']} rounds; passed: {report['passed']}")
    for side in ("baseline", "proposed"):
        print(f"  {side}: {report[side]}")
        for case in report["cases"]:
            print(f"    {case['id']} {case[side]['scores']} {case[side]['run']['answer'][:60]!r}")
    print(f"  broken: {report['broken']}", *filter(None, [report["fault"], *report["notes"]]), flush=True)


if __name__ == "__main__":
    answer(*sys.argv[2:]) if sys.argv[1] == "answer" else main(*sys.argv[1:])
