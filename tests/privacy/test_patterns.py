import json

import pytest

from benchmarks.privacy import TARGETS, id_rows, recall
from tests.support.paths import needs_data


@pytest.mark.parametrize(
    ("before", "found", "after", "kind"),
    [
        ("write to ", "ann.lee+news@mail.example.co.uk", ".", "EMAIL"),
        ("'", "ANN@EXAMPLE.COM", "'", "EMAIL"),
        ("<", "sean.o'neil@example.ie", ">", "EMAIL"),
        ("请联系", "zoë@bücher.example", "谢谢", "EMAIL"),
        ("hello\\n", "ann@example.com", "\\n", "EMAIL"),
        ("", "+44 20 7946 0958", "", "PHONE"),
        ("", "+12025550123", "", "PHONE"),
        ("", "+1 (202) 555-0123", ", thanks", "PHONE"),
        ("it is ", "(202) 555-0123", ".", "PHONE"),
        ("(", "202-555-0123 ext. 12", ")", "PHONE"),
        ("on 2026-01-02 ", "202.555.0123", "", "PHONE"),
        ("\\u7cfb", "ann@example.com", "\\u8c22", "EMAIL"),
        ("\\u2014", "202-555-0123", "", "PHONE"),
        ("David: ", "202-555-0123", "", "PHONE"),
        ("phone,id\n", "202-555-0123", ",1", "PHONE"),
        ("['ticket', '", "123-45-6789", "']", "SSN"),
        ("account ", "4111-1111-1111-1111", "", "CARD"),
        ("hi\\n", "202-555-0123", "", "PHONE"),
        ("call me on ", "467 3395", "?", "PHONE"),
        ("Phone: ", "2025550123", "", "PHONE"),
        ("", "123-45-6789", "", "SSN"),
        ("SSN ", "123456789", "", "SSN"),
        ("", "4111111111111111", "", "CARD"),
        ("paid ", "4111 1111 1111 1111", " 12/29", "CARD"),
        ("", "3782-822463-10005", "", "CARD"),
        ("card number is ", "630427373398", "", "CARD"),
        ("to ", "DE89 3704 0044 0532 0130 00", " now", "IBAN"),
        ("to ", "BE68 5390 0754 7034", " from", "IBAN"),
        ("", "gb82west12345698765432", "", "IBAN"),
        ("from ", "203.0.113.7", ":8080", "IP"),
        ("http://", "10.1.2.3", "/admin", "IP"),
        ("root@", "8.8.8.8", ".", "IP"),
        ("[", "2001:db8::8a2e:370:7334", "]:443", "IP"),
        ("", "fe80::1", "", "IP"),
    ],
)
def test_data_is_found_by_its_form_and_restored(privacy, before, found, after, kind):
    masked = privacy.mask_text(before + found + after)
    assert masked == f"{before}[{kind}_1]{after}"
    assert privacy.restore(masked) == before + found + after


@pytest.mark.parametrize("written", ["zo\\u00eb@example.com", "zo%C3%AB%40example.com"])
def test_an_escaped_email_stands_for_the_real_one(privacy, written):
    assert privacy.mask_text(f"?to={written}") == "?to=[EMAIL_1]"
    assert privacy.restore("[EMAIL_1]") == "zoë@example.com"


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-25 06:12:13 +0100, 25.12.2026, 1766643133, 1766643133.123456",
        "550e8400-e29b-41d4-a716-446655440000 00:1a:2b:3c:4d:5e std::vector face::add",
        "version 1.2.3.4, v10.0.1.2, pkg==1.2.3.4, Chrome/120.0.0.0, 1.3.6.1.4.1",
        "127.0.0.1 0.0.0.0 255.255.255.0 ::1 999.1.1.1",
        "order 4111111111111111, txnId=4111111111111111, 4111111111111112, 0.4111111111111111",
        "react@18.2.0 logo@2x.png git@github.com:octo/repo.git @decorator a @ b",
        "+12.3456789, +1234567, 1 234 567.89, ISBN 978-3-16-148410-0",
        "GB82WEST12345698765433",
    ],
)
def test_ids_times_and_versions_are_left_alone(privacy, text):
    assert privacy.mask_text(text) == text


def test_an_id_printed_without_its_key_is_still_an_id(privacy):
    rows = [{"id": 4_000_000_000_000_000 + n} for n in range(50)]
    privacy.learn(rows)
    ids = [row["id"] for row in rows]
    assert privacy.mask([ids, str(ids)]) == [ids, str(ids)]


def test_id_heavy_rows_raise_no_alarm(privacy):
    rows = id_rows(500, seed=2)
    assert privacy.mask_text(json.dumps(rows)) == json.dumps(rows)
    assert privacy.mask(rows) == rows


@needs_data
def test_recall_on_the_sample_meets_its_targets():
    for kind, (hit, total) in recall()[0].items():
        assert hit / total >= TARGETS[kind], kind
