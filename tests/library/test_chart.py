"""The chart skill writes valid SVG, drawn to scale, in which text stays text."""

from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"
ROWS = [
    {"who": "<script>&\x01", "day": "2025-01-01", "n": 10},
    {"who": "b", "day": "2025-01-02", "n": "15.0"},
    {"who": "b", "day": "2025-01-11", "n": 15},
    {"who": "c", "day": "2025-01-11", "n": None},
]


@pytest.fixture
def draw(open_bench):
    bench = open_bench()
    code = "from skills import chart\nawait chart.run(**args)"
    return lambda **given: bench.run(code, args={"source": ROWS, **given})


async def test_each_kind_is_drawn_to_scale(draw, project):
    async def picture(**given):
        record = await draw(**given)
        assert record.value == {"file": "/workspace/chart.svg", "rows": 4, "left_out": 1}
        return ElementTree.parse(project.workspace / "chart.svg").getroot()

    bars = await picture(x="who", y="n")
    short, long = (float(it.get("width")) for it in bars.findall(f"{SVG}rect")[1:])
    assert long / short == pytest.approx(3, rel=0.01)
    assert {"sum of n by who", "<script>& ", "30"} <= {it.text for it in bars}

    line = (await picture(x="day", y="n", kind="line")).find(f"{SVG}polyline")
    first, second, third = (float(it.split(",")[0]) for it in line.get("points").split())
    assert (third - first) / (second - first) == pytest.approx(10, rel=0.02)

    scatter = await picture(x="n", y="n", kind="scatter")
    assert scatter.findall(f"{SVG}path")[-1].get("d").count("M") == 2

    bins = (await picture(x="n", kind="histogram")).findall(f"{SVG}rect")[1:]
    one, two = (height for it in bins if (height := float(it.get("height"))))
    assert two / one == pytest.approx(2, rel=0.01)


async def test_what_cannot_be_drawn_is_refused_with_the_reason(draw, project):
    for given, reason in (
        ({"x": "who", "file": "a.png"}, "must end in .svg"),
        ({"x": "whom"}, 'No row has the field "whom"'),
        ({"x": "day", "y": "who"}, "No row has a number to draw in who"),
        ({"x": "n", "source": [{"n": n} for n in range(61)]}, "61 labels"),
    ):
        assert reason in (await draw(**given)).error.message
    assert not list(project.workspace.glob("*.svg"))


async def test_a_failed_import_of_matplotlib_points_to_it(open_bench):
    record = await open_bench().run("import matplotlib.pyplot as plt")
    assert "from skills import chart" in record.output


@pytest.mark.parametrize(
    "amounts", [["1,250.50", "(20.25)"], ["1.250,50", "20,25-"], ["$1 250.50", "−2.025e1"]]
)
async def test_amounts_count_however_they_are_written(draw, project, amounts):
    rows = [{"who": who, "n": n} for who, n in zip(["Zoë", "Zoe\u0308"], amounts, strict=True)]
    assert (await draw(source=rows, x="who", y="n")).value["left_out"] == 0
    assert ">1,230.25<" in (project.workspace / "chart.svg").read_text()


async def test_an_amount_in_doubt_is_refused_and_not_left_out(draw, project):
    rows = [{"who": "a", "n": "5"}, {"who": "a", "n": "1,250"}]
    assert "may be 1.25 or 1250" in (await draw(source=rows, x="who", y="n")).error.message
    assert (await draw(source=rows, x="who", y="n", decimal=".")).status == "ok"
    assert ">1,255<" in (project.workspace / "chart.svg").read_text()
