"""Secrets that a neighbour, a tag, a flag or a longer name labels."""

import json

import pytest

from pytest_uaef.privacy import Redactor

SECRET = "Vu7Ts6Rq5Po4Nm3"
# Joined here, so that secret scanners do not take this file for a leak.
KEY = "sk-proj-" + "Qx7mB2vK9pL4" * 2

# The secret stands in place of §.
DATA = [
    {"environment": [{"name": "DB_PASSWORD", "value": "§"}, {"name": "MODE", "value": "fast1"}]},
    [{"value": "fast1", "key": "mode"}, {"value": "§", "key": "api_key"}],
    {"Name": "/shop/db/password", "Type": "SecureString", "Tags": [{"a": 1}], "Value": "§"},
    {"ParameterKey": "DBPassword", "ParameterValue": "§"},
    {"header": "X-Api-Key", "values": ["§"]},
    {"key": "Authorization", "value": {"stringValue": "Basic §"}},
    {"field": "password", "note": "long " * 100, "newValue": "§"},
    {"headers": [["Accept", "text/html"], ["Authorization", "Basic §"]]},
    ["password", "§"],
    {"secrets": {"billing": "§", "region": "useast1a"}},
    {"columns": ["id", "password"], "rows": [[1, "§"]]},
    [["id", "role", "api_key"], [1, "admin", "§"]],
    {"rawHeaders": ["Host", "example.com", "X-Api-Key", "§"]},
    {"args": ["psql", "--password", "§", "shop"]},
    {"args": ["curl", "-u", "ann:§", "http://127.0.0.1/"]},
    {"args": ["mysql", "-uroot", "-p§"]},
    *(
        {key: "§"}
        for key in [
            *["password_confirmation", "passwordHash", "new_password_again", "PGPASSWORD"],
            *["API_KEY_BILLING", "SecretString", "password_for_admin", "db_pass", "token_value"],
            *["reset_password_token", "private_key_pem"],
        ]
    ),
]
TEXTS = [
    *[
        "login ann password §",
        "aws configure set aws_secret_access_key §",
        "| password | § |",
        "password: |\n  §\nmode: fast",
    ],
    *["password: \x1b[1;32m§\x1b[0m", '\x1b[34m"password"\x1b[0m: \x1b[32m"§"\x1b[0m'],
    *["\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=§", "token=\\033[1m§\\033[0m"],
    *["<password>§</password>", '<a:Password Type="text">\n  §\n</a:Password>'],
    *["<secret><![CDATA[§]]></secret>", '<user password="§"/>', '<password value="§"/>'],
    *['<add key="ApiKey" value="§"/>', '<add value="§" name="db.password"/>'],
    *['<entry key="password">§</entry>', "<name>password</name> <value>§</value>"],
    *["<key>Password</key><string>§</string>", '<input type="password" value="§">'],
    "env:\n- name: MODE\n  value: fast1\n- name: DB_PASSWORD\n  value: §\n",
    *["Name=password,Value=§", "Header(name='Authorization', value='Bearer §')"],
    *["psql --password §", "gh --token=§ x", "x --api-key '§' -v", "x --db-pass \\\n  §"],
    *["curl -u ann:§ http://127.0.0.1/", "curl --user 'ann:§'", "curl -uann:§"],
    *["mysql -u root -p§ shop", "mysqldump -p'§'", "sshpass -p § ssh -p 2222 host"],
    *["docker login -u ann -p §", "redis-cli -a § ping", "sqlcmd -U sa -P §"],
    *["openssl rsa -passin pass:§", "smbclient -U ann%§", "keytool -storepass §"],
    *["password_confirmation=§&x=1", "Password again: §", "CREATE USER a IDENTIFIED BY '§';"],
]
HARMLESS = [
    {"command": "psql --password", "exit_code": 1},
    {"password_length": "12", "password_policy": "Strong2024", "secret_name": "Shop-a1b2c3"},
    {
        "password_changed": "2024-05-20T10:00:00Z",
        "token_type": "Bearer12",
        "api_key_id": "Ab12Cd34",
    },
    {"required": ["password", "email"], "enum": ["api_key", "oauth"], "a": ["token", "expires"]},
    {"required": ["first_name", "last_name"], "rows": [["password", "username"]]},
    [{"name": "password", "type": "string"}, {"name": "MODE", "value": "Fast12345"}],
    {"name": "password_length", "value": 1200},
    {"at": 1716217445123, "ns": 1716217445123456789, "id": 4111111111111112, "ean": 4222222222222},
    "mysql -p shop; mkdir -p a/b; ssh -p 2222 host; docker run -u root:root -p 80:80 app",
    "docker login --password-stdin host; x --password-file a.txt --no-password shop",
    "Pass the --password option, or --token TOKEN. x --password $SECRET; date -u +%H:%M",
    "<name>password</name><type>string</type> <b>Password</b> <password></password>",
]


def forms(value):
    return [value, json.dumps(value), json.dumps([json.dumps(value)]), f"Got {value!r}"]


# Text that is not JSON is read only near a label.
ONLY_AS_JSON = ("rawHeaders", "long", "secrets", "columns", "admin'")


@pytest.mark.parametrize(
    ("data", "form"),
    [
        (data, form)
        for data in DATA
        for form in range(3 if any(word in repr(data) for word in ONLY_AS_JSON) else 4)
    ],
)
def test_data_loses_its_secret_and_nothing_else(data, form):
    real, expected = (
        forms(json.loads(json.dumps(data, ensure_ascii=False).replace("§", value)))[form]
        for value in (SECRET, "[CREDENTIAL_1]")
    )
    assert Redactor().redact(real) == expected


@pytest.mark.parametrize("form", range(3))
@pytest.mark.parametrize("text", TEXTS)
def test_text_loses_its_secret_and_nothing_else(text, form):
    real, expected = (forms(text.replace("§", value))[form] for value in (SECRET, "[CREDENTIAL_1]"))
    assert Redactor().redact(real) == expected


@pytest.mark.parametrize("data", HARMLESS)
def test_what_only_looks_like_a_label_is_left(data):
    assert Redactor().redact(forms(data)) == forms(data)


def test_colours_hide_no_shape_and_are_kept():
    text = f"key: \x1b[32m{KEY}\x1b[0m \x1b[1mann\x1b[0m@example.com"
    assert Redactor().redact(text) == "key: \x1b[32m[CREDENTIAL_1]\x1b[0m \x1b[1m[EMAIL_1]"


@pytest.mark.parametrize("form", range(3))
@pytest.mark.parametrize("key", ["payment", "id", "content", "amount"])
def test_a_card_that_is_a_number_is_replaced_under_any_key(key, form):
    real = forms({key: 4111111111111111})[form]
    assert Redactor().redact(real) == forms({key: "[CREDIT_CARD_1]"})[form]


@pytest.mark.parametrize("write", [dict, json.dumps])
def test_a_bare_key_is_labelled_by_its_parent_or_its_type(write):
    for data in (
        {"authentication": {"type": "key_and_key_id", "key": SECRET}},
        {"type": "api_key", "key": SECRET},
    ):
        assert SECRET not in str(Redactor().redact(write(data)))
    for data in ({"type": "password", "key": "userPassword"}, {"type": "s3", "key": SECRET}):
        assert Redactor().redact(write(data)) == write(data)
