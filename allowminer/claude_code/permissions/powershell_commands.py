"""The client's tables of PowerShell commands, found by probing it. Names are in lower case."""

from collections.abc import Sequence

from allowminer.claude_code.permissions.decision import Access
from allowminer.claude_code.permissions.read_only import is_read_only
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Word


class FileCmdlet(NamedTuple):
    """A cmdlet whose paths the client checks. It prompts for any parameter that is not listed."""

    access: Access
    switches: str = ""
    value_parameters: str = ""
    path_parameters: str = "path literalpath"


_FILTERS = "filter include exclude"
FILE_CMDLETS = {
    "get-childitem": FileCmdlet(
        "read",
        "recurse force name directory file hidden readonly system",
        f"{_FILTERS} depth attributes",
    ),
    "get-content": FileCmdlet("read", "raw", "totalcount head tail encoding delimiter readcount"),
    "select-string": FileCmdlet(
        "read",
        "simplematch casesensitive quiet list notmatch allmatches raw noemphasis",
        "pattern context encoding inputobject",
    ),
    "test-path": FileCmdlet("read", "isvalid", f"{_FILTERS} pathtype newerthan olderthan"),
    "get-item": FileCmdlet("read", "force"),
    "get-itemproperty": FileCmdlet("read", "", "name"),
    "get-filehash": FileCmdlet("read", "", "algorithm"),
    "get-acl": FileCmdlet("read"),
    "format-hex": FileCmdlet("read", "", "encoding count offset"),
    "resolve-path": FileCmdlet("read", "relative"),
    "convert-path": FileCmdlet("read"),
    "set-location": FileCmdlet("read", "passthru"),
    "push-location": FileCmdlet("read", "passthru"),
    "pop-location": FileCmdlet("read", "passthru"),
    "set-content": FileCmdlet("write", "force nonewline", "value encoding"),
    "add-content": FileCmdlet("write", "force nonewline", "value encoding"),
    "clear-content": FileCmdlet("write", "force"),
    "remove-item": FileCmdlet("write", "recurse force", _FILTERS),
    "new-item": FileCmdlet("write", "force", "itemtype value"),
    "set-item": FileCmdlet("write", "force", "value"),
    "copy-item": FileCmdlet("write", "recurse force", _FILTERS, "path literalpath destination"),
    "move-item": FileCmdlet("write", "force", _FILTERS, "path literalpath destination"),
    "rename-item": FileCmdlet("write", "force", "newname"),
    "out-file": FileCmdlet("write", "append force nonewline", "encoding width", "filepath path"),
    "tee-object": FileCmdlet("write", "append", "variable", "filepath path"),
    "export-csv": FileCmdlet("write", "append force notypeinformation", "encoding delimiter"),
    "export-clixml": FileCmdlet("write", "force", "depth encoding"),
    "expand-archive": FileCmdlet("write", "force", "", "path literalpath destinationpath"),
    "compress-archive": FileCmdlet("write", "force", "", "path literalpath destinationpath"),
}
LOCATION_CMDLETS = frozenset("set-location push-location pop-location".split())
ACCEPTED_EDITS = frozenset("set-content add-content clear-content remove-item".split())
DOWNLOADERS = frozenset("invoke-webrequest invoke-restmethod".split())
DOWNLOAD_PARAMETERS = frozenset(
    "uri method body headers contenttype usebasicparsing timeoutsec skipcertificatecheck".split()
)
EXTRACTORS = frozenset("tar bsdtar unzip 7z 7za gzip gunzip expand-archive".split())
COMMON_SWITCHES = frozenset("verbose debug".split())
COMMON_VALUE_PARAMETERS = frozenset(
    "erroraction ea warningaction informationaction outvariable".split()
)

