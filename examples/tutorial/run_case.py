"""Runs one eval case on the skill in SKILL_DIR, and grades the answer by the shop's own rule."""

import json
import os
import sys
from pathlib import Path

from model import answer

request = sys.stdin.read()
# Empty for "no skill", which a new skill or a first promotion is compared with.
folder = os.environ["SKILL_DIR"]
given = answer(Path(folder, "SKILL.md").read_text("utf-8") if folder else "", request)
print(given)
print(json.dumps({"score": int(given == answer("Up to 30 days.", request))}))
