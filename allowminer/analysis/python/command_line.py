"""A model of `argparse`: each option's value is its default, or a word of the command line."""

from allowminer.analysis.python import containers
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    NONE,
    CallArguments,
    Kind,
    Library,
    Text,
    Value,
    get_exact_texts,
    make_constant,
    merge_values,
    to_value,
)

PARSER_METHODS = frozenset(
    """add_argument add_argument_group add_mutually_exclusive_group add_parser add_subparsers error
    exit parse_args print_help print_usage set_defaults""".split()
)
FORMATTERS: Value = frozenset(
    Library(f"argparse.{name}HelpFormatter")
    for name in ("ArgumentDefaults", "RawDescription", "RawText")
)
_SUPPORTED_KEYWORDS = frozenset(
    "aliases description epilog help metavar prog required title usage".split()
)
_FLAG_ACTIONS = ("store_true", "store_false", "count")


def get_option_value(program: Program, name: str) -> Value:
    return merge_values([program.load_value("option", name), program.load_value("any option")])


def call_parser_method(program: Program, name: str, call: CallArguments) -> Value:
    if name == "add_argument":
        _add_argument(program, call)
    elif name == "set_defaults":
        if call.has_unpacked:
            program.store_value(DATA, "any option")
        for option, value in call.keywords.items():
            _set_option(program, option, value)
    elif name == "parse_args":
        if call.has_unpacked or merge_values([NONE, *call.values]) != NONE:
            program.store_value(program.mark_escaped(*call.values), "any option")
            program.store_value(DATA, "explicit arguments")
        return to_value(Kind.PARSED_ARGUMENTS)
    elif name.startswith("add_"):
        keywords = dict(call.keywords)
        options = get_exact_texts(keywords.pop("dest", EMPTY))
        if options is None:
            program.store_value(DATA, "any option")
        for option in options or ():
            _set_option(program, option, DATA)
        return _make_parser(program, call._replace(keywords=keywords))
    return NONE


def _make_parser(program: Program, call: CallArguments) -> Value:
    for keyword in call.keywords.keys() - _SUPPORTED_KEYWORDS:
        if keyword != "formatter_class" or not call.keywords[keyword] <= FORMATTERS:
            program.add_unresolved("unsupported", keyword)
    if call.has_unpacked or len(call.positional) > 2:
        program.add_unresolved("unsupported", "ArgumentParser")
    return to_value(Kind.ARGUMENT_PARSER)


def _set_option(program: Program, name: str, value: Value) -> None:
    program.store_value(value, "option", name)
    program.store_value(value, "all options")


def _add_argument(program: Program, call: CallArguments) -> None:
    flags = [flag for value in call.positional for flag in get_exact_texts(value) or [""]]
    names = get_exact_texts(call.get_argument(None, "dest", default=EMPTY))
    actions = get_exact_texts(call.get_argument(None, "action", default=make_constant("store")))
    if call.has_unpacked or "" in flags or names is None or actions is None:
        program.mark_escaped(*call.values)
        program.add_unresolved("unsupported", "add_argument")
        return
    default = merge_values(
        [call.get_argument(None, "default"), call.get_argument(None, "const", default=EMPTY)]
    )
    supplied = _find_candidate_values(program, flags)
    if "type" in call.keywords:  # it is applied to a default that is text, too
        texts = frozenset(item for item in default if isinstance(item, Text))
        converter_arguments = CallArguments((call.site, "type"), (merge_values([supplied, texts]),))
        supplied = program.call_value(call.keywords["type"], converter_arguments)
        default = (default - texts) | call.get_argument(None, "const", default=EMPTY)
    if set(actions) <= set(_FLAG_ACTIONS):
        supplied = DATA
    elif actions != ["store"]:
        supplied = program.mark_escaped(supplied, default)
    elif call.get_argument(None, "nargs") not in (NONE, make_constant("?")):
        default |= call.get_argument(None, "default", default=EMPTY)
        if len(call.keywords["nargs"]) > 1 or Kind.DATA in call.keywords["nargs"]:
            default |= supplied  # it may still be a single word
        supplied = containers.make_container(call.site, supplied)
    for name in names or [flag.lstrip("-").replace("-", "_") for flag in flags]:
        _set_option(program, name, merge_values([supplied, default]))


def _find_candidate_values(program: Program, flags: list[str]) -> Value:
    """Return every command-line word that may be the value of the option named by `flags`.

    Words are not assigned to options: the result is empty only if the option is absent.
    """
    words = containers.get_ordered_items(program, program.argv)
    arguments = get_exact_texts(
        merge_values([*(words or (DATA, DATA))[1:], program.load_value("explicit arguments")])
    )
    if arguments is None:
        return DATA
    if not any(_can_match_flag(word, flag) for word in arguments for flag in flags):
        return EMPTY
    values = []
    for word in arguments:
        if (
            not word.startswith("-")
            or "--" in arguments
            or word[1:2] in "0123456789."
            or " " in word
        ):
            values.append(word)
        if word.startswith("-") and "=" in word:
            values.append(word.partition("=")[2])
        if word.startswith("-") and not word.startswith("--"):  # `-ofile`, or `-vofile`
            values += [word[start:] for start in range(2, len(word))]
    return merge_values(map(make_constant, values))


def _can_match_flag(word: str, flag: str) -> bool:
    if not flag.startswith("-"):
        return True
    if not word.startswith("-"):
        return False
    if len(flag) == 2 and not word.startswith("--"):
        return flag[1] in word
    return flag.startswith(word.partition("=")[0])


HANDLERS: dict[str, CallHandler] = {"argparse.ArgumentParser": _make_parser}
