"""How long `skilltrail serve` takes to answer, with every real skill, 100,000 events and a full queue.

python -m benchmarks.pages DATA_DIR [HOME]

Give HOME to keep the store for another run. Times are the client's, over HTTP. Each address is asked for
once, so a skill or a proposal is timed at its first look.
"""

from __future__ import annotations

import html
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from itertools import count, cycle, islice
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

from benchmarks.data import rows
from skilltrail import SkillError, SkillRepository
from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.limits import WRITTEN
from skilltrail.domain.names import is_name
from skilltrail.domain.text.document import read_document
from skilltrail.domain.tree import DOCUMENT, File
from skilltrail.service.tracing import record_outcome, record_use

EVENT_TYPES = 100_000
SAMPLE = 200
BUSY_REVISIONS = 200
TARGET_MS = 100
# From what nearly every skill has, in its name or in any file, to what none has.
SEARCHED = ("e", "use", "note", "file", "error handling", "docker", "pdf", "kubernetes helm", "zzyzx")


def fill_library(repository: SkillRepository, texts: dict[str, str]) -> None:
    def land(batch: Iterator[commands.AnyCommand]) -> None:
        while some := list(islice(batch, 500)):
            for result in repository._library.execute(some):
                if isinstance(result, SkillError):
                    raise result

    landing = {"mode": "approve", "allow_secrets": True, "reason": "For the benchmark."}
    land(
        commands.Import(name=name, files={DOCUMENT: File(text.encode())}, source="data", **landing)
        for name, text in texts.items()
    )
    names = [skill.name for skill in repository.active()]
    land(
        commands.Edit(name=names[0], content=f"{texts[names[0]]}\n{steps(number)}", **landing)
        for number in range(1, BUSY_REVISIONS)
    )
    notes = (
        commands.WriteFile(name=name, file_path="references/notes.md", content=f"Note {number}.\n", **landing)
        for name, number in zip(cycle(names), count())
    )
    land(islice(notes, (EVENT_TYPES - repository._library.views.position()) // 3 + 1))
    land(commands.Archive(name=name, **landing) for name in names[-60:])
    for revision in (1, BUSY_REVISIONS):
        repository.promote(f"{names[0]}@{revision}", "production", approve=True)
    busy = repository.find(names[0])
    for number in range(2_000):
        use = record_use(repository._library, busy.key, 1 + number % busy.revision, busy.tree)
        record_outcome(repository._library, use, succeeded=number % 7 > 0, duration_ms=10)


def renamed(text: str, name: str) -> str:
    """Names repeat in the data, and a few files have no frontmatter that can be read."""
    text = re.sub(r"(?m)^name:[^\r\n]*", f"name: {name}", text, count=1)
    with suppress(SkillError):
        if read_document(text.encode(), name).name == name:
            return text
    return f"---\nname: {name}\n---\n{text}"


def steps(number: int) -> str:
    return "".join(f"Check step {step}.\n" for step in range(number))


def fill_queue(repository: SkillRepository, texts: dict[str, str]) -> None:
    """Half are edits, and half new skills that are copies of real ones."""
    agent = repository.acting_as(Actor("agent:bench"))
    names = [
        skill.name
        for skill in repository.active()
        if 0 < len(texts.get(skill.name, "")) < WRITTEN.document / 2
    ]
    for number, name in enumerate(random.Random(1).sample(names, 500)):
        if len(repository._library.views.proposals.all()) == 100:
            return
        text = texts[name].replace(" the ", " this ", 20)
        files = {DOCUMENT: File(renamed(text, f"copy-{number}").encode())}
        copy = commands.Import(name=f"copy-{number}", files=files, source="data")
        agent._library.execute([copy if number % 2 else commands.Edit(name=name, content=text)])


class Browser:
    def __init__(self, link: str) -> None:
        url = urlsplit(link)
        self._connection = HTTPConnection(url.netloc)
        self._headers = {"Content-Type": "application/x-www-form-urlencoded"}
        self._cookies, self.text = SimpleCookie(), ""
        self.visit(f"/?{url.query}")

    def visit(self, address: str, form: dict[str, str] | None = None) -> float:
        """Milliseconds."""
        start = time.perf_counter()
        self._connection.request("POST" if form else "GET", address, form and urlencode(form), self._headers)
        answer = self._connection.getresponse()
        body = answer.read()
        taken = (time.perf_counter() - start) * 1e3
        if answer.status >= 400:
            raise SystemExit(f"{address} answered {answer.status}.")
        for cookie in answer.headers.get_all("Set-Cookie", ()):
            self._cookies.load(cookie)
        self._headers["Cookie"] = "; ".join(f"{name}={it.coded_value}" for name, it in self._cookies.items())
        self.text = body.decode(errors="replace")
        return taken

    def hidden_fields(self) -> dict[str, str]:
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.text))

    def close(self) -> None:
        self._connection.close()


