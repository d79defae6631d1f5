"""The demo: a short story, and a lived-in store for the page. Both really use a home that is thrown away."""

from skilltrail.adapters.cli.demo.example import example_store
from skilltrail.adapters.cli.demo.story import run_demo

__all__ = ["example_store", "run_demo"]
