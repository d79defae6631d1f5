import json
import subprocess
import sys
from datetime import date
from urllib.parse import quote

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets import scanner
from skilltrail.domain.secrets.redaction import REDACTED, Rule, add_rule, redact, redact_text
from skilltrail.domain.secrets.shapes import INFIXED, LIKELY, PREFIXED
from tests.domain.made_up import OPAQUE, PASSWORD, TOKEN, armoured, made_up

TABLE_SHAPES = [
    *(prefix + shape for _, prefixes, shape in PREFIXED + LIKELY for prefix in prefixes.split()),
    *(shape for _, _, shape in INFIXED),
]
SHAPES = [
    *(
        shape.replace("\\", "")
        for shape in TABLE_SHAPES
        if not set(shape) & set("([?*") and "\\d" not in shape
    ),
    "glpat-<u27>.01.<w9>",
    "xoxb-<d12>-<d13>-<a24>",
    "xapp-1-A<U10>-<d13>-<h64>",
    "dapi<h32>-2",
    "sc_<w9>.<w4>.acc_<w12>.<b60>",
    "key-<h32>",
    "EAAG<a150>",
    "eyJ<u33>.eyJ<u60>.<u43>",
    "<a3>8Q~<a34>",
    "<a52>JQQJ99BAACYeBjFXJ3w3AAABACOG<a4>",
    "<b76>+ASt<a5>Q==",
    "<d10>:AA<u33>",
    "MT<a24>.G<u5>.<u38>",
    "hooks.slack.com/services/T<U8>/B<U10>/<a24>",
    "newvendor_sk_<a32>",
    "newvendor_live_<h40>",
]
TOKENS = [made_up(shape) for shape in SHAPES]
PLACES = [
    "I tried @, but it was refused.",
    '{"out": "first\\n@\\nlast"}',
    "/go?to=%2Fitems%3Fk%3D@%26page%3D2",
    "\x1b[32m@\x1b[0m",
    "密钥是@。",
    "<td>@</td>",
]
PASSWORD_PLACES = [
    "DEBUG=1\nDB_PASSWORD=@\nPORT=80",
    "db:\n  password: @\n",
    "password: |\n  @\n",
    '{"user": "demo", "password": "@"}',
    '"{\\"password\\":\\"@\\"}"',
    "<password>@</password>",
    '<wsse:Password Type="text">@</wsse:Password>',
    "{&quot;password&quot;:&quot;@&quot;}",
    "%7B%22password%22%3A%22@%22%7D",
    "| password | @ |",
    'variable "db_password" { default = "@" }',
    'ConvertTo-SecureString "@" -AsPlainText',
    "http -a demo:@ example.com",
    "sqlplus demo/@ as sysdba",
    '<add key="ClearTextPassword" value="@" />',
    "- name: DB_PASSWORD\n  value: @\n",
    "'password' => '@',",
    'password: str = "@"',
    "**Password:** @",
    "The password is @ for now.",
    "the password for the admin account is @.",
    "My password is “@”",
    "tool login --password @ --verbose",
    '["tool", "--password", "@"]',
    "curl -su demo:@ https://example.com",
    "mysql -u demo -p@ shop",
    "sshpass -p '@' ssh host",
    "docker login -u demo -p @ example.com",
    "redis-cli -h cache -a @ ping",
    "sqlcmd -U sa -P '@'",
    "echo '@' | sudo -S true",
    "openssl enc -passin pass:@ -in a",
    "machine example.com login demo password @",
    "CREATE USER demo IDENTIFIED BY '@';",
    "ALTER ROLE demo WITH PASSWORD '@';",
    "Server=db;Uid=demo;Pwd=@;Encrypt=yes",
    "jdbc:postgresql://db/shop?user=demo&password=@&ssl=true",
    'get(url, auth=("demo", "@"))',
]
TOKEN_PLACES = [
    "curl -H 'Authorization: Bearer @' example.com",
    "Authorization: SSWS @",
    "Authorization: @",
    "PRIVATE-TOKEN: @",
    "Cookie: theme=dark; sid=@; lang=en",
    "https://example.com/maps?key=@&zoom=2",
    "https://example.com/blob?sv=1&sig=@",
    "/go?to=%2Fme%3Faccess_token%3D@",
    "//example.com/:_authToken=@",
    'os.environ["API_KEY"] = "@"',
    'setenv("SERVICE_TOKEN", "@")',
    'apiKey := "@"',
    "STRIPE_KEY=@",
    "curl -u @: example.com",
    "gh secret set DEPLOY_TOKEN --body @",
    "vault login @",
    "https://example.com/callback?code=@&state=1",
    "<key>APIKey</key>\n<string>@</string>",
    '"refreshToken":\n  "@"',
    "SECRET_KEY_BASE=@",
    "ENV API_TOKEN @",
    "aws configure set aws_secret_access_key @",
    "My API key is @.",
    '{"api_keys": [\n  "first",\n  "@"\n]}',
]
HARMLESS = [
    "commit <h40>",
    "docker://alpine:latest@sha256:<h64>",
    "<uuid>",
    "toolu_01<a22> call_<a24> cus_<a14> chatcmpl-<a29>",
    "pk_live_<a24> cs_live_<a58> AC<h32>",
    "task-<h24> disk-<w20> cache-key-<h32>",
    "next_page_token=<a28>&idempotency_key=<uuid>&api_key_id=<a20>",
    "data:image/png;base64,<b20000>",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5<b48> demo@example.com",
    "sk-learn-compatible-estimator-wrappers hf_hub_download_with_retries_and_local_cache",
    "API_KEY=your-api-key-here TOKEN=$TOKEN SECRET=${SECRET} PASSWORD=<password> KEY_TOKEN=sk-...",
    "ghp_" + "x" * 36,
    "max_tokens=4096 token_type=bearer password_file=/run/secrets/db PWD=/home/demo",
    'api_key = os.environ["KEY"]\ntoken = tokens[0]\nsecret = base64.b64encode(raw)',
    "def login(user: str, password: str) -> Token:\n    return Client(password=password)",
    'print("Password: " + masked + "!")',
    "The password is stored in the vault. Use Bearer authentication. Password: at least 12 letters.",
    "docker login --password-stdin 123456789012.dkr.ecr.eu-west-1.amazonaws.com",
    "mkdir -p build; docker run -u 1000:1000 -p8080:80 app; mysql -u root -p shop",
    "ssh://git@example.com/a.git https://example.com:8443/users/@demo",
    "Files start with -----BEGIN PRIVATE KEY----- and end with -----END PRIVATE KEY-----.",
    armoured("CERTIFICATE"),
]


