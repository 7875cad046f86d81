"""A configured command that installs dependencies is rated with the install scripts."""

import json

import pytest

from allowminer.analysis.analyzer import Analyzer


@pytest.mark.parametrize("script", ["postinstall", "prepublish", "preprepare", "postprepare"])
def test_configured_install_has_the_risk_of_an_install_script(project, script):
    (project / "lefthook.yml").write_text("pre-commit:\n  commands:\n    a:\n      run: npm ci\n")
    (project / "package.json").write_text(json.dumps({"scripts": {script: "dropdb shop"}}))
    invocation = Analyzer(str(project)).resolve_words(["lefthook", "run", "pre-commit"])
    assert invocation.rating.risk == "dangerous"
