"""Made-up secrets, built at run time so that no scanner finds one in the repository."""

import re
from random import Random

from skilltrail.domain.secrets.shapes import ALPHABETS

_LETTERS = {name: re.findall(pattern, "".join(map(chr, range(128)))) for name, pattern in ALPHABETS.items()}
_LETTERS["p"] = _LETTERS["u"]
_LETTERS["b"] = [*_LETTERS["a"], "+", "/"]


def made_up(shape, seed=0):
    """`ghp_<a36>` becomes `ghp_` and 36 random letters and digits."""
    random = Random(f"{shape}{seed}")
    shape = shape.replace("<uuid>", "<h8>-<h4>-<h4>-<h4>-<h12>")
    return re.sub(
        r"<(\w)(\d+)[\d,+]*>", lambda part: "".join(random.choices(_LETTERS[part[1]], k=int(part[2]))), shape
    )


def armoured(label, body=None):
    body = body or "\n".join(made_up("<b64>", line) for line in range(4))
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----"


TOKEN = made_up("ghp_<a36>")
OPAQUE = made_up("<a40>")
PASSWORD = made_up("<a9>!<d2>*<a3>")
