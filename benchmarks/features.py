"""Each feature through each interface that offers it, on a small input and on a large one.

The baseline is the interface doing nothing: `monitor list`, `GET /healthz`, or the sign-in page.
"""

from functools import partial
from itertools import count

import tomli_w
import urllib3

import monitor
from benchmarks.common import best, command, heading, installation, rng, row, spelt, two_group_csv
from monitor.services.people import tokens
from monitor.services.record import bundles
from tests.support import TWO_GROUPS, protocol
from tests.support.site import Site

SIZES = (1000, 10_000, 100_000)
PROTOCOL = protocol(None, {"upper": False, "lower": False}, **TWO_GROUPS)
_numbers = count()


def run():
    timings = {}
    for n in SIZES:
        with installation() as (lab, processes):
            for feature, ways in ways_in(lab, processes, n).items():
                for interface, work in ways.items():
                    timings.setdefault((feature, interface), []).append(best(work, 2))
    heading("Feature", "Interface", *(f"n = {n:,}" for n in SIZES))
    for names, seconds in timings.items():
        row(*names, *map(spelt, seconds))


def ways_in(lab, processes, n):
    folder, cli = processes.folder, partial(partial, command, processes)
    (data := folder / "data.csv").write_text(two_group_csv(n))
    (toml := folder / "protocol.toml").write_text(tomli_w.dumps(PROTOCOL))
    lab.create(PROTOCOL, "other").send(two_group_csv(n))
    lab.create(PROTOCOL, "study").send(data)
    lab.work()
    url, token, site = processes.serve("--no-worker").url, lab.do(tokens.create, "owner"), Site(lab).operator()
    (folder / "bundle.zip").write_bytes(lab.do(bundles.export)[0])

    def succeeding(request):
        def work():
            assert request().status in (200, "200 OK")

        return work

    def api(path, body=None, raw=None):
        path = path if path.startswith("/") else f"/api/v1/experiments/study{path and '/'}{path}"
        method, headers = "GET" if body is raw is None else "POST", {"Authorization": f"Bearer {token}"}
        return succeeding(
            partial(urllib3.request, method, url + path, json=body, body=raw, headers=headers, timeout=300)
        )

    def page(path):
        return succeeding(
            partial(site.get, path if path.startswith("/") else f"/experiments/study{path and '/'}{path}")
        )

    summary, planned = (
        {"summary": "t", "t": rng.normal(2), "n1": n},
        protocol(None, {"max_n": 200, "every": 10}, **TWO_GROUPS),
    )
    (folder / "plan.toml").write_text(tomli_w.dumps(planned))
    words = ["calculate", "t", "--t", summary["t"], "--n1", n]
    return {
        "Baseline": {
            "`--help`": cli("--help"),
            "command": cli("list"),
            "HTTP": api("/healthz"),
            "page": page("/sign-in"),
        },
        "Calculate": {
            "Python": lambda: monitor.calculate(**summary).posterior.upper,
            "command": cli(*words),
            "HTTP": api("/api/v1/calculate", summary),
        },
        "Robustness": {
            "Python": partial(monitor.robustness, **summary),
            "command": cli(*words, "--robustness"),
            "HTTP": api("/api/v1/calculate", summary | {"robustness": True}),
            "page": page(f"/calculator?summary=t&t={summary['t']}&n1={n}"),
        },
        "Plan, with n runs": {
            "Python": partial(monitor.plan, planned, 0.3, runs=n),
            "command": cli("plan", "plan.toml", "--effect", 0.3, "--runs", n),
            "HTTP": api("/api/v1/plan", {"protocol": planned, "effect": 0.3, "runs": n}),
        },
        "Draft a protocol": {"command": cli("init", data)},
        "Analyze": {"Python": partial(monitor.analyze, toml, data), "command": cli("analyze", toml, data)},
        "Send a known export again": {
            "command": cli("ingest", "study", data),
            "HTTP": api("batches", raw=data.read_bytes()),
        },
        "Status": {"command": cli("status", "study"), "HTTP": api(""), "page": page("")},
        "Forecast": {"command": cli("forecast", "study"), "HTTP": api("forecast"), "page": page("forecast")},
        "Combine": {
            "command": cli("combine", "study", "other"),
            "page": page("/combine?experiment=study&experiment=other"),
        },
        "Audit trail": {
            "command": cli("audit", "study"),
            "HTTP": api("events"),
            "page": page("audit"),
            "one event's page": page("audit/2"),
        },
        "Report": {"command": cli("report", "study"), "HTTP": api("report")},
        "Export": {"command": cli("export", "study"), "HTTP": api("export")},
        "Verify": {
            "command": cli("verify", "study"),
            "HTTP": api("verification", {}),
            "command, a bundle": cli("verify", "bundle.zip"),
        },
        "Back up": {"command": lambda: command(processes, "backup", f"{next(_numbers)}.db")},
        "Exclude, and redraw": {
            "command": lambda: (
                command(processes, "exclude", "study", f"p{next(_numbers)}", "--reason", "r"),
                lab.work(),
            )
        },
        "Erase": {
            "command": lambda: command(processes, "erase", "study", f"p{next(_numbers)}", "--reason", "r", "--yes")
        },
    }
