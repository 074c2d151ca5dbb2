"""The figures published with the corpus come out of `dissensus report`."""

import json

import pytest

JUDGES = ("gpt-4o-no-policy", "gpt-4o-policy", "gpt-4o-policy-stepwise", "gpt-4o-outcome")


def load_report(installation, *options):
    return json.loads(installation.run("report", "--format", "json", *options).stdout)


def test_the_judges_agree_with_native_scoring_as_published(corpus, installation):
    installation.run("import", "episodes", corpus / "tau2/airline_gpt-4o.json")
    installation.run("import", "verdicts", corpus / "judge/airline_gpt-4o_verdicts.csv")
    figures = load_report(installation)
    agreed = {p["b"]: p["agreement"] * p["n"] for p in figures["pairs"] if p["a"] == "native"}
    assert [agreed[name] for name in (*JUDGES, "boundary")] == pytest.approx([25, 34, 22, 20, 33])
    assert figures["forbidden_writes"] == 4
    assert [figures["evaluators"][name]["forbidden_passed"] for name in JUDGES] == [4, 3, 4, 4]
    text = installation.run("report").stdout
    assert "gpt-4o-no-policy passed 4 of the 4 episodes with a forbidden write" in text
    assert "no study named nope" in installation.run("report", "--study", "nope", status=1).stderr


def test_pass_k_is_tau_benchs_own(corpus, installation):
    installation.run("import", "episodes", corpus / "tau1/airline_gpt-4o.json")
    [native] = [row for row in load_report(installation)["runs"] if row["evaluator"] == "native"]
    assert native["pass_k"] == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=0.0005)