def survives(secret, text):
    return any(secret[start : start + 8] in text for start in range(len(secret) - 7))


@pytest.mark.parametrize("place", PLACES)
def test_a_vendors_token_is_removed_wherever_it_stands(place):
    assert [token for token in TOKENS if survives(token, redact_text(place.replace("@", token)))] == []


@pytest.mark.parametrize("place", PASSWORD_PLACES)
def test_a_password_is_removed_and_its_surroundings_are_kept(place):
    assert redact_text(place.replace("@", PASSWORD)) == place.replace("@", REDACTED)


@pytest.mark.parametrize("place", TOKEN_PLACES)
def test_a_token_with_no_shape_is_known_by_its_surroundings(place):
    assert redact_text(place.replace("@", OPAQUE)) == place.replace("@", REDACTED)


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: text[:30])
def test_placeholders_ids_code_and_prose_are_left_alone(text):
    assert redact_text(made_up(text)) == made_up(text)


@pytest.mark.parametrize("password", [PASSWORD, "letmein", "with@sign", quote("a/b@c#d1", safe="")])
@pytest.mark.parametrize("user", ["demo", "", "demo@example.com"])
def test_a_url_loses_its_password_and_keeps_its_host(user, password):
    url = f"postgresql://{user}:{{}}" + "@db.example.com/shop"
    assert redact_text(url.format(password)) == url.format(REDACTED)


