"""Lists, tuples, sets and dictionaries, and the built-in functions that work on them."""

from collections.abc import Hashable

from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    NONE,
    NUMBER,
    Alternative,
    CallArguments,
    Constant,
    ContainerValue,
    Kind,
    Library,
    Value,
    get_exact_texts,
    merge_values,
    to_value,
)

METHODS = frozenset(
    """add append copy count extend get index insert items keys pop remove reverse sort
    values""".split()
)


def make_container(site: Hashable, items: Value) -> Value:
    """Return a container allocated at `site` with any number of `items`, in unknown order."""
    return to_value(ContainerValue(site, (items,)))


def make_tuple(*items: Value) -> Value:
    return to_value(ContainerValue(None, items, is_ordered=True))


def get_ordered_items(program: Program, item: Alternative) -> tuple[Value, ...] | None:
    """Return the items of a list or tuple, or None unless their count and order are known."""
    if not isinstance(item, ContainerValue) or not item.is_ordered or item.keys is not None:
        return None
    if program.get_added_items(item):
        return None
    return item.items


def merge_items(program: Program, value: Value) -> Value:
    """Return the union of the items that iterating over `value` may yield."""
    item_values = []
    for item in value:
        if not isinstance(item, ContainerValue):
            item_values.append(program.mark_escaped(to_value(item)))
        elif item.keys is None:
            item_values += [*item.items, program.get_added_items(item)]
        else:
            item_values += [*item.keys, program.load_value("added keys", item.site)]
    return merge_values(item_values)


def unpack_value(program: Program, value: Value, count: int) -> list[Value]:
    """Return the value that each of `count` targets receives when `value` is unpacked."""
    columns: list[list[Value]] = [[] for _ in range(count)]
    for item in value:
        items = get_ordered_items(program, item)
        if items is None or len(items) != count:
            items = (merge_items(program, to_value(item)),) * count
        for column, part in zip(columns, items, strict=True):
            column.append(part)
    return [merge_values(column) for column in columns]


def get_item(program: Program, container: ContainerValue, index: Value) -> Value:
    program.mark_escaped(index)
    contents = merge_values([*container.items, program.get_added_items(container)])
    if Kind.DATA in index and container.keys is None:  # the index may be a slice
        return contents | to_value(ContainerValue(container.site, (contents,)))
    if len(index) != 1 or program.get_added_items(container):
        return contents
    (key,) = index
    if container.keys is not None:
        if _is_exact(index) and all(map(_is_exact, container.keys)) and index in container.keys:
            pairs = zip(container.keys, container.items, strict=True)
            return merge_values(item for candidate_key, item in pairs if candidate_key == index)
    elif container.is_ordered and isinstance(key, Constant) and isinstance(key.value, int):
        return merge_values(container.items[key.value :][:1])
    return contents


def _is_exact(value: Value) -> bool:
    return len(value) == 1 and get_exact_texts(value) is not None


def slice_container(
    program: Program, container: ContainerValue, bounds: slice | None, site: Hashable
) -> Value:
    """Return `container[bounds]`. `bounds` is None if it is unknown."""
    items = get_ordered_items(program, container)
    if items is None or bounds is None:
        return make_container(site, merge_items(program, to_value(container)))
    return to_value(ContainerValue(site, items[bounds], is_ordered=True))


def concatenate_containers(
    program: Program, left: ContainerValue, right: ContainerValue, site: Hashable
) -> Value:
    left_items = get_ordered_items(program, left)
    right_items = get_ordered_items(program, right)
    if left_items is None or right_items is None or len(left_items + right_items) > 1000:
        return make_container(site, merge_items(program, to_value(left) | to_value(right)))
    return to_value(ContainerValue(site, left_items + right_items, is_ordered=True))


def add_item(program: Program, container: ContainerValue, value: Value) -> None:
    if container.keys is not None:  # a dictionary's added values are not tracked
        value = program.mark_escaped(value)
    if container.site is not None:
        program.store_value(value, "added", container.site)


def call_method(
    program: Program, container: ContainerValue, name: str, call: CallArguments
) -> Value:
    contents = merge_values([*container.items, program.get_added_items(container)])
    match name:
        case "append" | "add":
            add_item(program, container, call.get_argument(0))
        case "insert":
            add_item(program, container, call.get_argument(1))
        case "extend":
            add_item(program, container, merge_items(program, call.get_argument(0)))
        case "sort" | "reverse":
            _call_key_function(program, call, contents)
            add_item(program, container, contents)
        case "remove":
            add_item(program, container, contents)  # its order is no longer known
        case "pop":
            if container.keys is None:
                add_item(program, container, contents)
            return merge_values([contents, call.get_argument(1, default=EMPTY)])
        case "get":
            return merge_values(
                [get_item(program, container, call.get_argument(0)), call.get_argument(1)]
            )
        case "copy":
            return to_value(container)  # what is added to either then counts for both
        case "keys":
            return make_container(call.site, merge_items(program, to_value(container)))
        case "values":
            return make_container(call.site, contents)
        case "items":
            return make_container(
                call.site, make_tuple(merge_items(program, to_value(container)), contents)
            )
        case _:
            program.mark_escaped(*call.values)
            return NUMBER
    return NONE


