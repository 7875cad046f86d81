"""Finds the commands that destroy a volume, a database or infrastructure."""

import os

from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_category
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import get_program_name
lazy from allowminer.safeguards.sql import find_sql_losses, may_erase_data


class DestructiveForm(NamedTuple):
    programs: str  # separated by spaces
    # Each form lists words that must all occur. `a|b` matches either word.
    forms: tuple[str, ...]
    effect: str


_ERASES_DATABASE = "would erase a database"
_DESTROYS_INFRASTRUCTURE = "would destroy infrastructure"
_DELETES_HOSTED_DATA = "would delete hosted data"

DESTRUCTIVE_FORMS = (
    DestructiveForm(
        "docker podman nerdctl docker-compose podman-compose sail",
        ("down -v|--volumes", "volume rm|remove|prune", "system prune --volumes", "system reset"),
        "would delete container volumes and their data",
    ),
    DestructiveForm("dropdb pg_dropcluster pg_resetwal", ("",), _ERASES_DATABASE),
    DestructiveForm("pg_restore", ("-c|--clean",), _ERASES_DATABASE),
    DestructiveForm("mongorestore mongoimport", ("--drop",), _ERASES_DATABASE),
    DestructiveForm("redis-cli valkey-cli", ("flushall|flushdb",), _ERASES_DATABASE),
    DestructiveForm(
        "prisma", ("migrate reset", "push --force-reset|--accept-data-loss"), _ERASES_DATABASE
    ),
    DestructiveForm("supabase", ("db reset", "stop --no-backup"), _ERASES_DATABASE),
    DestructiveForm(
        "rails rake",
        ("db:drop|db:drop:all|db:reset|db:purge|db:migrate:reset|db:schema:load|db:truncate_all",),
        _ERASES_DATABASE,
    ),
    DestructiveForm("manage.py django-admin", ("flush|reset_db", "migrate zero"), _ERASES_DATABASE),
    DestructiveForm("alembic flask", ("downgrade base",), _ERASES_DATABASE),
    DestructiveForm(
        "artisan sail", ("migrate:fresh|migrate:reset|migrate:refresh|db:wipe",), _ERASES_DATABASE
    ),
    DestructiveForm(
        "console symfony", ("doctrine:database:drop|doctrine:schema:drop",), _ERASES_DATABASE
    ),
    DestructiveForm("mix", ("ecto.drop|ecto.reset",), _ERASES_DATABASE),
    DestructiveForm(
        "sequelize sequelize-cli typeorm knex mikro-orm",
        ("db:drop|db:migrate:undo:all|schema:drop|schema:fresh", "migrate:rollback --all"),
        _ERASES_DATABASE,
    ),
    DestructiveForm(
        "mysqladmin dbmate migrate sqlx diesel goose flyway liquibase atlas dotnet dotnet-ef",
        ("database drop|reset",),
        _ERASES_DATABASE,
    ),
    DestructiveForm(
        "mysqladmin dbmate migrate goose flyway liquibase atlas",
        ("drop|reset|clean|drop-all|dropall",),
        _ERASES_DATABASE,
    ),
    DestructiveForm("heroku", ("pg:reset",), _ERASES_DATABASE),
    DestructiveForm(
        "terraform tofu terragrunt", ("destroy", "apply -destroy"), _DESTROYS_INFRASTRUCTURE
    ),
    DestructiveForm("pulumi azd", ("destroy|down",), _DESTROYS_INFRASTRUCTURE),
    DestructiveForm("cdk cdktf vagrant helmfile", ("destroy",), _DESTROYS_INFRASTRUCTURE),
    DestructiveForm("serverless sls sst vercel", ("remove",), _DESTROYS_INFRASTRUCTURE),
    DestructiveForm("helm", ("uninstall|delete",), _DESTROYS_INFRASTRUCTURE),
    DestructiveForm(
        "kubectl oc",
        (
            "delete namespace|namespaces|ns|pvc|pv|persistentvolumeclaim|persistentvolumeclaims"
            "|persistentvolume|statefulset|statefulsets|sts|deployment|deployments|deploy|crd"
            "|secret|secrets|all|--all|-f|--filename|-k|--kustomize",
        ),
        _DESTROYS_INFRASTRUCTURE,
    ),
    DestructiveForm("aws", ("s3 rm|rb", "s3 sync --delete"), _DELETES_HOSTED_DATA),
    DestructiveForm("gsutil gcloud mc", ("rm|rb",), _DELETES_HOSTED_DATA),
    DestructiveForm("rclone", ("purge|delete",), _DELETES_HOSTED_DATA),
    DestructiveForm("gh glab", ("repo delete",), "would delete a hosted repository"),
)
# For the other programs in these catalog categories, the subcommand names the effect.
_SERVICE_CATEGORIES = ("cloud", "databases")
_DELETING_SUBCOMMAND = compile_lazily(r"(?:[\w-]+:)*(?:delete|destroy|terminate)(?:-[\w-]+)?")
_MAX_SUBCOMMAND_WORDS = 4
_NO_EFFECT_OPTIONS = frozenset(["--help", "-help", "--dry-run", "--dryrun", "--preview-only"])
_TEST_DATABASE = compile_lazily(r"(?i)(?<![a-z])(?:test(?:ing|db)?|tmp|scratch)(?![a-z])")
_DATABASE_VARIABLE = compile_lazily(r"(?i)ENV$|DATABASE|DB")


