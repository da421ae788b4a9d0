"""Finds the models and the blocks of values in a text, among prose and pasted results."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pybugs.errors import ReadError
from pybugs.limits import MAX_BLOCKS
from pybugs.read.text import Text

Form = Literal["model", "list", "table", "dump"]

NAME = r"[^\W\d_][\w.]*+"
COLUMN = rf"{NAME}[ \t]*+\[(?:[ \t]*+[0-9]++[ \t]*+,)*+[ \t]*+(?:,[0-9, \t]*+)?\]"
HEADING_LINE = r"(?im)^[^\w\n]*+(?:data|inits?|initial values)(?:[^\w\n]|\d)*+$"

# Patterns are compiled when a text first shows a need for them, which keeps the start of a plain run short.
_CANDIDATE = re.compile(
    r"(?m)^[ \t]*+(?!(?:function|nimbleCode|BUGScode|quote)\b)[\w.\"'`]"
    r"|[\"'](?=\s*+(?:model|data|var))|[Ll](?:ist|IST)\s*+\("
    r"|(?P<wrapper>function|nimbleCode|BUGScode|quote)(?=\s*+\()"
)
_ASSIGNMENT = (
    r"""["'`]?+[\w.]++["'`]?+[ \t]*+(?:<-\s*+|=[ \t]*+)"""
    r"""(?:\s*+(?:c|structure|matrix|array|rep|as\.\w+|numeric|integer)\s*+\("""
    r"""|(?:[-+]?[0-9.][-+\w.:]*+|NA\w*|-?Inf|TRUE|FALSE|NULL|"[\w:-]*")(?=[ \t]*+(?:[;\n]|\Z)))"""
)
_PLAIN_MODEL = r"model\d*+\s*+;?\s*+\{"
# These could be prose, so a statement must follow.
_LOOSE_MODEL = rf"(?i:model)\d*+(?:[ \t]++[\w.]++)?\s*+;?\s*+[{{<](?=\s*+{NAME}\s*+[\[(~<=])"
# In a body of R code, the first of these shows whether it is a model.
_DISTRIBUTION_OR_R = (
    r"""(~\s*+(?:d[\w.]*+|[TI]|(?:car|spatial|mv|gen|pois)\.\w++)\s*+\()|["']|function\b|(?:Code|quote)\s*+\("""
)
_OLD_MODEL = r"model\s++[\w.]++\s*+;\s*+(?:const|var)\s"
_JAGS_OPENING = (
    rf"(?i:data)\s*+\{{(?=\s*+(?:\}}|(?!list\b){NAME}\s*+[\[(~<=]))|data\s*+\{{(?!\s*+list\b)"
    rf"|var\s++{NAME}\s*+(?:[\[,;]|model\b|data\b|[\w. \t]*+;)"
)
_MORE_COLUMNS = rf"(?:[ \t]*+{NAME}[ \t]*+\[[0-9, \t]*+\])"
_TABLE = rf"{COLUMN}{_MORE_COLUMNS}*+(?:\s++{_MORE_COLUMNS}++){{0,100}}+\s++(?:[-+]?\.?[0-9]|NA\b|END\b)"
_LIST_ENTRY = r"""\s*+["'`]?[\w.]++["'`]?\s*+(?:=|<-)"""
_VISIBLE = re.compile(r"\S")


class Block(NamedTuple):
    """`label` comes from the text between this block and the one before; `headed` if that is a line like DATA.

    A model is `in_script` if it is a string or code of an R script. Code is only its braces, and has a `wrapper`.
    """

    form: Form
    start: int
    end: int
    label: Literal["data", "inits"] | None = None
    headed: bool = False
    in_script: bool = False
    wrapper: Literal["function", "nimbleCode"] | None = None

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end


def _match(pattern: str, code: str, position: int) -> re.Match[str] | None:
    return re.compile(pattern).match(code, position)


def _closing(code: str, start: int, brackets: str) -> int:
    """Just past the bracket that closes the first one from `start` on; the end of the text if none does."""
    opening, closing = brackets[0], brackets[1]
    depth = 0
    while (end := code.find(closing, start)) >= 0:
        depth += code.count(opening, start, end) - 1
        start = end + 1
        if depth <= 0:
            return start
    return len(code)


def _closing_angle(code: str, start: int) -> int:
    """The end of `model<...>`: a '>' alone on its line, or else the last one before the values begin."""
    stop = re.compile(rf"(?m)^[ \t]*+(?:(>)[ \t]*+$|{_TABLE})|\blist\s*+\(").search(code, start)
    if stop and stop[1]:
        return stop.end(1)
    limit = stop.start() if stop else len(code)
    return code.rfind(">", start, limit) + 1 or limit


