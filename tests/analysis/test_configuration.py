"""A check is as risky as what its configuration makes it run."""

import json

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.catalog.risk import is_safe_risk


def make_pre_commit_config(spec, language="system"):
    hooks = f"[{{id: a, language: {language}, entry: {spec}}}]"
    return {".pre-commit-config.yaml": f"repos:\n- repo: local\n  hooks: {hooks}\n"}


def make_plugin_xml(name, phase, goal, configuration=""):
    return (
        f"<build><plugins><plugin><artifactId>{name}-maven-plugin</artifactId><executions>"
        f"<execution><phase>{phase}</phase><goals><goal>{goal}</goal></goals>"
        f"<configuration>{configuration}</configuration></execution>"
        "</executions></plugin></plugins></build>"
    )


def make_pom(content, path="pom.xml"):
    return {path: f'<project xmlns="http://maven.apache.org/POM/4.0.0">{content}</project>'}


def make_go_generate_file(line):
    return {"store/store.go": f"package store\n\n//go:generate {line}\n"}


def make_composer_json(script):
    return {"composer.json": f'{{"scripts": {{"post-autoload-dump": ["A::b", "{script}"]}}}}'}


def make_hook_with_scripts(**scripts):
    return make_pre_commit_config("yarn build") | {"package.json": json.dumps({"scripts": scripts})}


def make_lefthook_config(command):
    return {"lefthook.yml": f"pre-commit:\n  commands:\n    a:\n      run: {command}\n"}


DROP_DATABASE = "<executable>dropdb</executable><arguments><argument>shop</argument></arguments>"
FLYWAY_CLEAN = make_plugin_xml("flyway", "", "clean")
PROFILE = f"<profiles><profile><id>fresh</id>{FLYWAY_CLEAN}</profile></profiles>"
GULPFILE = {
    "gulpfile.js": "function tidy() {\n  return del(['uploads']);\n}\n"
    "function css() {\n  return del(['dist']);\n}\n"
    "exports.build = series(tidy, css);\nexports.styles = css;\n"
}
FASTFILE = {"fastlane/Fastfile": "lane :test do\n  scan\n  ship\nend\nlane :ship do\n  pilot\nend"}

CASES = [
    ("pre-commit run -a", make_pre_commit_config("dropdb shop"), "dangerous"),
    (
        "pre-commit run",
        make_pre_commit_config("a.sh", "script") | {"a.sh": "npm publish"},
        "external",
    ),
    (
        "prek run -c b.yaml",
        {"b.yaml": make_pre_commit_config("dropdb a")[".pre-commit-config.yaml"]},
        "dangerous",
    ),
    ("pre-commit run", {".pre-commit-config.yaml": "repos: ["}, "unknown"),
    ("pre-commit run", make_pre_commit_config("uv run mypy"), "safe"),
    ("pre-commit run", make_pre_commit_config("python scripts/check.py"), "safe"),
    ("pre-commit run", make_pre_commit_config("rm -rf is not allowed", "fail"), "safe"),
    ("pre-commit run", make_hook_with_scripts(build="yarn install; rollup -c"), "safe"),
    ("pre-commit run", make_hook_with_scripts(build="npm ci", prepare="husky"), "safe"),
    ("pre-commit run", make_hook_with_scripts(build="npm install left-pad"), "external"),
    ("pre-commit run", make_hook_with_scripts(build="npm ci; npm publish"), "external"),
    ("pre-commit run", make_hook_with_scripts(build="npm ci", postinstall="dropdb a"), "dangerous"),
    ("lefthook run pre-commit", make_lefthook_config("dropdb shop"), "dangerous"),
    ("lefthook run pre-commit", make_lefthook_config("prettier --write {staged_files}"), "safe"),
    ("mvn test", make_pom(make_plugin_xml("exec", "compile", "exec", DROP_DATABASE)), "dangerous"),
    (
        "./mvnw -q clean test",
        make_pom(make_plugin_xml("flyway", "clean", "clean"), "db/pom.xml"),
        "dangerous",
    ),
    (
        "mvn test",
        make_pom(
            make_plugin_xml("sql", "test", "execute", "<sqlCommand>drop table a</sqlCommand>")
        ),
        "dangerous",
    ),
    ("mvn package", make_pom(make_plugin_xml("docker", "package", "push")), "external"),
    ("mvn test", make_pom(make_plugin_xml("docker", "package", "push")), "safe"),
    ("mvn verify -P fresh", make_pom(PROFILE), "dangerous"),
    ("mvn verify", make_pom(PROFILE), "safe"),
    ("mvn test", make_pom(make_plugin_xml("jacoco", "test", "report")), "safe"),
    ("go generate ./...", make_go_generate_file('sh -c "dropdb shop"'), "dangerous"),
    ("go generate ./...", make_go_generate_file("stringer -type=Kind"), "safe"),
    ("go generate ./...", make_go_generate_file("go run gen.go"), "safe"),
    (
        "go generate ./...",
        make_go_generate_file("go run go.uber.org/mock/mockgen -source=$GOFILE"),
        "safe",
    ),
    (
        "go generate ./...",
        make_go_generate_file("go run golang.org/x/tools/cmd/stringer@v0.1.0"),
        "safe",
    ),
    ("go generate ./...", make_go_generate_file("protoc --go_out=. a.proto"), "safe"),
    ("pre-commit run", make_pre_commit_config("npx eslint --fix"), "safe"),
    ("pre-commit run", make_pre_commit_config("bash -c 'cd web && npx tsc'"), "safe"),
    ("composer dump-autoload", make_composer_json("@php artisan migrate:fresh"), "dangerous"),
    ("composer dump-autoload", make_composer_json("@php artisan package:discover --ansi"), "safe"),
    ("gulp build", GULPFILE, "dangerous"),
    ("gulp styles", GULPFILE, "unknown"),
    ("fastlane test", FASTFILE, "external"),
]


@pytest.mark.parametrize(("command", "files", "expected"), CASES)
def test_a_check_has_the_risk_of_its_configuration(project, command, files, expected):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, "utf-8")
    risk = Analyzer(str(project)).resolve_words(command.split()).rating.risk
    if expected == "safe":
        assert is_safe_risk(risk)
    else:
        assert risk == expected