def find_service_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for each volume, database or hosted resource that `command` destroys."""
    if _has_no_effect(command):
        return []
    if phrases := _match_words(command):
        return phrases
    return find_sql_losses(command, call) if _is_database_client(command) else []


def may_destroy_service(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `find_service_losses` may find a loss, without loading the SQL parser."""
    if _has_no_effect(command):
        return False
    return bool(_match_words(command)) or (
        _is_database_client(command) and may_erase_data(command, call)
    )


def _match_words(command: ExecutedCommand) -> list[str]:
    return _match_forms(command, _get_program_names(command)) or _match_subcommand(command)


def _is_database_client(command: ExecutedCommand) -> bool:
    """Return whether `command` is the client of a database other than one for tests."""
    return get_category(command) == "databases" and not _names_test_database(command)


def _has_no_effect(command: ExecutedCommand) -> bool:
    if command.residual_risk.is_safe or command.children:
        return True
    return any(
        word.partition("=")[0] in _NO_EFFECT_OPTIONS and not word.endswith(("=none", "=false"))
        for word in command.words
    )


def _get_program_names(command: ExecutedCommand) -> set[str]:
    """Return the name of the innermost program, and of the script that an interpreter runs."""
    invocation = command.invocation
    names = {word for action in invocation.actions for word in action.split()[:1]}
    if invocation.spec:
        names.add(invocation.spec.program)
    if not invocation.spec or invocation.spec.runs or invocation.runs:
        names.update(command.words[: invocation.action_length + 1])
    return {get_program_name(name).partition("@")[0] for name in names}


def _match_forms(command: ExecutedCommand, programs: set[str]) -> list[str]:
    # `pvc/data` counts as `pvc`, and `--volumes=true` as `--volumes`.
    words = [word.lower().partition("=")[0].partition("/")[0] for word in command.words]
    for row in DESTRUCTIVE_FORMS:
        for program in sorted(programs.intersection(row.programs.split())):
            if row.effect == _ERASES_DATABASE and _names_test_database(command):
                continue
            for form in row.forms:
                matches = [
                    next((word for word in words if word in alternatives.split("|")), "")
                    for alternatives in form.split()
                ]
                if all(matches):
                    return [f"{row.effect} with `{' '.join([program, *matches])}`"]
    return []


def _match_subcommand(command: ExecutedCommand) -> list[str]:
    spec = command.invocation.spec
    if not spec or spec.category not in _SERVICE_CATEGORIES:
        return []
    words = [*spec.name.split(), *command.invocation.arguments.operands][
        : _MAX_SUBCOMMAND_WORDS + 1
    ]
    for index, word in enumerate(words):
        if _DELETING_SUBCOMMAND.fullmatch(word):
            return [f"would delete a hosted resource with `{' '.join(words[: index + 1])}`"]
    return []


def _names_test_database(command: ExecutedCommand) -> bool:
    """Return whether an argument or variable of `command` selects a database for tests."""
    values = [
        assignment.value
        for assignment in command.assignments
        if _DATABASE_VARIABLE.search(assignment.name)
    ]
    values += [
        word
        for word in command.words[command.invocation.action_length :]
        if " " not in word and not word.endswith((".sql", ".dump"))
    ]
    return any(_TEST_DATABASE.search(os.path.basename(value)) for value in values)
