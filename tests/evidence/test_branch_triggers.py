"""The branches that CI and release configuration single out."""

import pytest

from allowminer.evidence.branch_triggers import find_branch_trigger
from allowminer.evidence.repository import Repository
from tests.hook.fixtures import run_git

WORKFLOW = ".github/workflows/ci.yml"
# Each case has a path, its content, and the branches that it singles out.
CASES = [
    (WORKFLOW, "on: [push, pull_request]", ""),
    (WORKFLOW, "on: {push: {branches: ['**', '!topic']}, pull_request: {branches: [topic]}}", ""),
    (WORKFLOW, "on: {push: {branches-ignore: [topic], tags: ['t*']}}", ""),
    (
        WORKFLOW,
        "on: {push: {branches: [demo, 'env/**', 'v[0-9]+', 1.10]}}",
        "demo env/a/b v12 1.10",
    ),
    (WORKFLOW, "if: github.ref == 'refs/heads/demo' || 'qa' == github.ref_name", "demo qa"),
    (WORKFLOW, "if: startsWith(github.ref, 'refs/heads/ship-')", "ship-1"),
    (WORKFLOW, "if: startsWith(github.ref, 'refs/heads/') && github.head_ref == 'topic'", ""),
    (WORKFLOW, """if: contains(fromJSON('["qa", "uat"]'), github.ref_name)""", "qa uat"),
    (WORKFLOW, "on: {push: {branches: [demo", "demo"),
    (".gitlab-ci.yml", "a: {only: {refs: [qa]}, except: [topic], x: !reference [b]}", "qa"),
    (".gitlab-ci.yml", "a:\n rules:\n - if: $CI_COMMIT_BRANCH =~ /^(qa|ship\\/.*)$/", "qa ship/a"),
    (".gitlab/ci/a.yml", 'if: $CI_COMMIT_REF_NAME == "qa"', "qa"),
    (
        ".circleci/config.yml",
        "filters: {branches: {only: [qa, /rc-.*/], ignore: topic}}",
        "qa rc-1",
    ),
    (".circleci/config.yml", "when: {equal: [qa, << pipeline.git.branch >>]}", "qa"),
    (".circleci/config.yml", "filters: {branches: {only: /.*/}}", ""),
    ("azure-pipelines.yml", "trigger: {branches: {include: [ship/*]}}\npr: [topic]", "ship/a"),
    ("azure-pipelines.yml", "condition: eq(variables['Build.SourceBranchName'], 'qa')", "qa"),
    ("bitbucket-pipelines.yml", "branches: {'{qa,uat}': [{step: {name: topic}}]}", "qa uat"),
    ("Jenkinsfile", "when { branch 'qa' }\nif (env.BRANCH_NAME == 'uat') {}", "qa uat"),
    (".releaserc", "{}", "beta next 2.x"),
    (".releaserc.json", '{"branches": ["+([0-9])?(.{+([0-9]),x}).x", {"name": "rc"}]}', "1.2.x rc"),
    ("release.config.mjs", "export default {branches: ['main', {name: 'canary'}]}", "canary"),
    ("package.json", '{"name": "topic", "release": {"branches": ["canary"]}}', "canary"),
    ("package.json", '{"devDependencies": {"semantic-release": "*"}}', "alpha"),
    ("pyproject.toml", "[tool.semantic_release.branches.a]\nmatch = 'rc.*'", "rc1"),
    (".changeset/config.json", '{"baseBranch": "develop"}', "develop"),
    (WORKFLOW, "with: {target-branch: 1.x}", "1.x"),
    ("netlify.toml", "[context.qa]\ncommand = 'topic'", "qa"),
    ("web/vercel.json", '{"git": {"deploymentEnabled": {"qa": true, "topic": false}}}', "qa"),
    ("amplify.yml", """a: ['if [ "${AWS_BRANCH}" = "qa" ]; then x; fi']""", "qa"),
    ("amplify.yml", "a: case $AWS_BRANCH in qa|uat) x;; *) y;; esac", "qa uat"),
    ("render.yaml", "services: [{name: topic, branch: live}]", "live"),
]


@pytest.mark.parametrize(("path", "content", "branches"), CASES)
def test_a_configuration_singles_out_only_its_branches(tmp_path, path, content, branches):
    run_git("init", cwd=tmp_path)
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(content)
    run_git("add", path, cwd=tmp_path)
    repository = Repository(str(tmp_path))
    candidates = [*branches.split(), "topic", "fix/cart"]
    actual = [name for name in candidates if find_branch_trigger(name, [], repository)]
    assert actual == branches.split()
