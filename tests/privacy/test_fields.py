import json

import pytest

from workbench.errors import ConfigError

PEOPLE = [
    {"name": "Ann Lee", "email": "ann@example.com"},
    {"name": "Ann Lee", "phone": None},
    {"name": "Ann Lee", "address": "12 Elm Road"},
    {"name": "Ann Lee", "email": "[EMAIL_7]"},
    {"Name": "Ann Lee", "Date of Birth": "1980-01-01"},
    {"FullName": "Ann Lee"},
    {"customer_name": "Ann Lee"},
    {"from_name": "Ann Lee", "from_email": "ann@example.com"},
    {"assignee": "Ann Lee"},
    {"full_name": "Ann Lee - Sales"},
    {"full_name": "Ann Sa"},
    {"author": {"id": 1, "name": "Ann Lee"}},
    {"users": [{"name": "Bo Ek"}, {"name": "Ann Lee"}]},
    [{"name": "Widget", "size": 1}, {"name": "Ann Lee", "meta": {"a": 1}, "mobile": "467 3395"}],
]
THINGS = [
    {"name": "Blue Widget", "price": 3},
    {"name": "repo", "full_name": "octo/repo", "owner": "octo"},
    {"name": "Weekly Digest", "email": True},
    {"name": "USD Coin", "address": "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"},
    {"name": "Q3 Report", "owner_email": "[EMAIL_1]"},
    {"name": "Q3 Report", "owner": {"email": "[EMAIL_1]"}},
    {"customer": "Acme Corp", "shipping": "Next Day", "file_name": "Annual Report"},
    {"customer": "Harbor Freight", "buyer": "Ember Foods", "customer_name": "Cobalt Energy"},
    {"customers": [{"name": "Alder Studio", "email": "[EMAIL_1]"}]},
    {"phone": "n/a", "mobile": True, "first_name": "", "ip": "127.0.0.1", "card": "visa"},
    {"properties": {"first_name": {"type": "string"}, "name": {"type": "string"}}},
]
SHOWN = [
    json.dumps,
    repr,
    lambda it: json.dumps(it, indent=2),
    lambda it: json.dumps(json.dumps(it)),
]


@pytest.mark.parametrize("show", [lambda it: it, *SHOWN])
@pytest.mark.parametrize("record", PEOPLE)
def test_a_name_is_masked_where_the_fields_say_so(privacy, record, show):
    masked = str(privacy.mask(show(record)))
    assert "Ann" not in masked
    assert "[NAME_" in masked


@pytest.mark.parametrize("record", THINGS)
def test_the_names_of_things_are_left_alone(privacy, record):
    shown = [record, *(show(record) for show in SHOWN)]
    assert privacy.mask(shown) == shown


@pytest.mark.parametrize(
    "result",
    [
        {"values": [["Name", "E-mail"], ["Ann Lee", "ann@example.com"], ["Bo Ek"]]},
        {"columns": ["name", "email"], "rows": [["Ann Lee", "ann@example.com"]]},
        '\ufeffid,name,email\r\n1,"Ann Lee",ann@example.com\r\n',
        "| name | email |\n|---|---|\n| Ann Lee | ann@example.com |\n",
        {"body": '{"name": "Ann Lee", "email": "ann@example.com"}'},
        "Name: Ann Lee (sales)\nPhone: (202) 555-0123\n",
        "Name: Ann Lee, Email: ann@example.com",
        "User(name='Ann Lee', email='ann@example.com')",
        {"users": {f"u{n}": {"name": "Ann Lee"} for n in range(60)}},
        {"name": {"first": "Ann", "last": "Lee"}},
    ],
)
def test_tables_and_text_in_a_result_are_learned_from(privacy, result):
    privacy.learn(result)
    assert privacy.mask_text("Dear Ann Lee!") in ("Dear [NAME_1]!", "Dear [NAME_1] [NAME_2]!")


def test_code_that_only_names_fields_is_left_alone(privacy):
    code = (
        'def greet(first_name: str, email: str):\n    """last_name: The family name."""\n'
        '    print("first name:", first_name, "email:", email)\n'
        '    return {"name": row.name, "email": row["email"], "last_name": f"{x}"}\n'
    )
    assert privacy.mask_text(code) == code


def test_a_street_is_masked_and_its_city_is_not(privacy):
    address = {"street": "12 Elm Road", "line2": "Flat 4", "city": "Leeds"}
    assert privacy.mask({"billingAddress": address}) == {
        "billingAddress": {"street": "[ADDRESS_1]", "line2": "[ADDRESS_2]", "city": "Leeds"}
    }


def test_users_add_patterns_and_fields(privacy_with):
    privacy = privacy_with(patterns={"badge": r"^B-\d{4}$"}, fields={"pay_grade": "grade"})
    value = {"who": "B-1234", "payGrade": 7, "count": 7, "log": "{'pay_grade': 'senior'}"}
    masked = privacy.mask(value)
    assert masked == {
        "who": "[BADGE_1]",
        "payGrade": "[GRADE_1]",
        "count": 7,
        "log": "{'pay_grade': '[GRADE_2]'}",
    }
    assert privacy.restore(masked) == value


def test_a_bad_pattern_is_named(privacy_with):
    with pytest.raises(ConfigError, match='"badge" is not a regular expression'):
        privacy_with(patterns={"badge": "("}).mask("x")


def test_a_person_is_found_after_many_rows_whose_email_is_none(privacy):
    rows = [{"name": "Front Door", "email": "none given"}] * 30
    masked = privacy.mask([*rows, {"name": "Ann Lee", "email": "ann@example.com"}])
    assert masked[-1]["name"].startswith("[NAME_")
