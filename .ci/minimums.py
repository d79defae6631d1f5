"""Prints the constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import re
import sys
import tomllib
from pathlib import Path

TOOLS = ("test", "lint")

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [needs for extra, needs in project["optional-dependencies"].items() if extra not in TOOLS]
for requirement in (it for needs in (project["dependencies"], *extras) for it in needs):
    if found := re.match(r"([\w.-]+)(?:\[.*\])?[>=]=([\d.]+)", requirement):
        print("==".join(found.groups()))
    elif not requirement.startswith(f"{project['name']}["):
        sys.exit(f"{requirement} declares no minimum; write it like name>=1.2.")