# No rule short of the whole tool allows these.
ALWAYS_PROMPT = frozenset(
    """invoke-expression invoke-command invoke-item foreach-object pwsh powershell add-type
    import-module install-module save-module update-module install-script save-script set-alias
    new-alias set-variable new-variable register-scheduledtask invoke-wmimethod invoke-cimmethod
    start-bitstransfer new-object start-job start-threadjob set-itemproperty new-itemproperty
    remove-itemproperty""".split()
)

_READ_ONLY_WITH_ANY_PARAMETERS = frozenset(
    """select-object sort-object group-object measure-object where-object format-table format-list
    format-wide out-string out-null out-host""".split()
)
_READ_ONLY_PARAMETERS = {
    "write-output": "inputobject noenumerate",
    "write-host": "object nonewline separator foregroundcolor backgroundcolor",
    "start-sleep": "seconds milliseconds",
    "get-date": "date format uformat asutc",
    "split-path": "path parent leaf leafbase extension qualifier noqualifier isabsolute",
    "join-path": "path childpath",
    "convertto-json": "depth compress enumsasstrings asarray",
    "convertfrom-json": "depth ashashtable noenumerate",
    "convertto-csv": "delimiter notypeinformation",
    "get-member": "membertype name static force",
    "get-unique": "asstring",
    "compare-object": "referenceobject differenceobject property includeequal",
    "join-string": "separator",
    "get-random": "minimum maximum count",
    "get-location": "stack",
    **dict.fromkeys("get-alias get-host get-history get-culture".split(), ""),
    **dict.fromkeys("get-psdrive get-computerinfo get-timezone get-uptime".split(), ""),
}
_READ_ONLY_PROGRAMS = frozenset(
    "whoami ipconfig tasklist systeminfo where.exe findstr tree".split()
)
_READ_ONLY_COMMANDS = ("hostname", "git --version", "dotnet --list-sdks", "dotnet --list-runtimes")


def parse_parameter_name(word: Word) -> str | None:
    """Return `path` for `-Path` and `-Path:src`, and None if `word` is not a parameter."""
    if not word.unquoted.startswith("-") or word.unquoted[1:2] in "-0123456789":
        return None
    return word.text[1:].partition(":")[0].lower()


def is_read_only_powershell(name: str, arguments: Sequence[Word]) -> bool:
    """Return whether the client runs `name` without a rule, provided its path checks pass."""
    if name in FILE_CMDLETS:
        return FILE_CMDLETS[name].access == "read"
    if name in _READ_ONLY_WITH_ANY_PARAMETERS:
        return True
    if name in _READ_ONLY_PARAMETERS:
        known_parameters = {
            None,
            *_READ_ONLY_PARAMETERS[name].split(),
            *COMMON_SWITCHES,
            *COMMON_VALUE_PARAMETERS,
        }
        return all(parse_parameter_name(word) in known_parameters for word in arguments)
    if any(word.is_glob or "," in word.unquoted or "$" in word.text for word in arguments):
        return False
    if " ".join([name, *(word.text for word in arguments)]) in _READ_ONLY_COMMANDS:
        return True
    if name in ("git", "docker"):
        return _is_read_only_as_in_bash(name, arguments)
    if name in _READ_ONLY_PROGRAMS:
        return all(_is_safe_argument(name, word.text) for word in arguments)
    return False


def _is_read_only_as_in_bash(name: str, arguments: Sequence[Word]) -> bool:
    if name == "git" and arguments and arguments[0].text == "--no-pager":
        arguments = arguments[1:]
    if not arguments:
        return False
    subcommand = arguments[0]._replace(text=arguments[0].text.lower())
    # Bash could expand the braces in `@{u}..`, and PowerShell cannot.
    remaining_words = [word._replace(text=word.text.replace("@{", "@")) for word in arguments[1:]]
    return is_read_only([Word(name, name, name), subcommand, *remaining_words])


def _is_safe_argument(name: str, text: str) -> bool:
    if name in ("findstr", "tree", "where.exe", "tasklist"):
        return not text.startswith("-")
    return text.startswith("/") and text[1:].isalpha()
