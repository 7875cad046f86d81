"""The types that describe a call of a client such as `ssh` or `psql`, and its option parser."""

import getopt
from collections.abc import Mapping, Sequence

from allowminer.grants.requirements import make_out_of_bounds_error
from allowminer.named_tuple import NamedTuple


class ClientCall(NamedTuple):
    program: str
    arguments: Sequence[str]
    environment: Mapping[str, str]
    stdin_text: str | None
    cwd: str | None  # None on a target, whose files cannot be read


class TargetAccess(NamedTuple):
    """The target of a `ClientCall`. The client's parser has checked all but `shell_text`."""

    name: str  # `ssh:web1`
    qualifiers: Mapping[str, str]  # the other settings that select the target. Empty if unset
    shell_text: str | None = None  # what runs there
    # It is not on the machine that runs the client, or may not be.
    leaves_machine: bool = False

    @property
    def subject(self) -> str:
        """The subject of its `read-target` line."""
        qualifiers = [f"{key}={value}" for key, value in sorted(self.qualifiers.items()) if value]
        return " ".join([self.name, *qualifiers])


def parse_options(
    call: ClientCall, short_options: str, long_options: str = ""
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the options and operands of `call`. Raise for an option that is not listed.

    Both lists have the syntax of `getopt`, where a leading `+` ends options at the first operand.
    """
    try:
        return getopt.gnu_getopt(list(call.arguments), short_options, long_options.split())
    except getopt.GetoptError as error:
        raise make_out_of_bounds_error(f"`{call.program}` with the option `{error.opt}`") from error


def get_option_value(options: Sequence[tuple[str, str]], *names: str) -> str:
    """Return the value of the option with one of `names`, or "". Raise if it has several."""
    values = {value for name, value in options if name in names}
    if len(values) > 1:
        raise make_out_of_bounds_error(f"several values of `{names[0]}`")
    return "".join(values)