@contextmanager
def served(home: Path) -> Iterator[Browser]:
    command = [sys.executable, "-m", "skilltrail", "--home", str(home), "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with closing(Browser(re.findall(r"http\S+", server.stdout.readline())[0])) as browser:
                yield browser
        finally:
            server.terminate()


def report(page: str, times: Sequence[float]) -> None:
    slow = sum(taken >= TARGET_MS for taken in times)
    print(f"{page:36}{len(times):6}{statistics.median(times):9.1f}{max(times):9.1f}{slow:7}", flush=True)


def measure(browser: Browser, names: list[str], largest: str, ids: list[str], tasks: list[str]) -> None:
    print(f"{'page':36}{'asked':>6}{'median':>9}{'slowest':>9}{f'>={TARGET_MS}':>7}")
    report("queue, just after the start", [browser.visit("/")])
    report("search, just after the start", [browser.visit("/skills?q=first")])
    start, meanwhile = time.perf_counter(), []
    while not meanwhile or "Verifying" in browser.text:
        time.sleep(0.2)
        meanwhile.append(browser.visit("/audit"))
    report(f"audit, during verify ({time.perf_counter() - start:.0f} s)", meanwhile)
    if "The history verifies" not in browser.text:
        raise SystemExit("The history does not verify.")
    sample = random.Random(2).sample(names[1:], SAMPLE)
    tabs = ("/files", "/timeline", "/blame", "/revisions/1", "/rollback")
    tabs += ("/compare", "/uses", "/channels", "/promote?channel=production", "/edit", "/add", "/download")
    tabs += ("?revision=1", "/files?source=1", "/archive", "/suspend")
    filters = ("actor=nobody", "event=rejected", "event=approved", "since=yesterday", "before=50000")
    pages = {
        "queue": [f"/?page={number}" for number in range(1, 5)],
        "proposal": [f"/proposals/{it}" for it in ids],
        "editor": [f"/proposals/{it}/edit" for it in ids],
        "library": [f"/skills?page={number}" for number in range(1, 143, 3)],
        "archive": ["/archive", "/archive?page=2", "/archive?q=z"],
        "search": [f"/skills?q={quote(task[:200])}" for task in tasks[:SAMPLE]],
        "search, for a word or two": [f"/skills?q={quote(words)}" for words in SEARCHED],
        "policy, new skill": ["/policy", "/new"],
        "taking a promotion back": [f"/skills/{names[0]}/demote?channel=production"],
        "largest skill, each tab": [f"/skills/{largest}{tab}" for tab in ("", *tabs)],
        f"{BUSY_REVISIONS} revisions, each tab": [f"/skills/{names[0]}{tab}" for tab in ("", *tabs)],
        "skill": [f"/skills/{name}" for name in names[1:] if name != largest],
        **{f"skill{tab}": [f"/skills/{name}{tab}" for name in sample] for tab in tabs},
        "audit": [f"/audit?{query}" for query in (*filters, *(f"name={name}" for name in sample[:20]))],
    }
    for page, addresses in pages.items():
        report(page, [browser.visit(address) for address in addresses])
    approvals, queues = [], []
    for proposal_id in ids[:10]:
        browser.visit(f"/proposals/{proposal_id}")
        approvals.append(browser.visit(f"/proposals/{proposal_id}/approve", browser.hidden_fields()))
        queues.append(browser.visit("/"))
    report("approving", approvals)
    report("queue, just after approving", queues)
    edits, searches = [], []
    for name in sample[:10]:
        browser.visit(f"/skills/{name}/add")
        action = html.unescape(re.findall(r'id="change" method="post" action="([^"]*)"', browser.text)[0])
        typed = {"folder": "references", "name": f"{time.time_ns()}.md", "file-text": "New.", "approve": "1"}
        edits.append(browser.visit(action, browser.hidden_fields() | typed))
        searches.append(browser.visit("/skills?q=docker"))
    report("adding a file", edits)
    report("search, just after a change", searches)


def main(data: Path, home: Path) -> None:
    texts = {}
    for number, row in enumerate(rows(data, "skills")):
        name = row["folder"] if is_name(row["folder"]) else f"skill-{number}"
        texts[name] = renamed(row["text"], name)
    with SkillRepository(home=home, store="local", approved_only=True) as repository:
        if not repository._library.views.position():
            fill_library(repository, texts)
        fill_queue(repository, texts)
        names = [skill.name for skill in repository.active() if skill.name in texts]
        ids = [view.id for view in repository._library.views.proposals.all()]
        skills = len(repository.active()) + len(repository.archived())
        print(f"{skills:,} skills, {repository._library.views.position():,} events, {len(ids)} pending")
    largest = max(names, key=lambda name: len(texts[name]))
    print(f"the largest SKILL.md has {len(texts[largest].encode()):,} bytes")
    start = time.perf_counter()
    with served(home) as browser:
        print(f"the server was ready in {time.perf_counter() - start:.1f} s")
        measure(browser, names, largest, ids, [row["text"] for row in rows(data, "tasks")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch))
