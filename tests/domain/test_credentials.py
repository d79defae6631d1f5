import pytest

from skilltrail.domain.secrets import scanner
from skilltrail.domain.secrets.credentials import Credential, find_credentials, find_unmistakable
from skilltrail.domain.secrets.redaction import Rule, add_rule
from tests.domain.made_up import OPAQUE, PASSWORD, TOKEN, armoured, made_up


def test_a_credential_is_named_by_line_and_kind():
    text = f"# Deploy é\r\n\r\nGITHUB_TOKEN={TOKEN}\npassword: {PASSWORD}\n{armoured('EC PRIVATE KEY')}"
    assert find_credentials(text) == [
        Credential(3, "GitHub token", certain=True),
        Credential(4, "password or token", certain=False),
        Credential(5, "private key", certain=True),
    ]
    assert [found.line for found in find_unmistakable(text)] == [3, 5]


def test_a_value_known_only_by_its_name_is_never_unmistakable():
    assert find_unmistakable(f"API_KEY={OPAQUE}") == []


def test_a_token_inside_a_longer_secret_is_still_unmistakable():
    assert find_credentials(f'password="demo:{TOKEN}"') == [Credential(1, "GitHub token", certain=True)]


@pytest.mark.parametrize("length", [20, 5000])
def test_a_token_is_found_in_an_address_of_any_length(length):
    address = f"https://example.com/{made_up(f'<a{length}>')}/sign-in:{TOKEN}"
    assert find_unmistakable(address) == [Credential(1, "GitHub token", certain=True)]


@pytest.mark.parametrize(
    "example",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "sk-" + "x" * 48,
        "sk-ant-api03-" + "put-the-key-from-the-console-in-this-place",
        "ghp_" + "1234567890abcdefghijklmnopqrstuvwxyz",
        "ghp_" + "a1" * 18,
        made_up("eyJ<a33>.eyJ<a71>.") + "SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV_adQssw5c",
        armoured("RSA PRIVATE KEY", "MIIEpAIBAAKCAQEA..."),
        armoured("RSA PRIVATE KEY", made_up("<b64>\n...")),
        armoured("PRIVATE KEY", "<your key>"),
    ],
    ids=lambda example: example[:12],
)
def test_an_example_from_documentation_is_not_unmistakable(example):
    assert find_unmistakable(example) == []


def test_a_tutorials_password_is_not_worth_a_warning():
    assert find_credentials("POSTGRES_PASSWORD: postgres\nADMIN_PASSWORD=admin123") == []


def test_a_users_rule_can_make_a_token_unmistakable(monkeypatch):
    monkeypatch.setattr(scanner, "_table", scanner._table)
    add_rule(Rule("Acme key", r"acme-\d{6}", ("acme-",), certain=True))
    assert find_unmistakable("\nuse acme-482913") == [Credential(2, "Acme key", certain=True)]
