"""Finds the colons that BUGS and R group differently, as in `1:n-1`, and spells out both groupings."""

from __future__ import annotations

from pybugs.read.parsing import Word
from pybugs.read.syntax import LooseColon, Setting

_OPERATORS = {"PLUS", "MINUS", "TIMES", "SPECIAL", "LESS", "GREATER", "COMPARE", "AND", "OR"}
_OPERAND_ENDS = {"NAME", "NUMBER", "_RPAR", "_RSQB"}
_WITHIN = {*_OPERATORS, "NAME", "NUMBER", "POWER", "NOT"}
_DEPTHS = {"_LPAR": 1, "_LSQB": 1, "_RPAR": -1, "_RSQB": -1}


def _side(words: list[Word], colon: int, step: int) -> tuple[int, int]:
    """The numbers of the farthest words of the operand on one side of a colon: as R sees it, and as BUGS does."""
    at, depth, nearest = colon, 0, None
    while True:
        kind, earlier = words[at + step].type, words[at + step - 1].type
        if kind in _DEPTHS:
            depth += step * _DEPTHS[kind]
            if depth < 0:
                break
        elif not depth:
            starts_statement = step > 0 and kind == "NAME" and earlier in _OPERAND_ENDS
            ends_arrow = step < 0 and (earlier, kind) == ("LESS", "MINUS")
            if kind not in _WITHIN or starts_statement or ends_arrow:
                break
            if nearest is None and kind in _OPERATORS and earlier in _OPERAND_ENDS:
                nearest = at
        at += step
    return at if nearest is None else nearest, at


def loose_colons(words: list[Word], colons: list[tuple[int, Setting]]) -> tuple[LooseColon, ...]:
    """`colons` holds each one's number among the words of a model that has been parsed, and its setting."""

    def spelt(first: int, last: int, bracketed: bool = False) -> str:
        text = "".join(word.value for word in words[first : last + 1])
        return f"({text})" if bracketed else text

    found = []
    for colon, setting in colons:
        (near_start, start), (near_end, end) = _side(words, colon, -1), _side(words, colon, 1)
        if (near_start, near_end) != (start, end):
            loose = f"{spelt(start, colon - 1, start != near_start)}:{spelt(colon + 1, end, end != near_end)}"
            tight = spelt(start, near_start - 1) + spelt(near_start, near_end, True) + spelt(near_end + 1, end)
            found.append(LooseColon(words[start].place, setting, spelt(start, end), loose, tight))
    return tuple(found)
