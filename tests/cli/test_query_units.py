"""The unit that a column of a query's result is shown with: the right one, or none."""

import re

import pytest

from support.program import run
from support.traces import span, write

TIMES = [
    "dur_ns",
    "e.dur_ns AS anything",
    '"DUR_NS" d',
    "sum(dur_ns)",
    "sum(dur_ns) AS dur_ns",
    "SUM( DISTINCT dur_ns /* , count(*) */ ) 'the sum'",
    "max(start_ns + dur_ns) - min(start_ns)",
    "sum(dur_ns) / count(*)",
    "1.0 * sum(dur_ns) / count(dur_ns)",
    "count(*) * avg(dur_ns)",
    "round(percentile(dur_ns, 99))",
    "CAST(avg(dur_ns) AS INTEGER)",
    "coalesce(max(dur_ns), 0)",
    "sum(CASE WHEN CASE WHEN 1 THEN depth END >= 0 THEN dur_ns ELSE 0 END)",
    "CASE depth WHEN 0 THEN dur_ns END",
    "iif(depth < 9, self_ns, NULL)",
    "sum(dur_ns) FILTER (WHERE depth = 0) OVER (ORDER BY id)",
    "(SELECT max(total_ns) FROM spans)",
    "args ->> '$.n' AS wait_ns",
]
BYTES = ["json_extract(args, '$.n') AS bytes", "(SELECT 2000 AS size_bytes) / count(*)"]
PLAIN = [
    "count(dur_ns)",
    "count(DISTINCT dur_ns) AS total_ns",
    "count(*) dur_ns",
    "self_ns / dur_ns",
    "100.0 * sum(self_ns) / sum(dur_ns) AS share_ns",
    "dur_ns / 1000",
    "dur_ns / 1e+3 AS dur_ns",
    "sum(dur_ns) / (count(*) * 1000)",
    "dur_ns * dur_ns",
    "dur_ns + depth",
    "1e9 / dur_ns",
    "start_ns < dur_ns",
    "start_ns IS NOT dur_ns",
    "dur_ns BETWEEN 0 AND self_ns",
    "length(dur_ns)",
    "CASE WHEN dur_ns > 0 THEN 1 ELSE 0 END",
    "CASE WHEN 0 THEN dur_ns ELSE count(*) END",
    "rank() OVER (ORDER BY dur_ns)",
    "(SELECT count(*) AS self_ns FROM spans)",
]
CASES = {
    "µs": [f"SELECT {each} FROM events e" for each in TIMES]
    + [
        "SELECT * FROM (SELECT sum(dur_ns) FROM events)",
        "SELECT coalesce(d, 0) FROM (SELECT max(dur_ns) AS d FROM events)",
        "WITH t(a, b) AS MATERIALIZED (SELECT name, dur_ns FROM events) SELECT b FROM t",
        "SELECT dur_ns AS d FROM events UNION SELECT total_ns FROM spans",
    ],
    "kB": [f"SELECT {each} FROM events" for each in BYTES],
    "": [f"SELECT {each} FROM events" for each in PLAIN]
    + [
        "SELECT sum(dur_ns) FROM (SELECT count(*) AS dur_ns FROM events)",
        "SELECT dur_ns FROM (SELECT 1 IS DISTINCT FROM 2, count(*) AS dur_ns FROM events)",
        "WITH t(dur_ns) AS (SELECT count(*) FROM events) SELECT dur_ns FROM t",
        "WITH t(dur_ns) AS (SELECT * FROM (SELECT count(*) FROM events)) SELECT dur_ns FROM t",
        "SELECT (dur_ns) FROM events UNION SELECT count(*) FROM events",
        "SELECT dur_ns FROM events UNION VALUES (7)",
    ],
}


@pytest.mark.parametrize("unit", CASES)
def test_a_result_has_the_unit_of_its_expression(tmp_path, unit):
    trace = write(tmp_path / "w.json", [span("a", 0, 5, n=2000)])
    script = "".join(f"SELECT 0 AS next_case; {sql};\n" for sql in CASES[unit])
    results = run("query", "--file", "-", trace, stdin=script.encode()).out.split("next_case")[1:]
    shown = [re.fullmatch(r"[\d.,e+-]+ ?(\w*)", result.strip().splitlines()[-1].strip())[1] for result in results]
    assert list(zip(CASES[unit], shown)) == [(sql, unit) for sql in CASES[unit]]
