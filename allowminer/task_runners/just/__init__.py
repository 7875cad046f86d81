"""The recipes of a justfile."""

import os
import re
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, find_nearest_file, resolve_path
from allowminer.task_runners.just.modules import FILE_NAMES, JustModule
from allowminer.task_runners.just.syntax import Recipe
from allowminer.task_runners.planner import Planner, as_environment
from allowminer.task_runners.tasks import ArgumentUse, Language, TaskCommand, TaskRequest

_OVERRIDE = re.compile(r"[A-Za-z_][\w-]*=")
_PLATFORMS = frozenset("linux macos unix openbsd freebsd netbsd".split())


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    path = find_nearest_file(directory, FILE_NAMES)
    if not path:
        return []
    module = JustModule(Planner(files, TaskRequest("just")), path, directory)
    return [*module.recipes, *module.aliases]


def expand_request(planner: Planner, directory: str) -> None:
    words = [word for word in planner.request.words if word != "--"]
    overrides = {}
    while words and _OVERRIDE.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        overrides[name] = value
    search_directory = directory
    if words and "/" in words[0]:  # `just web/test` looks for the justfile from `web`
        subdirectory, _, words[0] = words[0].rpartition("/")
        search_directory = resolve_path(directory, subdirectory or "/")
        if not words[0]:
            words.pop(0)
    path = find_nearest_file(search_directory, FILE_NAMES)
    if planner.request.file:
        path = resolve_path(directory, planner.request.file)
    while path:
        module = JustModule(planner, path, directory)
        module.values.update(overrides)
        if _expand_recipes(module, words) or module.get_setting("fallback") != "true":
            return
        parent = os.path.dirname(os.path.dirname(path))
        if parent == os.path.dirname(path):
            return
        path = find_nearest_file(parent, FILE_NAMES)


def _expand_recipes(module: JustModule, words: list[str]) -> bool:
    """Expand each recipe in `words`, with a word per parameter. Return whether the first exists."""
    remaining = _expand_first_recipe(module, words, has_caller_arguments=True)
    if remaining is None:
        return False
    while remaining:
        name = remaining[0]
        remaining = _expand_first_recipe(module, remaining, has_caller_arguments=True)
        if remaining is None:
            module.planner.record_missing_task(module.path, name)
    return True


def _expand_first_recipe(
    module: JustModule, words: Sequence[str], *, has_caller_arguments: bool
) -> list[str] | None:
    """Expand the first recipe in `words`. Return the unused words, or None if it does not exist."""
    if not words:
        words = _find_default_recipe(module)
    if not words:
        return None
    name, *remaining = words
    name, *inner_names = module.aliases.get(name, name).split("::")
    submodule = module.load_submodule(name)
    if submodule:
        module.planner.record_task(name)
        return _expand_first_recipe(
            submodule, inner_names + remaining, has_caller_arguments=has_caller_arguments
        )
    if name not in module.recipes:
        return None
    argument_count = 0
    for recipe in module.recipes[name]:
        argument_count = len(recipe.parameters)
        if any(parameter.is_variadic for parameter in recipe.parameters):
            argument_count = len(remaining)
        if "windows" not in recipe.attributes or not _PLATFORMS.isdisjoint(recipe.attributes):
            _expand_recipe(
                module,
                recipe,
                remaining[:argument_count],
                has_caller_arguments=has_caller_arguments,
            )
    return remaining[argument_count:]


def _find_default_recipe(module: JustModule) -> list[str]:
    for name, recipes in module.recipes.items():
        if any("default" in recipe.attributes for recipe in recipes):
            return [name]
    return list(module.recipes)[:1]


