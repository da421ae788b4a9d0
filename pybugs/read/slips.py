"""Says what is wrong, and what to write, where a model or a block of values breaks its grammar."""

from pybugs.errors import ReadError
from pybugs.read.parsing import Snag, Word

_OPERAND_ENDS = {"NAME", "NUMBER", "_RPAR", "_RSQB", "STRING"}
_STATEMENT_FORMS = "A statement is x ~ dnorm(mu, tau), or x <- expression, or for (i in 1:n) { ... }."
_FOREIGN_WORDS = {
    "if": "An expression has no 'if': use ifelse(condition, a, b). Between statements, write if (flag) { ... }.",
    "while": "BUGS has no 'while'. Its only loop is for (i in 1:n) { ... }.",
    "for": "A loop is written for (i in 1:n) { ... }, with 'for' in lower case.",
    "list": "If the data start here, the model before them lacks a closing '}'.",
    "data": "If the data start here, the model before them lacks a closing '}'.",
    "inits": "If the starting values start here, the model before them lacks a closing '}'.",
}


def _stray(word: Word) -> ReadError:
    advice = "Retype it, or put '#' before it if it is part of a comment."
    if word.text.code.startswith("/*", word.offset):
        return ReadError("this comment is never closed", word.place, "End it with */.")
    if word.value in "\"'":
        advice = "A model holds numbers only. Code a choice as a number in the data, as in if (version == 2)."
    if word.value == "$":
        advice = "A model cannot reach into an R list. Give the value a name of its own in the data."
    if word.value in "²³¹":
        advice = "Write a power as x^2 or pow(x, 2)."
    return ReadError(f"{word} has no meaning here", word.place, advice)


def _on_new_line(snag: Snag) -> bool:
    return bool(snag.before) and snag.word.place.line > snag.before[-1].place.line


def _owner(snag: Snag) -> Word | None:
    """The word before the innermost open bracket."""
    position = snag.before.index(snag.open_brackets[-1]) if snag.open_brackets else 0
    return snag.before[position - 1] if position else None


def _unclosed(snag: Snag) -> ReadError:
    opener = snag.open_brackets[-1]
    return ReadError(
        f"this '{opener.bracket}' is still open at {snag.word} on line {snag.word.place.line}",
        opener.place,
        f"Close it with '{']' if opener.bracket == '[' else ')'}', or add the comma or operator that is missing.",
    )


def _inside_brackets(snag: Snag) -> ReadError | None:
    word, last, owner = snag.word, snag.before[-1], _owner(snag)
    if owner and owner.value.lower() in _FOREIGN_WORDS and owner.type == "NAME":
        return ReadError(f"{owner} cannot stand here", owner.place, _FOREIGN_WORDS[owner.value.lower()])
    if owner and owner.type == "FOR":
        return ReadError(f"{word} does not fit in the head of a loop", word.place, "Write for (i in 1:n) { ... }.")
    if owner and owner.type == "BOUND" and word.type in ("_RPAR", "_COMMA"):
        forms = f"{owner.value}(lower, ), {owner.value}(, upper) or {owner.value}(lower, upper)"
        return ReadError(f"{owner.value}( , ) takes two bounds and one comma", word.place, f"Write {forms}.")
    if word.type == "_EQUALS":
        advice = "To compare two values, write == or equals(a, b). A named argument is written dnorm(0, sd = 10)."
        return ReadError("'=' cannot stand here", word.place, advice)
    if last.type not in _OPERAND_ENDS:
        return None
    if _on_new_line(snag) or word.type in ("_TILDE", "_SEMICOLON", "BOUND", "_LBRACE"):
        return _unclosed(snag)
    if word.type == "_ARROW":
        advice = "Close the bracket before it. To compare with a negative number, leave a space: x < -1."
        return ReadError("'<-' cannot stand inside brackets", word.place, advice)
    if word.type in ("NAME", "NUMBER", "_LPAR"):
        advice = "Put a comma between arguments, or an operator such as * between values."
        return ReadError(f"something is missing between {last} and {word}", word.place, advice)
    return None


