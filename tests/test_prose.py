"""`prose.txt` is derived from the source. Run this file to write it again."""

import ast
import re
import textwrap
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "lifecourse"
# Their text is never labelled: it is help, or names that data may have.
UNLABELLED = re.compile(r"cli/|numerics/|data/order|.*(simulate|kernel|requests)")
CODE = re.compile(r"[|\\]|\(\?|</|y ~ 1")  # patterns, markup and formulas
MAX_CITATION = 50  # letters, as in "Keil et al. 2020"; a reference in full is never labelled


def texts(node):
    """The string constants that may reach a sentence: not docstrings, errors or help."""
    match node:
        case ast.Raise() | ast.Expr(value=ast.Constant()):
            pass
        case ast.Call(func=ast.Name(id="option" | "required" | "InputError")):
            pass
        case ast.Assign(targets=[ast.Name(id=name)]) if name.endswith("REFERENCES"):
            yield from (text for text in texts(node.value) if len(text) <= MAX_CITATION)
        case ast.Constant(value=str(text)):
            yield text
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts(child)


def words():
    found = set()
    for path in SOURCE.rglob("*.py"):
        if not UNLABELLED.match(path.relative_to(SOURCE).as_posix()):
            for text in texts(ast.parse(path.read_text("utf-8"))):
                if (" " in text or path.stem.endswith("wording")) and not CODE.search(text):
                    found.update(re.findall(r"\b[A-Za-z]+\b", text))
    return {word.lower() if word.istitle() else word for word in found}


def test_every_word_of_our_sentences_is_safe_from_a_columns_title():
    lacking = words() - set((SOURCE / "prose.txt").read_text("utf-8").split())
    assert not lacking, "Run: python tests/test_prose.py"


if __name__ == "__main__":
    (SOURCE / "prose.txt").write_text(textwrap.fill(" ".join(sorted(words())), 100) + "\n", "utf-8")
