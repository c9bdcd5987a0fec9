"""Functions on IP networks."""

import ipaddress
import re
from typing import TypeAlias

from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.numbers import Number, whole
from tfknot.lang.types import BOOL, NUMBER, STRING, ListType
from tfknot.lang.values import ListValue, Value

_Network: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network


def _network(text: str) -> _Network:
    try:
        if not re.fullmatch("[0-9a-fA-F:.]+/[0-9]+", text):
            raise ValueError
        # The engine takes leading zeros, and reads them as decimal.
        network = ipaddress.ip_network(text if ":" in text else re.sub(r"\b0+(?=[0-9])", "", text), strict=False)
    except ValueError:
        raise EvaluationError("the string is not a network in CIDR notation") from None
    if getattr(network.network_address, "ipv4_mapped", None):
        raise NotUnderstoodError
    return network


def _subnet(network: _Network, offset: int, length: int) -> str:
    return f"{network[offset]}/{length}"


@builtin("cidrhost", STRING, NUMBER, returns=STRING)
def _cidrhost(prefix: str, number: Number) -> str:
    network = _network(prefix)
    if not isinstance(number, int) or not -network.num_addresses <= number < network.num_addresses:
        raise EvaluationError("the network has no host with that number")
    return str(network[number])


@builtin("cidrnetmask", STRING, returns=STRING)
def _cidrnetmask(prefix: str) -> str:
    network = _network(prefix)
    if network.version != 4:
        raise EvaluationError("only an IPv4 network has a netmask")
    return str(network.netmask)


@builtin("cidrsubnet", STRING, NUMBER, NUMBER, returns=STRING)
def _cidrsubnet(prefix: str, new_bits: Number, number: Number) -> str:
    network = _network(prefix)
    if new_bits < 0 or number < 0:
        raise NotUnderstoodError
    length = network.prefixlen + whole(new_bits)
    if length > network.max_prefixlen or not isinstance(number, int) or number >> whole(new_bits):
        raise EvaluationError("the network has no room for that subnet")
    return _subnet(network, number << (network.max_prefixlen - length), length)


@builtin("cidrsubnets", STRING, rest=NUMBER, returns=ListType(STRING))
def _cidrsubnets(prefix: str, *new_bits: Number) -> Value:
    network = _network(prefix)
    if not int(network.network_address):
        # The engine's arithmetic wraps around there.
        raise NotUnderstoodError
    subnets = []
    offset = 0
    for bits in map(whole, new_bits):
        length = network.prefixlen + bits
        if not 1 <= bits <= 32 or length > network.max_prefixlen:
            raise EvaluationError("the prefix cannot be extended by that many bits")
        size = 1 << (network.max_prefixlen - length)
        offset += -offset % size
        if offset >= network.num_addresses:
            raise EvaluationError("the network has no room for those subnets")
        subnets.append(_subnet(network, offset, length))
        offset += size
    return ListValue(subnets, STRING)


@builtin("cidrcontains", STRING, STRING, returns=BOOL)
def _cidrcontains(prefix: str, inner: str) -> bool:
    outer = _network(prefix)
    contained = _network(inner if "/" in inner else f"{inner}/{128 if ':' in inner else 32}")
    if outer.version != contained.version:
        raise EvaluationError("the addresses are of different families")
    return contained[0] in outer and contained[-1] in outer
