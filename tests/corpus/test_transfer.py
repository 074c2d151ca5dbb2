import json


def test_a_judged_run_gives_the_same_report_from_its_exports_and_from_its_release(
    corpus, each_installation
):
    run, directory = each_installation.run, each_installation.directory
    run("import", "episodes", corpus / "tau2/airline_gpt-4o.json")
    judged = run("import", "verdicts", corpus / "judge/airline_gpt-4o_verdicts.csv")
    assert "added 200 verdicts" in judged.stdout
    for kind, file_format in (("episodes", "jsonl"), ("verdicts", "csv")):
        (directory / kind).write_text(run("export", kind, "--format", file_format).stdout)
        run("import", kind, kind, "--project", "exported")
    run("release", "release.zip")
    run("import", "release", "release.zip", "--project", "released")
    first, *others = (
        json.loads(run("report", "--format", "json", "--project", name).stdout)
        for name in ("default", "exported", "released")
    )
    assert first["evaluators"]["gpt-4o-policy"]["pass"] > 0
    assert others == [first, first]
