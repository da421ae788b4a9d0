"""Signals that have been put off, so that long work which can safely be dropped need not keep the user waiting."""

pending: list[int] = []


def give_way() -> None:
    if pending:
        raise KeyboardInterrupt