def _expand_recipe(
    module: JustModule, recipe: Recipe, arguments: list[str], *, has_caller_arguments: bool
) -> None:
    planner = module.planner
    if not planner.enter_task(recipe.path, recipe.name, module.path, recipe.body, *arguments):
        return
    inherited: dict[str, str] = {}
    for ancestor in module.module_chain:
        _load_dotenv(ancestor)
        inherited |= ancestor.exported_values
    if "arg" in recipe.attributes and arguments:  # parameters that are given as options
        planner.record_unresolved("unsupported", recipe.path, "[arg]")
    parameters = _bind_parameters(module, recipe, arguments)
    planner.check_keys("just recipe attributes", recipe.attributes, recipe.path)
    for name in ("cache", "confirm", "timestamp"):  # their arguments may have backticks
        for expression in recipe.attributes.get(name, ()):
            module.evaluate(expression, parameters)
    for dependency in recipe.dependencies:
        passed_arguments = [
            module.evaluate(expression, parameters) for expression in dependency.arguments
        ]
        should_forward = has_caller_arguments and bool(recipe.parameters)
        if (
            _expand_first_recipe(
                module, [dependency.name, *passed_arguments], has_caller_arguments=should_forward
            )
            is None
        ):
            planner.record_missing_task(recipe.path, dependency.name)
    command = TaskCommand("", _resolve_working_directory(module, recipe), recipe.name, recipe.path)
    command = command._replace(
        environment=as_environment(inherited | _collect_exports(module, recipe, parameters))
    )
    if "positional-arguments" in recipe.attributes | module.settings:
        defaults = list(filter(None, parameters.values()))[len(arguments) :]
        command = command._replace(positional=(*arguments, *defaults))
    language, texts = _split_scripts(module, recipe)
    for text in texts:
        argument_use: ArgumentUse = "none"
        if has_caller_arguments and recipe.parameters:
            argument_use = _classify_argument_use(text, recipe)
        expanded_text = module.interpolate(text, parameters)
        planner.add_command(
            command._replace(text=expanded_text, language=language, argument_use=argument_use)
        )


def _classify_argument_use(text: str, recipe: Recipe) -> ArgumentUse:
    for parameter in recipe.parameters:
        if re.search(rf"\{{\{{[^}}]*\b{parameter.name}\b", text):
            return "shell_text"
    return "words"


def _bind_parameters(module: JustModule, recipe: Recipe, arguments: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for position, parameter in enumerate(recipe.parameters):
        words = arguments[position : position + 1]
        if parameter.is_variadic:
            words = arguments[position:]
        if not words and parameter.default:
            words = [module.evaluate(parameter.default, values)]
        values[parameter.name] = " ".join(words)
    return values


def _resolve_working_directory(module: JustModule, recipe: Recipe) -> str:
    if "no-cd" in recipe.attributes or module.get_setting("no-cd") == "true":
        return module.invocation_directory
    directory = module.directory
    for value in recipe.attributes.get("working-directory", ()):
        directory = resolve_path(directory, module.evaluate(value, {}))
    return directory


def _collect_exports(
    module: JustModule, recipe: Recipe, parameters: dict[str, str]
) -> dict[str, str]:
    exports_all = module.get_setting("export") == "true"
    values = {}
    for parameter in recipe.parameters:
        if exports_all or parameter.is_exported:
            values[parameter.name] = parameters[parameter.name]
    pairs = [
        module.evaluate(expression, parameters) for expression in recipe.attributes.get("env", ())
    ]
    return values | dict(zip(pairs[::2], pairs[1::2], strict=False))


def _load_dotenv(module: JustModule) -> None:
    name = module.get_setting("dotenv-path") or module.get_setting("dotenv-filename")
    if name or "true" in (module.get_setting("dotenv-load"), module.get_setting("dotenv-required")):
        module.planner.record_env_files(module.directory, [name or ".env"])
    if "dotenv-command" in module.settings:
        command = module.get_setting("dotenv-command")
        module.planner.add_command(
            TaskCommand(command, module.directory, "dotenv-command", module.path)
        )


def _split_scripts(module: JustModule, recipe: Recipe) -> tuple[Language, list[str]]:
    """Return the language and scripts of `recipe`: one per line unless it names an interpreter."""
    if "script" in recipe.attributes:
        interpreter = " ".join(
            module.evaluate(expression, {}) for expression in recipe.attributes["script"]
        )
        interpreter = interpreter or module.get_setting("script-interpreter") or "sh"
        return module.planner.resolve_script_language(interpreter, recipe.path), [recipe.body]
    if recipe.body.startswith("#!"):
        first_line, _, script = recipe.body.partition("\n")
        interpreter = module.interpolate(first_line, {})
        return module.planner.resolve_script_language(interpreter, recipe.path), [script]
    lines = re.sub(r"\\\n[ \t]*", "", recipe.body).split("\n")
    texts = [line.lstrip("@-? \t") for line in lines]
    return module.planner.resolve_shell_language(
        module.get_setting("shell") or "sh", recipe.path
    ), texts
