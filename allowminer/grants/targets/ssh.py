"""Parses a call of `ssh`."""

import re

from allowminer.grants.requirements import make_out_of_bounds_error
from allowminer.grants.targets.access import (
    ClientCall,
    TargetAccess,
    get_option_value,
    parse_options,
)

_OPTIONS = "+46CTnqtxi:J:l:o:p:"
_OPTION_BY_SETTING = {"user": "-l", "port": "-p", "proxyjump": "-J", "hostname": "hostname"}
# These neither select the host, nor run or write anything on this machine.
_NEUTRAL_SETTING = (
    r"(?i)(?:batchmode|connecttimeout|connectionattempts|serveralive(?:interval|countmax)|loglevel"
    r"|stricthostkeychecking|identitiesonly|identityfile|preferredauthentications|requesttty"
    r"|(?:password|pubkey)authentication|compression)[= ][\w~/.,-]+|userknownhostsfile=/dev/null"
)


def parse_ssh(call: ClientCall) -> TargetAccess:
    options, operands = parse_options(call, _OPTIONS)
    if not operands:
        raise make_out_of_bounds_error("`ssh` without a host")
    # Options may also follow the destination.
    more_options, words = parse_options(call._replace(arguments=operands[1:]), _OPTIONS)
    options += more_options
    for setting in [value for name, value in options if name == "-o"]:
        key, _, value = setting.partition("=")
        if key.lower() in _OPTION_BY_SETTING:
            options.append((_OPTION_BY_SETTING[key.lower()], value))
        elif not re.fullmatch(_NEUTRAL_SETTING, setting):
            raise make_out_of_bounds_error(f"`ssh` with the setting `{key.partition(' ')[0]}`")
    user, _, host = operands[0].rpartition("@")
    if not re.fullmatch(r"(?:[\w.-]+@)?\w[\w.:-]*", operands[0]):
        raise make_out_of_bounds_error("`ssh` to this kind of destination")
    user = get_option_value([*options, ("-l", user)] if user else options, "-l")
    qualifiers = {
        "port": get_option_value(options, "-p"),
        "jump": get_option_value(options, "-J"),
        "hostname": get_option_value(options, "hostname"),
    }
    name = f"ssh:{user}@{host}" if user else f"ssh:{host}"
    return TargetAccess(name, qualifiers, " ".join(words), leaves_machine=True)


def parse_tailscale(call: ClientCall) -> TargetAccess:
    """Parse `tailscale ssh`, which resolves the host without the configuration of `ssh`."""
    if "".join(call.arguments[:1]) != "ssh":
        raise make_out_of_bounds_error("this form of `tailscale`")
    access = parse_ssh(call._replace(arguments=call.arguments[1:]))
    return access._replace(qualifiers={**access.qualifiers, "client": "tailscale"})
