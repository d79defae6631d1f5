"""A server's Prometheus metrics. They name no skill and no actor; docs/how-to/monitor.md lists them."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.responses import Response

from skilltrail.adapters.team.access import SAFE_HEADERS, ApiCall
from skilltrail.domain.clock import seconds_since
from skilltrail.repository import SkillRepository

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_REQUEST_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30)
_LAG_BUCKETS = (0.025, 0.1, 0.25, 1, 5, 30, 300, 3_600)


class Metrics:
    """What this process has measured, and the store's figures, which are read at each scrape."""

    def __init__(self, repository: SkillRepository) -> None:
        self._monitor = repository.monitor()
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "skilltrail_request_duration_seconds",
            "The time until an answer began.",
            ["method", "route", "status"],
            buckets=_REQUEST_BUCKETS,
            registry=registry,
        )
        self.open_requests = Gauge(
            "skilltrail_open_requests", "Requests that have not ended, such as streams.", registry=registry
        )
        self._follower_lag = Histogram(
            "skilltrail_follower_lag_seconds",
            "The age of the oldest event in each batch that a follower was handed.",
            buckets=_LAG_BUCKETS,
            registry=registry,
        )

    def handed_to_follower(self, timestamp: str) -> None:
        """Notes that a stream or a waiting replica got the events from this time on."""
        self._follower_lag.observe(seconds_since(timestamp))

    def scrape(self, _: ApiCall) -> Response:
        """Every metric, in Prometheus's text format."""
        return Response(generate_latest(self._registry), 200, SAFE_HEADERS, MEDIA_TYPE)

    def collect(self) -> Iterator[Metric]:
        """The store's figures. Every server of one store gives the same."""
        now = self._monitor.read()
        yield GaugeMetricFamily("skilltrail_history_position", "Events in the history.", now.position)
        yield GaugeMetricFamily("skilltrail_queue_depth", "Proposals that wait.", now.pending)
        age = seconds_since(now.oldest_pending_at) if now.oldest_pending_at else 0
        yield GaugeMetricFamily("skilltrail_queue_age_seconds", "How long the oldest one has waited.", age)
        yield CounterMetricFamily("skilltrail_uses", "Uses of skills.", now.uses)
        outcomes = {"succeeded": now.successes, "failed": now.failures}
        yield _by("outcome", outcomes, CounterMetricFamily, "skilltrail_outcomes", "How uses came out.")
        yield _by("decision", now.decisions, CounterMetricFamily, "skilltrail_decisions", "On proposals.")
        for field, name, meaning in (
            ("lag", "lag_events", "Events that a webhook has not caught up with."),
            ("lag_seconds", "lag_seconds", "The age of the first of those."),
            ("failures", "failures", "Attempts that have failed since the last delivery."),
        ):
            values = {webhook.id: getattr(webhook, field) for webhook in now.webhooks}
            yield _by("webhook", values, GaugeMetricFamily, f"skilltrail_webhook_{name}", meaning)


def _by(
    label: str,
    values: dict[str, int],
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
) -> Metric:
    family = kind(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