def _model_end(code: str, start: int) -> int | None:
    """Where the model ends, if one starts here."""
    header = _match(_PLAIN_MODEL, code, start)
    if not header and "model" in code[start : start + 40].partition("\n")[0].lower():
        header = _match(f"{_OLD_MODEL}|{_LOOSE_MODEL}", code, start)
    if not header:
        return None
    return _closing_angle(code, header.end()) if header[0].endswith("<") else _closing(code, start, "{}")


def _model_at(text: Text, start: int) -> Block | None:
    code = text.code
    end = _model_end(code, start)
    if code[start : start + 4].lower().startswith(("var", "data")) and _opens_jags(code, start):
        keywords = re.compile(r"(?<![\w.])(?i:model)").finditer(code, start)
        end = next(filter(None, (_model_end(code, keyword.start()) for keyword in keywords)), None)
        if not end:
            advice = "In JAGS's order, var x[N]; comes first, then data { ... }, then model { ... }."
            raise ReadError("no model follows this declaration or data block", text.place(start), advice)
    if not end:
        return None
    around = code[max(0, start - 200) : start].rstrip()[-1:] + code[end : end + 200].lstrip()[:1]
    return Block("model", start, end, in_script=around in ('""', "''"))


def _wrapped_at(code: str, keyword: re.Match[str]) -> Block | None:
    """The braces of nimbleCode, or of an R function or quotation that holds a model."""
    start, is_function = keyword.start(), keyword["wrapper"] == "function"
    arguments = r"\([^(){}]{0,1000}+\)" if is_function else r"\(\s*+(?:code\s*+=)?"
    header = _match(rf"\s*+{arguments}\s*+(?=\{{)", code, keyword.end())
    if not header or (start and (code[start - 1].isalnum() or code[start - 1] in "._")):
        return None
    brace = header.end()
    if keyword["wrapper"] in ("function", "quote"):
        sign = re.compile(_DISTRIBUTION_OR_R).search(code, brace)
        limit = sign.start() if sign else len(code)
        end = _closing(code[brace : limit + 1], 0, "{}") + brace
        closes_first = end <= limit and code[end - 1] == "}"
        # A model may have no distribution at all, and only its name can tell that from other R code.
        named = re.search(r"(?i:model)[\w.]*+\s*+(?:<-|=)\s*+\Z", code[max(0, start - 100) : start])
        if not (named and is_function and "()" in header[0] if closes_first or not sign else sign[1]):
            return None
    wrapper: Literal["function", "nimbleCode"] = "function" if is_function else "nimbleCode"
    return Block("model", brace, _closing(code, brace, "{}"), in_script=True, wrapper=wrapper)


def _runjags_at(code: str, start: int, after_model: bool) -> Block | None:
    """R's assignments in `data { }` or `inits { }`. A JAGS data block has no quoted names, and precedes a model."""
    found = _match(r"""(data|inits)\s*+\{\s*+(?=(["'`]?)[\w.]++\2\s*+(?:<-|=))""", code, start)
    if not found:
        return None
    end = _closing(code, start, "{}")
    if found[1] == "data" and not found[2] and (not after_model or _match(r"\s*+(?i:model)", code, end)):
        return None
    label: Literal["data", "inits"] = "data" if found[1] == "data" else "inits"
    return Block("dump", found.end(), end - (code[end - 1] == "}"), label, headed=True)


def _table_at(text: Text, start: int) -> Block:
    code = text.code
    found = re.compile(r"(?:END|End|end)(?![\w.\[])(?<=\s...)").search(code, start)
    end = found.end() if found else len(code)
    if any(code.find(bracket, start, end) >= 0 for bracket in "({") and (
        swallowed := re.compile(r"\b(?:(?i:model)\b|(?:list|function|nimbleCode)\s*+\()(?!\s*+\[)").search(
            code, start, end
        )
    ):
        cause = f"this table has no END, so it runs on into line {text.place(swallowed.start()).line}"
        raise ReadError(cause, text.place(start), "Put END on a line of its own after the last row.")
    return Block("table", start, end)


def _opens_jags(code: str, start: int) -> bool:
    return not _match(r"\w++\s*+list", code, start) and bool(_match(_JAGS_OPENING, code, start))


