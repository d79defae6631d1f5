"""Runs one eval case on the skill in SKILL_DIR, and grades the answer by the shop's own rule."""

import json
import os
import sys
from pathlib import Path

from model import answer

request = sys.stdin.read()
given = answer(Path(os.environ["SKILL_DIR"], "SKILL.md").read_text("utf-8"), request)
print(given)
print(json.dumps({"score": int(given == answer("Up to 30 days.", request))}))
