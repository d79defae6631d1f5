"""A log that nobody reads stops nothing."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

from skilltrail.adapters.team.log_writer import BackgroundHandler
from tests.systems import needs_signals
from tests.web.serving import served


@needs_signals
def test_a_server_answers_while_nothing_reads_its_log(home):
    with served("serve", "--log") as server:
        for _ in range(1_000):
            with build_opener(ProxyHandler({})).open(f"{server.address}/health", timeout=20) as answer:
                assert answer.status == 200
    assert server.output.count('"route":"/health"') == 1_000


def test_lines_past_the_limit_are_dropped_and_counted():
    reading, writing = os.pipe()
    handler = BackgroundHandler(writing)
    for number in range(20_000):
        handler.handle(logging.makeLogRecord({"msg": f"{number:0100}"}))
    with open(reading) as pipe, ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.readlines)
        handler.close()
        os.close(writing)
    notices = [line for line in read.result() if "dropped" in line]
    assert notices
    assert len(read.result()) - len(notices) + sum(int(line.split()[0]) for line in notices) == 20_000
