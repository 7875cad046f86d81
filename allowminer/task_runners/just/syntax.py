"""A parser of justfile settings, variables, recipes, aliases, imports and modules."""

import re
import textwrap
from typing import Literal

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners.files import ManifestError

_STRING = r"""'''[\s\S]*?'''|\"\"\"(?:[^\\]|\\[\s\S])*?\"\"\"|'[^']*'|"(?:[^"\\]|\\[\s\S])*\""""
_TOKEN = re.compile(
    rf"[xf]?(?:{_STRING})|```[\s\S]*?```|`[^`]*`|[A-Za-z_][\w-]*|:=|::|==|!=|=~|!~|&&|\|\||\}}\}}|.|\n"
)
_SPACE = re.compile(r"(?:[ \t]|\\\n|#.*)*")
_SPACE_AND_LINES = re.compile(r"(?:\s|\\\n|#.*)*")
_BODY = re.compile(r"(?:[ \t]+.*\n|\n)*")
_NAME = re.compile(r"[A-Za-z_][\w-]*")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_OPERATORS = (("||",), ("&&",), ("==", "!=", "=~", "!~"), ("+", "/"))  # lowest precedence first


class JustExpression(NamedTuple):
    kind: Literal["text", "variable", "command", "call", "operator", "if", "template"]
    text: str
    parts: tuple[JustExpression, ...] = ()


class RecipeParameter(NamedTuple):
    name: str
    default: JustExpression | None
    is_variadic: bool
    is_exported: bool


class RecipeDependency(NamedTuple):
    name: str
    arguments: tuple[JustExpression, ...]


class Recipe(NamedTuple):
    name: str
    path: str
    attributes: dict[str, list[JustExpression]]
    parameters: list[RecipeParameter]
    dependencies: list[RecipeDependency]
    body: str


class FileReference(NamedTuple):
    """An `import` or a `mod`. An import has no name."""

    name: str
    path: JustExpression | None
    is_optional: bool


class Justfile:
    """The contents of one file."""

    def __init__(self) -> None:
        self.settings: dict[str, list[JustExpression]] = {}
        self.variables: dict[str, JustExpression] = {}
        self.exported: set[str] = set()
        self.recipes: list[Recipe] = []
        self.aliases: dict[str, str] = {}
        self.references: list[FileReference] = []
        self.directive_attributes: set[str] = set()  # of everything but recipes


def parse_justfile(text: str, path: str) -> Justfile:
    return _Parser(text + "\n", path).parse_file()