def _dump_end(text: Text, start: int) -> int | None:
    code, end = text.code, None
    while found := _match(rf"[\s;]*+{_ASSIGNMENT}", code, end or start):
        if end and "#" in (between := text.plain[end : found.end()]) and re.search(HEADING_LINE, between):
            break
        end = _closing(code, found.end() - 1, "()") if found[0].endswith("(") else found.end()
    # The rest of the last line belongs to it, so that `y <- c(1, 2) * 10` is refused and not cut short.
    return end and (code.find("\n", end) + 1 or len(code))


def _block_at(text: Text, found: re.Match[str], after_model: bool) -> Block | None:
    code, start = text.code, found.end() - 1
    if found["wrapper"]:
        return _wrapped_at(code, found)
    if code.startswith(("data", "inits"), start) and (values := _runjags_at(code, start, after_model)):
        return values
    if found[0].endswith("("):
        start = found.start()
        if start and (code[start - 1].isalnum() or code[start - 1] in "._"):
            return None
        return _list_at(code, start) if _match(_LIST_ENTRY, code, found.end()) else None
    if code[start] in "\"'" and (inside := _match(r"\s*+(?=model|data|var)", code, start + 1)):
        if model := _model_at(text, inside.end()):
            return model
    elif model := _model_at(text, start):
        return model
    if code[start] == "l" and _match(r"list\s*+\((?!\s*+list\b)", code, start):
        return _list_at(code, start)
    if code[start] == "L" and _match(rf"L(?:ist|IST)\s*+\({_LIST_ENTRY}", code, start):
        return _list_at(code, start)
    follows = _match(r"""["'`]?[\w.]++["'`]?[ \t]*+([\[<=])""", code, start)
    if follows and follows[1] == "[" and _match(_TABLE, code, start):
        return _table_at(text, start)
    if follows and follows[1] != "[" and (dump_end := _dump_end(text, start)):
        return Block("dump", start, dump_end)
    return None


def _list_at(code: str, start: int) -> Block:
    return Block("list", start, _closing(code, start, "()"))


def _labelled(text: Text, block: Block, gap_start: int) -> Block:
    """The last word that starts with "data" or "init" gives the label, unless it is an aside to a heading."""
    if block.form == "model" or block.label:
        return block
    lines = zip(*(view[gap_start : block.start].lower().split("\n") for view in (text.plain, text.code)), strict=True)
    word, headed, asides_only = "", False, False
    for line, code in lines:
        asides_only = asides_only and not code.strip()
        if not (words := re.findall(r"(?<![^\W_])(?:data|init|const(?=\w*+\s*+(?:<-|=)\s*+$))", line)):
            continue
        is_heading = line.strip() in ("data", "inits") or bool(re.match(HEADING_LINE, line))
        opens_line = line.lstrip(" \t#*=-").startswith(words[0])
        if is_heading or not asides_only:
            # "Initial values for the second data set" is about starting values.
            word = words[0] if opens_line and not line.rstrip(" \t:").endswith(" inits") else words[-1]
            headed = asides_only = is_heading
    return block._replace(label="inits" if word == "init" else "data", headed=headed) if word else block


def _without_stray_dumps(text: Text, blocks: list[Block]) -> list[Block]:
    """Beside a model, `n = 10` may be prose. It is R's output only straight after a heading or another block."""
    kept: list[Block] = []
    for block in blocks:
        gap_start = kept[-1].end if kept else 0
        if block.form == "dump" and not block.label:
            gaps = (view[max(gap_start, block.start - 10_000) : block.start] for view in (text.code, text.plain))
            last_lines = (gap.rstrip().rpartition("\n")[2] for gap in gaps)
            adjoins = kept and not kept[-1].in_script and not _VISIBLE.search(text.code, gap_start, block.start)
            if not adjoins and not any(re.match(HEADING_LINE, line) for line in last_lines):
                continue
        kept.append(block)
    return kept


def find_blocks(text: Text) -> list[Block]:
    blocks: list[Block] = []
    position, after_model = 0, False
    while found := _CANDIDATE.search(text.code, position):
        block = _block_at(text, found, after_model)
        position = block.end if block else found.end()
        if block:
            blocks.append(block)
            after_model |= block.form == "model"
            if len(blocks) > MAX_BLOCKS:
                cause = f"this file has more than {MAX_BLOCKS:,} blocks, which is the limit"
                raise ReadError(cause, text.place(block.start), "Join them into fewer lists or tables.")
    if after_model:
        blocks = _without_stray_dumps(text, blocks)
    gap_starts = [0, *(block.end for block in blocks)]
    return [_labelled(text, block, gap_start) for block, gap_start in zip(blocks, gap_starts, strict=False)]