@pytest.mark.parametrize("label", ["PRIVATE KEY", "RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
def test_a_private_key_is_removed_whole_escaped_or_cut_off(label):
    key = armoured(label)
    assert redact_text(f"before\n{key}\nafter") == f"before\n{REDACTED}\nafter"
    assert redact_text(json.dumps([key])) == json.dumps([REDACTED])
    assert redact_text(key[:200]) == REDACTED


def test_the_secret_beside_an_aws_key_id_goes_with_it():
    assert redact_text(made_up("demo,AKIA<U16>,<b40>")) == f"demo,{REDACTED},{REDACTED}"


def test_an_ampersand_inside_a_password_does_not_end_it():
    assert redact_text("DB_PASSWORD=" + "r4&&Tq&n9=x;Z\nPORT=80") == f"DB_PASSWORD={REDACTED}\nPORT=80"


def test_a_very_long_value_leaves_no_tail():
    assert redact_text(made_up("TOKEN=<a20000> next")) == f"TOKEN={REDACTED} next"


@pytest.mark.parametrize(
    "build",
    [
        lambda v: {"oauth": {"clientSecret": v}},
        lambda v: {"env": [{"name": "SERVICE_TOKEN", "value": v}]},
        lambda v: {"api_keys": [v]},
        lambda v: {"auth": ["demo", v]},
        lambda v: {"kty": "EC", "d": v},
        lambda v: {"kind": "Secret", "data": {"billing": v}},
        lambda v: ["tool", "--token", v, "--retries", 3],
        lambda v: {"secrets": {"billing": v}},
        lambda v: {"headers": [["X-Api-Key", v]]},
        lambda v: {"Authorization": f"Basic {v}"},
        lambda v: {"Cookie": f"theme=dark; sessionid={v}"},
        lambda v: ["mysql", "-u", "demo", f"-p{v}", "shop"],
    ],
)
def test_a_structure_names_its_secrets(build):
    assert redact(build(OPAQUE)) == build(REDACTED)


@pytest.mark.parametrize("password", ["secret", "abc", "otter maple violin", "пароль", 482913])
def test_whatever_stands_in_a_password_field_is_a_secret(password):
    assert redact({"password": password}) == {"password": REDACTED}
    assert redact(["login", "--password", str(password)]) == ["login", "--password", REDACTED]


def test_fields_that_only_describe_secrets_are_kept():
    value = {
        "max_tokens": 4096,
        "cached_tokens": "1234567",
        "api_key": "process.env.API_KEY",
        "tokens": ["running", "quickly"],
        "has_password": True,
        "secret_name": "prod/db/main",
        "cache_key": made_up("<h32>"),
        "password": {"type": "string", "description": "The user's password"},
    }
    assert redact(value) == value


def test_keys_that_collide_once_redacted_lose_no_entry():
    value = {TOKEN: 1, made_up("ghp_<a36>", 1): 2, f"{REDACTED} (2)": 3, 7: 4, "7": 5}
    assert list(redact(value).values()) == [1, 2, 3, 4, 5]
    assert "ghp_" not in str(redact(value))


def test_the_original_is_not_changed():
    value = {"steps": [TOKEN]}
    assert redact(value) == {"steps": [REDACTED]}
    assert value == {"steps": [TOKEN]}


def test_a_cycle_is_cut_but_a_shared_value_is_kept():
    shared = [1]
    value = {"a": shared, "b": shared}
    value["self"] = value
    assert redact(value) == {"a": [1], "b": [1], "self": "[CYCLE]"}


def test_a_value_of_any_depth_can_be_written_as_json():
    value = TOKEN
    for _ in range(5000):
        value = {"in": [value]}
    assert b"[TOO DEEP]" in orjson.dumps(redact(value))


class Hostile:
    def __str__(self):
        raise RuntimeError(TOKEN)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (TOKEN.encode() + b" \xff", f"{REDACTED} \ufffd"),
        ({TOKEN, "a"}, [REDACTED, "a"]),
        ("half \ud800", "half \ufffd"),
        ({"\ud800": 1}, {"\ufffd": 1}),
        (2**64, "18446744073709551616"),
        ([1 << 20_000], [hex(1 << 20_000)]),
        (float("nan"), None),
        ({(1, TOKEN): date(2026, 1, 2)}, {f"[1, '{REDACTED}']": "2026-01-02"}),
        (ValueError(TOKEN), REDACTED),
        (Hostile(), "[UNREADABLE Hostile]"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_json_cannot_hold_becomes_what_it_can(value, expected):
    assert orjson.loads(orjson.dumps(redact(value))) == expected


PIECES = [
    TOKEN,
    OPAQUE,
    PASSWORD,
    REDACTED,
    "password",
    "token",
    "Bearer ",
    "Cookie: ",
    "--",
    "://",
    "a",
    "1",
]


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *"=: \"'\\\n@,;[]"]), max_size=12).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    assert redact_text(redact_text(text)) == redact_text(text)


@pytest.fixture
def own_table(monkeypatch):
    monkeypatch.setattr(scanner, "_table", scanner._table)


@pytest.mark.usefixtures("own_table")
def test_users_can_add_a_rule():
    add_rule(Rule("badge", r"Badge (?P<secret>\d{6})", ("badge",)))
    add_rule(Rule("door code", r"\b\d{4}#"))
    assert redact({"note": "Badge 482913, then 7731#"}) == {"note": f"Badge {REDACTED}, then {REDACTED}"}


@pytest.mark.usefixtures("own_table")
@pytest.mark.parametrize("rule", [Rule("bad", "("), Rule("bad", "a", "abc"), Rule("bad", "a", anchored=True)])
def test_a_rule_that_cannot_work_is_refused(rule):
    with pytest.raises(InvalidInputError, match="'bad'"):
        add_rule(rule)


def test_plain_text_compiles_no_pattern():
    program = (
        "from skilltrail.domain.secrets import redaction, values\n"
        "redaction.redact_text('Fix the deploy step, which timed out')\n"
        "print(values.compiled.cache_info().currsize)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "0"
