"""The standard library works, and what cannot work says what to use instead."""

import pytest

# For each module, an expression that is true only if the module did its job. `m` is the module.
WORKS = r"""
abc: m.ABCMeta("A", (), {}).register(int) is int
annotationlib: m.get_annotations(lambda: 0) == {}
argparse: (p := m.ArgumentParser()).add_argument("-n", type=int) and p.parse_args(["-n2"]).n == 2
array: m.array("h", [1]).tobytes() == b"\1\0"
ast: m.unparse(m.parse("t'{x}'")) == "t'{x}'"
asyncio: m.run(m.sleep(0, 5)) == 5
atexit: m.register(int) is int
base64: m.b85decode(m.b85encode(b"abc")) == b"abc"
bdb: m.Bdb().runeval("1 + 1") == 2
binascii: m.crc32(b"a") == 3904355907
bisect: m.bisect([1, 3], 2) == 1
builtins: m.sum([1, 2]) == 3
cProfile: m.Profile().runcall(abs, -1) == 1
calendar: m.monthrange(2024, 2)[1] == 29
cmath: m.sqrt(-1) == 1j
cmd: m.Cmd().parseline("go far")[:2] == ("go", "far")
code: m.InteractiveConsole().push("if 1:")
codecs: [m.encode("あ", it) for it in ("shift_jis", "gbk")] == [b"\x82\xa0", b"\xa4\xa2"]
codeop: m.compile_command("if 1:") is None
collections: m.Counter("aab").most_common(1) == [("a", 2)]
colorsys: m.rgb_to_hsv(1, 0, 0) == (0, 1, 1)
compileall: m.compile_file(SOURCE, quiet=2)
compression: use("compression.zlib").decompress(use("zlib").compress(b"a")) == b"a"
concurrent: (f := use("concurrent.futures").Future()).set_result(1) or f.result() == 1
configparser: (p := m.ConfigParser()).read_string("[a]\nb=1") or p.getint("a", "b") == 1
contextlib: m.ExitStack().enter_context(m.nullcontext(3)) == 3
contextvars: m.copy_context().run(m.ContextVar("a", default=2).get) == 2
copy: m.deepcopy([[1]]) == [[1]]
copyreg: m.__newobj__(int, 3) == 3
csv: list(m.reader(['a,"b,c"'])) == [["a", "b,c"]]
dataclasses: m.asdict(m.make_dataclass("P", ["x"])(1)) == {"x": 1}
datetime: m.datetime.strptime("29 Feb 24", "%d %b %y").weekday() == 3
dbm: (d := m.open("/tmp/dbm", "c")).setdefault(b"a", b"1") and d[b"a"] == b"1"
decimal: str(m.Decimal("0.1") + m.Decimal("0.2")) == "0.3"
difflib: m.get_close_matches("appel", ["apple"]) == ["apple"]
dis: "RETURN_VALUE" in m.Bytecode(lambda: 0).dis()
doctest: m.DocTestRunner().run(m.DocTestParser().get_doctest(">>> 1\n1", {}, "", "", 0)) == (0, 1)
email: m.message_from_string("To: a\n\nb")["to"] == "a"
encodings: "é".encode("idna") == b"xn--9ca" and b"\x80".decode("cp1252") == "€"
enum: m.Enum("E", "a b")(2).name == "b"
errno: m.errorcode[m.ENOENT] == "ENOENT"
faulthandler: m.is_enabled() is False
filecmp: m.cmp(SOURCE, SOURCE, shallow=False)
fileinput: list(m.input(SOURCE)) == ["def f(): pass\n"]
fnmatch: m.filter(["a.py", "b"], "*.py") == ["a.py"]
fractions: m.Fraction("0.75") * 4 == 3
ftplib: m.parse257('257 "/a" made') == "/a"
functools: m.reduce(max, [1, 3, 2]) == 3
gc: (a := [], a.append(a), a := 0) and m.collect() > 0
genericpath: m.isfile(SOURCE)
getopt: m.getopt(["-a1"], "a:")[0] == [("-a", "1")]
getpass: m.getuser() == "ada"
gettext: m.NullTranslations().ngettext("a", "b", 2) == "b"
glob: m.glob("/tmp/sam*.py") == [SOURCE]
graphlib: list(m.TopologicalSorter({1: [2]}).static_order()) == [2, 1]
gzip: m.decompress(m.compress(b"a")) == b"a"
hashlib: m.sha256(b"").hexdigest().startswith("e3b0c442")
heapq: m.nsmallest(2, [3, 1, 2]) == [1, 2]
hmac: m.new(b"", b"", "sha256").hexdigest().startswith("b613679a")
html: m.unescape("&eacute;") == "é"
http: use("http.cookies").SimpleCookie("a=1")["a"].value == "1"
imaplib: m.ParseFlags(b"FLAGS (a b)") == (b"a", b"b")
importlib: use("importlib.resources").files("tzdata").is_dir()
inspect: str(m.signature(lambda a, b=1: 0)) == "(a, b=1)"
io: m.StringIO("a\nb").readline() == "a\n"
ipaddress: m.ip_address("192.0.2.1") in m.ip_network("192.0.2.0/24")
itertools: list(m.batched("abc", 2)) == [("a", "b"), ("c",)]
json: m.loads(m.dumps({"a": [1]})) == {"a": [1]}
keyword: m.iskeyword("async")
linecache: m.getline(SOURCE, 1) == "def f(): pass\n"
locale: m.atof("1.5") == 1.5
logging: m.Formatter("%(message)s!").format(m.makeLogRecord({"msg": "a"})) == "a!"
mailbox: (b := m.mbox("/tmp/mbox")).add("To: a\n\nb") == 0 and b[0]["to"] == "a"
marshal: m.loads(m.dumps({1})) == {1}
math: m.comb(5, 2) == 10
mimetypes: m.guess_type("a.png")[0] == "image/png"
modulefinder: (f := m.ModuleFinder()).run_script(SOURCE) or "__main__" in f.modules
netrc: m.netrc(write("/tmp/rc", "machine a login b")).authenticators("a")[0] == "b"
ntpath: m.basename("C:\\a\\b") == "b"
nturl2path: m.url2pathname("///C:/a") == "C:\\a"
numbers: isinstance(1, m.Rational)
opcode: m.opname[m.opmap["NOP"]] == "NOP"
operator: m.itemgetter(1)("ab") == "b"
optparse: m.OptionParser().parse_args(["a"])[1] == ["a"]
os: m.makedirs("/tmp/a/b") or m.listdir("/tmp/a") == ["b"]
pathlib: m.Path(SOURCE).copy("/tmp/twin").read_text() == "def f(): pass\n"
pdb: m.find_function("f", SOURCE)[2] == 1
pickle: m.loads(m.dumps({1: {2}})) == {1: {2}}
pickletools: list(m.genops(b"N."))[0][0].name == "NONE"
pkgutil: m.resolve_name("math.pi") > 3
platform: m.python_version().startswith("3.14")
plistlib: m.loads(m.dumps({"a": 1})) == {"a": 1}
posix: m.getcwd() == "/workspace"
posixpath: m.normpath("a/../b") == "b"
pprint: m.pformat({"b": 1, "a": 2}) == "{'a': 2, 'b': 1}"
profile: m.Profile().runcall(abs, -1) == 1
pstats: m.Stats(use("cProfile").Profile().run("abs(1)")).total_calls > 0
py_compile: m.compile(SOURCE, "/tmp/out.pyc", doraise=True) == "/tmp/out.pyc"
pyclbr: "f" in m.readmodule_ex("sample", ["/tmp"])
pydoc: "absolute value" in m.render_doc(abs)
pydoc_data: "assert" in use("pydoc_data.topics").topics
pyexpat: m.ParserCreate().Parse("<a/>", True) == 1
queue: (q := m.PriorityQueue()).put(2) or q.put(1) or q.get() == 1
quopri: m.decodestring(b"=41") == b"A"
random: m.Random(1).random() == 0.13436424411240122
re: m.sub(r"(?i)(a)", r"\1\1", "Ab") == "AAb"
reprlib: m.repr(list(range(99))).endswith("...]")
rlcompleter: m.Completer({"alpha": 1}).complete("alp", 0) == "alpha"
runpy: "f" in m.run_path(SOURCE)
sched: (s := m.scheduler()).enter(0.001, 1, int) and s.run() is None and s.empty()
secrets: m.token_hex() != m.token_hex()
select: m.select([], [], [], 0) == ([], [], [])
selectors: (s := m.SelectSelector()).register(1, m.EVENT_WRITE) == s.get_key(1)
shelve: (s := m.open("/tmp/shelf")).update(a={1}) or s["a"] == {1}
shlex: m.split("a 'b c'") == ["a", "b c"]
shutil: m.make_archive("/tmp/packed", "zip", "/python/json") == "/tmp/packed.zip"
signal: m.Signals(2).name == "SIGINT"
site: m.makepath("/tmp", "a")[0] == "/tmp/a"
smtplib: m.quoteaddr("A <a@example.org>") == "<a@example.org>"
sqlite3: m.connect("/tmp/db").execute("select '[4]' ->> 0, sum(2) over ()").fetchone() == (4, 2)
sre_compile: m.compile("a+").match("aa").end() == 2
sre_constants: str(m.LITERAL) == "LITERAL"
sre_parse: m.parse("ab").getwidth() == (2, 2)
stat: m.S_ISDIR(use("os").stat("/tmp").st_mode)
statistics: m.median([1, 3, 9]) == 3
string: m.Template("$a").substitute(a=1) == "1"
stringprep: m.in_table_c11(" ")
struct: m.pack(">H", 1) == b"\0\1"
symtable: m.symtable("a = 1", "", "exec").lookup("a").is_assigned()
sys: m.version_info[:2] == (3, 14)
sysconfig: m.get_python_version() == "3.14"
tabnanny: m.Whitespace("\t").indent_level(8) == 8
tarfile: (t := m.open("/tmp/t.tgz", "w:gz")).add(SOURCE) or t.close() or m.is_tarfile(t.name)
tempfile: m.NamedTemporaryFile().name.startswith("/tmp/") and m.TemporaryFile().write(b"a") == 1
textwrap: m.wrap("a b", 1) == ["a", "b"]
this: "Beautiful" in use("codecs").decode(m.s, "rot13")
threading: (lock := m.Lock()).acquire() and lock.locked()
time: m.strftime("%F", m.gmtime(0)) == "1970-01-01" and m.time() > 1.7e9
timeit: m.timeit("1", number=1000) > 0
token: m.tok_name[m.NAME] == "NAME"
tokenize: next(m.generate_tokens(iter(["ab\n"]).__next__)).string == "ab"
tomllib: m.loads("a = 1") == {"a": 1}
trace: m.Trace(trace=False).runfunc(abs, -1) == 1
traceback: m.format_exception_only(KeyError(1)) == ["KeyError: 1\n"]
tracemalloc: m.start() or (bytes(99999) and m.get_traced_memory()[1] > 9999, m.stop())[0]
types: m.SimpleNamespace(a=1).a == 1
typing: m.get_args(list[int]) == (int,)
unicodedata: m.name("é") == "LATIN SMALL LETTER E WITH ACUTE"
unittest: m.FunctionTestCase(int).run().wasSuccessful() and use("unittest.mock").Mock()().called is False
urllib: use("urllib.parse").parse_qs("a=1") == {"a": ["1"]}
uuid: m.uuid4() != m.uuid4() and m.uuid7().version == 7
warnings: "UserWarning: a" in m.formatwarning("a", UserWarning, "f", 1)
wave: (w := m.open("/tmp/w", "w")).setparams((1, 1, 8, 0, "NONE", "")) or w.close() or m.open("/tmp/w").getframerate() == 8
weakref: m.ref(set())() is None
wsgiref: use("wsgiref.headers").Headers([("A", "1")])["a"] == "1"
xml: use("xml.etree.ElementTree").fromstring("<a><b>1</b></a>").findtext("b") == "1"
xmlrpc: (c := use("xmlrpc.client")).loads(c.dumps((1,)))[0] == (1,)
zipapp: m.create_archive("/python/json", "/tmp/j.pyz") or m.get_interpreter("/tmp/j.pyz") is None
zipfile: (z := m.ZipFile("/tmp/z.zip", "w", 8)).writestr("zipped.py", "A=1") or z.close() or m.is_zipfile("/tmp/z.zip")
zipimport: m.zipimporter("/tmp/z.zip").get_source("zipped") == "A=1"
zlib: m.decompress(m.compress(b"a")) == b"a"
zoneinfo: use("datetime").datetime(2024, 7, 1, tzinfo=m.ZoneInfo("Europe/Paris")).tzname() == "CEST"
"""  # noqa: E501
CHECKS = dict(line.split(": ", 1) for line in WORKS.strip().split("\n"))
SETTINGS = '[env]\nUSER = "ada"'

