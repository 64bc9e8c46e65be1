"""Work on large arrays is cut up, so that its scratch arrays stay in the processor's cache."""

AT_ONCE = 125_000  # numbers


def batches(count: int, each: int = 1, at_once: int = AT_ONCE) -> list[slice]:
    """Of so many items, with `each` numbers in one."""
    step = max(1, at_once // max(each, 1))
    return [slice(start, start + step) for start in range(0, count, step)]