def _call_key_function(program: Program, call: CallArguments, items: Value) -> None:
    key = call.get_argument(None, "key") - NONE
    program.mark_escaped(program.call_value(key, CallArguments((call.site, "key"), (items,))))


def _get_iterable_items(program: Program, call: CallArguments) -> Value:
    return merge_items(program, call.get_argument(0, "iterable", default=make_tuple()))


def _handle_unordered_copy(program: Program, call: CallArguments) -> Value:
    items = _get_iterable_items(program, call)
    _call_key_function(program, call, items)
    return make_container(call.site, items)


def _handle_ordered_copy(program: Program, call: CallArguments) -> Value:
    results = []
    for item in call.get_argument(0, default=make_tuple()):
        if isinstance(item, ContainerValue):
            results.append(slice_container(program, item, slice(None), call.site))
        else:
            results.append(make_container(call.site, merge_items(program, to_value(item))))
    return merge_values(results)


def _handle_min_max(program: Program, call: CallArguments) -> Value:
    if call.has_unpacked:
        return program.mark_escaped(*call.values)
    items = merge_values(call.positional)
    if len(call.positional) == 1:
        items = _get_iterable_items(program, call)
    _call_key_function(program, call, items)
    return merge_values([items, call.get_argument(None, "default", default=EMPTY)])


def _handle_next(program: Program, call: CallArguments) -> Value:
    return merge_values([_get_iterable_items(program, call), call.get_argument(1, default=EMPTY)])


def _handle_iter(program: Program, call: CallArguments) -> Value:
    if len(call.positional) != 1 or call.has_unpacked:
        return program.mark_escaped(*call.values)
    return _handle_unordered_copy(program, call)


def _handle_enumerate(program: Program, call: CallArguments) -> Value:
    return make_container(call.site, make_tuple(NUMBER, _get_iterable_items(program, call)))


def _handle_zip(program: Program, call: CallArguments) -> Value:
    if call.has_unpacked:
        return program.mark_escaped(*call.values)
    columns = [merge_items(program, value) for value in call.positional]
    return make_container(call.site, make_tuple(*columns))


def _handle_map(program: Program, call: CallArguments) -> Value:
    columns = tuple(merge_items(program, value) for value in call.positional[1:])
    callback_arguments = CallArguments((call.site, "map"), columns, has_unpacked=call.has_unpacked)
    return make_container(call.site, program.call_value(call.get_argument(0), callback_arguments))


def _handle_filter(program: Program, call: CallArguments) -> Value:
    items = merge_items(program, call.get_argument(1))
    program.call_value(call.get_argument(0) - NONE, CallArguments((call.site, "filter"), (items,)))
    return make_container(call.site, items)


def _handle_chain(program: Program, call: CallArguments) -> Value:
    sources = merge_values([*call.positional, call.get_argument(None, default=EMPTY)])
    return make_container(call.site, merge_items(program, sources))


def _handle_inspection(program: Program, call: CallArguments) -> Value:
    """Return plain data, for a function that neither retains nor forwards its arguments."""
    return DATA


def _handle_json_dump(program: Program, call: CallArguments) -> Value:
    default = call.get_argument(None, "default")
    if "cls" in call.keywords or not default <= NONE | to_value(Library("str")):
        program.mark_escaped(*call.values)
    return DATA


def _handle_type(program: Program, call: CallArguments) -> Value:
    if len(call.positional) != 1 or call.has_unpacked:
        return program.add_unresolved("unsupported", "type")
    return to_value(Kind.TYPE)


HANDLERS: dict[str, CallHandler] = {
    **dict.fromkeys("sorted reversed set frozenset".split(), _handle_unordered_copy),
    **dict.fromkeys(("list", "tuple"), _handle_ordered_copy),
    **dict.fromkeys(("min", "max"), _handle_min_max),
    **dict.fromkeys(("json.dump", "json.dumps"), _handle_json_dump),
    **dict.fromkeys("print pprint.pprint repr bool any all id".split(), _handle_inspection),
    **dict.fromkeys("isinstance issubclass callable dir hasattr".split(), _handle_inspection),
    "next": _handle_next,
    "iter": _handle_iter,
    "enumerate": _handle_enumerate,
    "zip": _handle_zip,
    "map": _handle_map,
    "filter": _handle_filter,
    "itertools.chain": _handle_chain,
    "len": lambda program, call: NUMBER,
    "int": lambda program, call: NUMBER,
    "range": lambda program, call: make_container(call.site, NUMBER),
    "type": _handle_type,
}
