"""The API's answers fit its OpenAPI document, in the states that random requests do not reach."""

import schemathesis

from monitor.services.experiments import corrections
from monitor.services.people import tokens
from tests.support import protocol, rows
from tests.support.site import Site

STUDY = {"summary": "two-proportions", "successes1": 3, "n1": 20, "successes2": 9, "n2": 20}


def test_real_answers_fit_the_document(quick_lab):
    given = protocol(stopping={"max_n": 40})
    quick_lab.create(given).send(rows(0, 10))
    quick_lab.work()
    api = schemathesis.openapi.from_wsgi("/openapi.json", Site(quick_lab).app)

    def ask(method, path, role="owner", **request):
        headers = {"Authorization": f"Bearer {quick_lab.do(tokens.create, role)}"}
        named = {"name": "study"} if "{name}" in path else None
        operation = api[f"/api/v1/{path}"][method]
        response = operation.Case(path_parameters=named, headers=headers, **request).call()
        assert response.status_code == 200
        operation.validate_response(response)
        return response.json()

    assert ask("GET", "experiments/{name}/forecast")["distribution_n"]["from"]
    asked = {"protocol": given, "effect": 0.5, "runs": 50, "power": 0.3, "misleading": 0.2, "trajectories": True}
    assert ask("POST", "plan", body=asked)["design"]["fixed_n"]
    assert ask("POST", "calculate", body=STUDY | {"prior": "beta(1, 1)", "interval": [0, None]})["posterior"]["rates"]
    assert ask("POST", "calculate", body={"summary": "t", "t": 2, "n1": 20, "robustness": True})["robustness"]
    assert len(ask("POST", "calculate", body={"summary": "t", "t": [1, 2], "n1": [9, 20]})["bf10"]) == 2
    assert ask("POST", "combine", body={"studies": [STUDY, STUDY | {"n1": 30}]})["product"]

    quick_lab.send(rows(10, 30))
    quick_lab.work()
    quick_lab.do(corrections.set_excluded, "p-3", True, "Fell asleep")
    quick_lab.work()
    assert ask("GET", "experiments/{name}")["hypotheses"][0]["at_decision"]["redrawn"]
    assert ask("GET", "experiments/{name}", "collector")["blind"]
    erasure = {"id": "p-1", "reason": "Asked", "dry_run": True}
    assert ask("POST", "experiments/{name}/erasures", body=erasure)["hypotheses"]