EXERCISE = """
import sys
from importlib import import_module as use

def write(path, text):
    with open(path, "w") as file:
        file.write(text)
    return path

SOURCE = write("/tmp/sample.py", "def f(): pass\\n")
failed = {}
for name, check in args.items():
    assert name in sys.stdlib_module_names
    try:
        assert eval(check, {**globals(), "m": use(name)})
    except Exception as error:
        failed[name] = repr(error)
failed
"""

IMPORT_ALL = """
import importlib, sys
public = [it for it in sys.stdlib_module_names if not it.startswith("_")]
missing = []
for name in public:
    try:
        importlib.import_module(name) if name != "antigravity" else missing.append(name)
    except ImportError:
        missing.append(name)
len(public), sorted(missing)
"""


def test_each_module_does_its_job(run):
    assert run.value(EXERCISE, args=CHECKS) == {}
    assert len(CHECKS) >= 162


def test_at_least_165_of_194_modules_import(run):
    public, missing = run.value(IMPORT_ALL)
    assert public == 194
    assert public - len(missing) >= 165, missing


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import socket; socket.socket()", "await fetch(url)"),
        ("import requests", "await fetch(url)"),
        ("import ssl", "await fetch(url)"),
        ("from pyodide.http import pyfetch", "await fetch(url)"),
        ("import threading; threading.Thread(target=int).start()", "asyncio.gather"),
        ("import concurrent.futures as c; c.ThreadPoolExecutor().submit(int)", "asyncio.gather"),
        ("import concurrent.futures as c; c.ProcessPoolExecutor().submit(int)", "cannot start"),
        ("import multiprocessing; multiprocessing.Pool(2)", "cannot start programs"),
        ("import multiprocessing; multiprocessing.Process().start()", "cannot start programs"),
        ("import subprocess; subprocess.run(['true'])", "server's tool"),
        ("import os; os.system('true')", "server's tool"),
        ("import asyncio; await asyncio.create_subprocess_exec('true')", "server's tool"),
        ("import pandas as pd", "csv or sqlite3"),
        ("import lzma", "gzip"),
        ("import ctypes", "struct"),
        ("import tkinter", "print()"),
        ("input('Name? ')", "`args`"),
        ("import tabulate", "mcp-workbench packages add"),
    ],
)
def test_what_is_absent_says_what_to_use_instead(run, code, advice):
    error = run.error(code)
    assert advice in error.message
    assert error.line == 1
    assert "/python/" not in error.traceback and "/0/" not in error.traceback


def test_files_can_be_copied_moved_and_removed(run):
    code = """
import os, pathlib, shutil, tempfile
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "a").write_text("é")
    shutil.copy2(f"{folder}/a", f"{folder}/b")
    shutil.copytree(folder, "tree")
    shutil.move(f"{folder}/a", "moved")
found = sorted(os.listdir("tree")), open("moved").read(), os.listdir("/tmp")
shutil.rmtree("tree")
found
"""
    assert run.value(code) == [["a", "b"], "é", []]


def test_a_file_left_open_is_still_written(run):
    run.value("file = open('left.txt', 'w'); file.write('kept')")
    assert (run.bench.project.workspace / "left.txt").read_text() == "kept"


def test_a_large_heap_is_collected_a_few_times_only(run):
    code = """
import gc
before = sum(it["collections"] for it in gc.get_stats())
rows = [[n] for n in range(500_000)]
sum(it["collections"] for it in gc.get_stats()) - before
"""
    assert 0 < run.value(code) < 30


def test_garbage_in_cycles_is_freed(run):
    code = "for _ in range(20_000):\n    cycle = [bytearray(20_000)]\n    cycle.append(cycle)"
    assert run(code, memory_mb=160).status == "ok"
