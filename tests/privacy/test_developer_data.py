"""Versions, networks, code and common words are left alone; names beside addresses are not."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from workbench.privacy.detect.detector import Detector

HASH = "3f2a9c1"
BESIDE_AN_ADDRESS = [
    "Fix it\n\nCo-authored-by: {} <a@acme.example>\n",
    "    Signed-off-by: {} <a@acme.example>",
    "Author:     {} <root@localhost>\nCommit:     {} <a@acme.example>\n",
    f"tree {HASH}\nauthor {{}} <a@acme.example> 1766643133 +0100\n",
    f"{HASH} {{}} <a@acme.example> Fix it",
    f"{HASH}|{{}}|a@acme.example|Fix it",
    f"{HASH}\t{{}}\ta@acme.example\tFix it",
    "    12\t{} <a@acme.example>\n",
    "Subject: Hi\r\nFrom: {} <a@acme.example>\r\nTo: b@acme.example, {} <a@acme.example>\r\n",
    'Cc: "{}" <a@acme.example>',
    "From: {}\n <a@acme.example>",
    "On Mon, 5 Jan 2026 at 10:02, {} <a@acme.example> wrote:",
    '{{"name": "left-pad", "author": "{} <a@acme.example> (https://acme.example)"}}',
    '[package]\nname = "grep"\nauthors = ["{} <a@acme.example>"]',
    '[project]\nname = "flask"\nmaintainers = [{{name = "{}", email = "a@acme.example"}}]',
    "Name: flask\nAuthor-email: {} <a@acme.example>\nMaintainer: {}\n",
    "# Copyright (c) 2026 {} <a@acme.example>",
    "Thanks. Please contact {} &lt;a@acme.example&gt;",
]
LEFT_ALONE = [
    "GEM\n  specs:\n    rails (7.0.4.3)\n      actionpack (= 7.0.4.3)\n      rack (~> 2.2.6.4)",
    "Bump nokogiri from 1.13.10.1 to 1.14.2.1",
    "gem 'rails', '>= 6.1.7.2'\nrails-7.0.4.3.gem\n## [7.0.4.3]\ntypes-six   1.16.21.9",
    '{"types-requests": "2.28.11.5"} com.oracle:ojdbc8:12.2.0.1 RFC 9110 §8.4.1.3',
    "podCIDR: 10.244.0.0/16, 203.0.113.0/24 100.64.8.0/21 inet 192.168.1.7/24 2001:db8:1::/48",
    "pool 192.168.1.10-192.168.1.50, network 10.1.5.0, mdns 224.0.0.251",
    "z = W@x.weight + q@k.transpose(1, 2)\nout = inputs@layer.proj\ny = x@self.fc",
    "    language_server-protocol (3.17.0.6)\n// 4.2.6.1\n// fetch step 12.1.1.3",
    'Version.find_by!(full_name: "sigstore-0.0.1")\ninvite_member: Invite Member',
    '{"packageManager": {"name": "npm", "onFail": "error"}}',
    "npm i next@13.0.0-canary.beta",
    'FIELD_FULLNAME = "pydantic.fields.Field"',
    "source_address: tuple[str, int]\naddress: the socket to bind to",
    "Committer: GitHub <[EMAIL_1]>, write to <[EMAIL_1]>",
]
SOURCE = '''from models import User, Mark
class User(Base):
    """Test the user. Will be removed in May 2027. Mark the row; it will go down."""
    MAX_SIZE = max_size = Mark.Down
    def test_user(self, user: User) -> Mark:
        return mark_down(User("Test User"), will_may, Turner())
class TestUser(Test): ...
class Turner(Base): ...
'''
ROWS = ["Test User", "Will May", "Mark Down", "Max Size", "Page Turner"]


def go_json(text):
    return json.dumps(text).replace("<", "\\u003c").replace(">", "\\u003e")


@pytest.mark.parametrize("name", ["Ann Okafor", "Zoë van der Berg", "Seán O'Neil Jr.", "Иван Ким"])
def test_a_name_beside_an_address_is_masked_whole(privacy_with, name):
    settings = privacy_with().settings
    for form in BESIDE_AN_ADDRESS:
        for show in (str, json.dumps, go_json, lambda text: json.dumps(json.dumps(text))):
            text = show(form.format(name, name))
            spans = Detector(settings).locate(text)[0]["", text]
            written = show(f"|{name}|").split("|")[1]
            names = [text[span.start : span.end] for span in spans if span.kind == "NAME"]
            assert names == [written] * form.count("{}"), text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Author: stuart nelson <s@acme.example>", "Author: [NAME_1] <[EMAIL_1]>"),
        ('To: "Okafor, Ann" <a@acme.example>', 'To: "[NAME_1]" <[EMAIL_1]>'),
        ("From: =?UTF-8?q?Zo=C3=AB?= <z@acme.example>", "From: [NAME_1] <[EMAIL_1]>"),
        ("[('Ann Okafor', 'ann@acme.example')]", "[('[NAME_1]', '[EMAIL_1]')]"),
        ("ask Ann Okafor (okafor@acme.example)", "ask [NAME_1] ([EMAIL_1])"),
        ("Commit: GitHub <noreply@github.com>", "Commit: GitHub <[EMAIL_1]>"),
        ("Author: Acme Software <a@acme.example>", "Author: Acme Software <[EMAIL_1]>"),
        ("Send bug reports to <a@acme.example>", "Send bug reports to <[EMAIL_1]>"),
        ("Blue Widget,ann@acme.example", "Blue Widget,[EMAIL_1]"),
        ("ann@acme.consulting, email = bo@acme.studio", "[EMAIL_1], email = [EMAIL_2]"),
        (
            "host (93.184.216.34), 8.8.4.4/32, ip = '5.6.7.8'",
            "host ([IP_1]), [IP_2]/32, ip = '[IP_3]'",
        ),
        ("login from 5.6.7.8, eth0 93.184.216.34/24", "login from [IP_1], eth0 [IP_2]/24"),
        ("http://10.1.2.3/24 db (10.1.2.4)", "http://[IP_1]/24 db ([IP_2])"),
    ],
)
def test_what_is_personal_is_still_masked(privacy, text, masked):
    assert privacy.mask_text(text) == masked


def test_an_author_in_a_result_is_masked_when_printed_alone_but_a_login_is_not(privacy):
    privacy.learn(["Ann Okafor <a@acme.example>", "Author: build-box <b@acme.example>"])
    assert privacy.mask_text("Ann Okafor 12, build-box 3") == "[NAME_1] 12, build-box 3"


def test_an_address_that_looks_like_code_is_masked_once_seen_in_its_field(privacy):
    privacy.learn([{"email": "ann@acme.data"}])
    assert privacy.mask_text("to ann@acme.data") == "to [EMAIL_1]"


def test_versions_networks_and_code_are_left_alone(privacy):
    assert privacy.mask("7.0.4.3") == "[IP_1]"  # With nothing around it, it may be an address.
    for text in LEFT_ALONE:
        assert privacy.mask([text, json.dumps(text)]) == [text, json.dumps(text)]


@pytest.mark.parametrize("keys", [("full_name",), ("first_name", "last_name")])
def test_names_that_are_common_words_leave_source_code_alone(privacy, keys):
    rows = [dict(zip(keys, name.split(" ", len(keys) - 1), strict=True)) for name in ROWS]
    assert not re.search("[A-Z][a-z]", json.dumps(privacy.mask(rows)))
    assert privacy.mask_text(SOURCE) == SOURCE
    masked = privacy.mask_text("Will May 12, MARK DOWN 3, Turner, Will_May.pdf")
    assert not re.search("will|may|mark|down|turner", masked, re.I), masked


PIECES = ["Ann Lee", "Zo\\u00eb", "a@b.co", "W@x.weight", "7.0.4.3", "10.1.0.0", "/16", "From: "]


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*PIECES, HASH, "author ", *' <>()"|\n-']), max_size=10))
def test_masking_such_text_again_changes_nothing(privacy, pieces):
    masked = privacy.mask_text("".join(pieces))
    assert privacy.mask_text(masked) == masked