def parse_template(text: str, path: str) -> list[JustExpression]:
    """Return the literal segments and the `{{ … }}` expressions of `text`, in order."""
    parser = _Parser(text, path)
    segments = []
    while "{{" in text[parser.position :]:
        start = text.index("{{", parser.position)
        segments.append(JustExpression("text", text[parser.position : start]))
        if text.startswith("{{{{", start):
            segments.append(JustExpression("text", "{{"))
            parser.position = start + 4
        else:
            parser.position = start + 2
            segments.append(parser.parse_enclosed("}}"))
    return [*segments, JustExpression("text", text[parser.position :])]


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.path = path
        self.position = 0
        self.depth = 0  # of brackets, in which a line break is only a space

    def peek_token(self) -> str:
        """Return the next token without consuming it, or an empty string at the end."""
        space = _SPACE
        if self.depth:
            space = _SPACE_AND_LINES
        skipped = space.match(self.text, self.position)
        assert skipped
        self.position = skipped.end()
        token = _TOKEN.match(self.text, self.position)
        if not token:
            return ""
        return token[0]

    def take_token(self) -> str:
        token = self.peek_token()
        if not token:
            raise self.build_error()
        self.position += len(token)
        return token

    def accept_token(self, token: str) -> bool:
        if self.peek_token() != token:
            return False
        self.take_token()
        return True

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            raise self.build_error()

    def build_error(self) -> ManifestError:
        line = self.text.count("\n", 0, self.position) + 1
        return ManifestError("unreadable", self.path, f"line {line} does not parse")

    def parse_name(self) -> str:
        if not _NAME.fullmatch(self.peek_token()):
            raise self.build_error()
        return self.take_token()

    def parse_qualified_name(self) -> str:
        name = self.parse_name()
        while self.accept_token("::"):
            name += "::" + self.parse_name()
        return name

    def match_line(self, pattern: str) -> bool:
        return bool(re.compile(pattern).match(self.text, self.position))

    def parse_file(self) -> Justfile:
        justfile = Justfile()
        attributes: dict[str, list[JustExpression]] = {}
        while self.peek_token():
            if self.accept_token("\n"):
                continue
            if self.accept_token("["):
                self.read_attributes(attributes)
                continue
            owner = Justfile() if list(attributes) == ["windows"] else justfile
            if self.read_directive(owner):
                owner.directive_attributes.update(attributes)
            else:
                justfile.recipes.append(self.parse_recipe(attributes))
            attributes = {}
        return justfile

    def read_attributes(self, attributes: dict[str, list[JustExpression]]) -> None:
        while not self.accept_token("]"):
            values = attributes.setdefault(self.parse_name(), [])
            if self.accept_token("("):
                values += self.parse_expressions(")")
            elif self.accept_token(":"):
                values.append(self.parse_expression())
            self.accept_token(",")

    def read_directive(self, justfile: Justfile) -> bool:
        """Parse a directive into `justfile`. Return False at a recipe, even one named `set`."""
        if self.match_line(r"alias +[\w-]+ *:="):
            self.take_token()
            name = self.parse_name()
            self.expect_token(":=")
            justfile.aliases[name] = self.parse_qualified_name()
        elif self.match_line(r"set +[\w-]+ *(?::=|#|\n)"):
            self.take_token()
            name = self.parse_name()
            justfile.settings[name] = self.parse_setting()
        elif self.match_line(r"(?:(?:export|eager) +)?[\w-]+[ \t]*:="):
            is_exported = self.match_line(r"export +[\w-]")
            if self.match_line(r"\w+ +[\w-]"):
                self.take_token()
            name = self.parse_name()
            self.expect_token(":=")
            justfile.variables[name] = self.parse_expression()
            if is_exported:
                justfile.exported.add(name)
        elif self.match_line(r"unexport +[\w-]+ *[#\n]"):
            self.take_token()
            self.parse_name()
        elif self.match_line(r"import\?? *x?['\"]|mod\?? +[\w-]+ *(?:x?['\"]|#|\n)"):
            justfile.references.append(self.parse_reference())
        else:
            return False
        self.expect_token("\n")
        return True

    def parse_setting(self) -> list[JustExpression]:
        if not self.accept_token(":="):
            return [JustExpression("variable", "true")]
        if self.accept_token("["):
            return self.parse_expressions("]")
        return [self.parse_expression()]

    def parse_reference(self) -> FileReference:
        keyword = self.take_token()
        is_optional = self.accept_token("?")
        name = ""
        if keyword == "mod":
            name = self.parse_name()
        if self.peek_token() == "\n":
            return FileReference(name, None, is_optional)
        return FileReference(name, self.parse_value(), is_optional)

    def parse_recipe(self, attributes: dict[str, list[JustExpression]]) -> Recipe:
        self.accept_token("@")
        name = self.parse_name()
        parameters = []
        while not self.accept_token(":"):
            parameters.append(self.parse_parameter())
        dependencies = []
        while not self.accept_token("\n"):
            if not self.accept_token("&&"):
                dependencies.append(self.parse_dependency())
        body = _BODY.match(self.text, self.position)
        assert body
        self.position = body.end()
        text = textwrap.dedent(body[0]).strip("\n")
        return Recipe(name, self.path, attributes, parameters, dependencies, text)

    def parse_parameter(self) -> RecipeParameter:
        is_variadic = self.accept_token("*") or self.accept_token("+")
        is_exported = self.accept_token("$")
        name = self.parse_name()
        default = None
        if self.accept_token("="):
            default = self.parse_value()
        return RecipeParameter(name, default, is_variadic, is_exported)

    def parse_dependency(self) -> RecipeDependency:
        if not self.accept_token("("):
            return RecipeDependency(self.parse_qualified_name(), ())
        return RecipeDependency(self.parse_qualified_name(), tuple(self.parse_expressions(")")))

    def parse_expressions(self, closer: str) -> list[JustExpression]:
        self.depth += 1
        expressions = []
        while not self.accept_token(closer):
            expressions.append(self.parse_expression())
            if self.accept_token("="):  # the name of an attribute's argument
                expressions[-1] = self.parse_expression()
            self.accept_token(",")
        self.depth -= 1
        return expressions

    def parse_enclosed(self, closer: str) -> JustExpression:
        self.depth += 1
        expression = self.parse_expression()
        if not self.peek_token().startswith(closer):
            raise self.build_error()
        self.position += len(closer)
        self.depth -= 1
        return expression

    def parse_expression(self, level: int = 0) -> JustExpression:
        if level == len(_OPERATORS):
            return self.parse_value()
        left = self.parse_expression(level + 1)
        while self.peek_token() in _OPERATORS[level]:
            operator = self.take_token()
            left = JustExpression("operator", operator, (left, self.parse_expression(level + 1)))
        return left

    def parse_value(self) -> JustExpression:
        token = self.take_token()
        if token == "if":
            return self.parse_conditional()
        if token == "/":
            return JustExpression("operator", "/", (JustExpression("text", ""), self.parse_value()))
        if token == "(":
            return self.parse_enclosed(")")
        if _NAME.fullmatch(token):
            if not self.text.startswith("(", self.position):
                return JustExpression("variable", token)
            self.take_token()
            return JustExpression("call", token, tuple(self.parse_expressions(")")))
        if len(token) < 2 or token[-1] not in "'\"`":
            raise self.build_error()
        if token[0] == "`":
            return JustExpression("command", _strip_quotes(token))
        if token[0] == "f":
            return JustExpression("template", _strip_quotes(token[1:]))
        if token[0] == "x":
            return JustExpression(
                "call", "shell-expanded", (JustExpression("text", _strip_quotes(token[1:])),)
            )
        return JustExpression("text", _strip_quotes(token))

    def parse_conditional(self) -> JustExpression:
        condition = self.parse_enclosed("{")
        then = self.parse_enclosed("}")
        self.depth += 1
        self.expect_token("else")
        is_last = self.accept_token("{")
        self.depth -= 1
        if is_last:
            return JustExpression("if", "", (condition, then, self.parse_enclosed("}")))
        return JustExpression("if", "", (condition, then, self.parse_value()))


def _strip_quotes(token: str) -> str:
    quote = token[0]
    if len(token) >= 6 and token.startswith(quote * 3):
        text = textwrap.dedent(token[3:-3]).removeprefix("\n")
    else:
        text = token[1:-1]
    if quote != '"':
        return text
    return re.sub(r"\\([\s\S])", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)