def _incomplete_statement(snag: Snag) -> ReadError:
    """A statement has begun, but has no '~' or '<-'."""
    word = snag.word
    last = snag.before[-1]
    if last.value.lower() in _FOREIGN_WORDS:
        return ReadError(f"{last} cannot stand here", last.place, _FOREIGN_WORDS[last.value.lower()])
    advice = f"{_STATEMENT_FORMS} A product needs its '*', and a comment its '#'."
    return ReadError(
        f"expected '~' or '<-' after {last}, but found {word}", (last if _on_new_line(snag) else word).place, advice
    )


def explain_model(snag: Snag) -> ReadError:
    word, expected = snag.word, snag.expected
    if word.type == "UNKNOWN" or not snag.before:
        return _stray(word)
    last = snag.before[-1]
    if word.type == "IF" or last.value == "if":
        return ReadError("'if' cannot stand here", (word if word.type == "IF" else last).place, _FOREIGN_WORDS["if"])
    if word.type == "_ELSE":
        return ReadError("this 'else' follows no 'if'", word.place, "Write if (flag) { ... } else { ... }.")
    if any(seen.value in ("nimbleFunction", "function") for seen in snag.before):
        advice = "pybugs does not run R. Write the function in Python, as docs/extending.md shows."
        return ReadError("a function cannot be defined inside a model", word.place, advice)
    if word.text.code.startswith("/*", last.offset) or word.text.code.startswith("/*", word.offset):
        return _stray(last if last.value == "/" else word)
    if not snag.open_brackets:
        if last.type == "_DATA" or word.type == "_DATA":
            advice = 'Remove lines such as data in "file"; and give the files with --data and --inits.'
            return ReadError("a data block stands before the model, as data { ... }", word.place, advice)
        if last.type != "_RPAR":
            advice = "A model is written model { ... }. In JAGS, var x[N], y; and data { ... } may come before it."
            return ReadError(f"{word} cannot follow {last} here", word.place, advice)
    if word.type == "_LSQB" and last.type == "_RSQB":
        return ReadError("subscripts share one pair of brackets", word.place, "Write x[i, j] in place of x[i][j].")
    if snag.open_brackets and snag.open_brackets[-1].bracket in "([" and (error := _inside_brackets(snag)):
        return error
    if word.type == "BOUND":
        advice = "Bounds follow a distribution directly, once: x ~ dnorm(0, 1) T(0, ). For an indicator, use step()."
        return ReadError(f"{word.value}( , ) cannot stand here", word.place, advice)
    if last.type == "_TILDE" or (len(snag.before) > 1 and snag.before[-2].type == "_TILDE"):
        advice = "Write x ~ dnorm(mu, tau), or dflat() for no arguments. To compute a value, use '<-'."
        return ReadError("'~' must be followed by a distribution and its arguments in brackets", word.place, advice)
    if "NUMBER" in expected:
        culprit = last if _on_new_line(snag) else word
        return ReadError(f"a value is missing after {last}", culprit.place, "Add it, or remove what is left over.")
    if "_ARROW" in expected and "FOR" not in expected:
        return _incomplete_statement(snag)
    if word.type in ("LESS", "GREATER", "COMPARE") and last.type in _OPERAND_ENDS:
        return ReadError(f"{word} cannot stand here", word.place, "Join two comparisons with &&: a < x && x < b.")
    if word.type in ("_ARROW", "_TILDE", "_EQUALS") and "FOR" in expected:
        advice = "Check the statement before it for an operator with nothing after it."
        return ReadError(f"{word} has no node of its own on its left", word.place, advice)
    if word.type in ("_LPAR", "NUMBER") and last.type in _OPERAND_ENDS and not _on_new_line(snag):
        return ReadError(f"an operator is missing between {last} and {word}", word.place, "A product needs its '*'.")
    return ReadError(f"{word} cannot follow {last}", word.place, _STATEMENT_FORMS)


def _current_name(snag: Snag) -> str:
    """The name whose value the parser was reading."""
    top = 1 if len(snag.before) > 1 and snag.before[1].type == "_LPAR" else 0
    name, depth = "the block", 0
    for previous, word in zip(snag.before, snag.before[1:], strict=False):
        depth += (word.type in ("_LPAR", "VECTOR_START")) - (word.type == "_RPAR")
        if word.type in ("_EQUALS", "_ARROW") and depth == top:
            name = previous.value.strip("\"'`")
    return name


def _in_table(snag: Snag) -> ReadError:
    word = snag.word
    cell = word.text.code[word.offset : word.offset + 40].split()
    if not cell or word.type == "END":
        return ReadError("this table has no rows", snag.before[0].place, "Put the numbers under the headings.")
    line = word.text.code[word.offset : word.offset + 200].partition("\n")[0]
    after_gap = word.text.code.count("\n", snag.before[-1].offset + len(snag.before[-1].value), word.offset) > 1
    if snag.before[-1].type == "ROWS" and (word.type == "HEADING" or (after_gap and not any(map(str.isdigit, line)))):
        cause = f"this table has no END, so it runs on into line {word.place.line}"
        return ReadError(cause, snag.before[0].place, "Put END on a line of its own after the last row.")
    return ReadError(
        f"'{cell[0]}' in this table is not a number",
        word.place,
        "Separate values by spaces or tabs, use a decimal point, write NA for a missing value, and finish with END.",
    )


def explain_values(snag: Snag) -> ReadError:
    word = snag.word
    if not snag.before:
        return _stray(word)
    if snag.before[0].type == "HEADING":
        return _in_table(snag)
    last, name = snag.before[-1], _current_name(snag)
    after_comma = last.type == "_COMMA" or (last.type == "VECTOR_START" and last.value.endswith(","))
    in_list = len(snag.open_brackets) == 1 and snag.before[1].type == "_LPAR"
    if (word.type == "_LPAR" or word.value == "[") and last.type in ("_EQUALS", "_ARROW"):
        return ReadError(f"the values of {name} need c( ) around them", word.place, f"Write {name} = c(1, 2, 3).")
    if word.type == "HEADING":
        advice = "Give the whole array, with NA for the elements that have no value: x = c(NA, 2, NA)."
        return ReadError(f"{word} cannot take a value element by element", word.place, advice)
    if word.type == "UNKNOWN":
        token = word.text.code[word.offset : word.offset + 40].replace(",", " ").replace(")", " ").split()[0]
        advice = "Write numbers as 12, -0.5 or 1.0E-3, with commas between them, and NA for a missing value."
        return ReadError(f"'{token}' in {name} is not a number", word.place, advice)
    if after_comma and word.type in ("_COMMA", "_RPAR"):
        return ReadError(f"a value is missing in {name}", word.place, "Write NA for it, or remove the extra comma.")
    if after_comma and in_list:
        advice = f"Several values are written {name} = c(1, 2, 3), and a fraction with a point: 0.5."
        return ReadError(f"expected a name after the value of {name}, but found {word}", word.place, advice)
    if word.type == "_ARROW" and snag.open_brackets:
        return ReadError("a list uses '=', not '<-'", word.place, "Write list(n = 3, y = c(1, 2, 3)).")
    if word.type == "SIGN" and last.type in _OPERAND_ENDS:
        advice = "Add the missing comma. Arithmetic belongs in the model."
        return ReadError(f"{word} cannot follow {last} in {name}", word.place, advice)
    if in_list and last.type == "NAME" and "_EQUALS" in snag.expected:
        return ReadError(f"'=' and a value must follow {last}", word.place, "Write list(n = 3, y = c(1, 2, 3)).")
    if last.type in _OPERAND_ENDS and word.type in ("NAME", "NUMBER", "STRING", "VECTOR_START", "_SEMICOLON"):
        advice = "Add the comma, or the ')' if the block should have ended."
        return ReadError(f"a comma is missing before {word}, in or after {name}", word.place, advice)
    return ReadError(f"{word} cannot follow {last} in {name}", word.place, "Write list(n = 3, y = c(1, 2, 3)).")
