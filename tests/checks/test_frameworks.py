"""The model and the analyses see roles and conventions, never a framework's names: those live in src/frameworks."""

import re

import pytest

from support.program import ROOT

NAMES = re.compile(
    r"torch|aten::|c10|autograd|ProfilerStep|nn\.Module|\[pl\]|user_annotation|DataLoader|DataParallel|record_function"
    r"|with_stack|pin_memory|non_blocking|no_sync|num_workers"
    r"|cuda|CUDA|\bcu[A-Z]|\bhip[A-Z]|Synchronize|Memcpy|Pageable|\b[HD]2[HD]\b|[hwg]mma|tensorop|xdlops"
    r"|[nr]ccl|[NR]CCL|gloo|XLA|\bxla\b|JAX|\bjax\b|jitted"
)

TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|\#include[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""", re.DOTALL)

# What documents a column, a notice or a table may name examples, and say how to record what the table needs.
HELP = [("X", "("), ("table", "=", "{")]
HELP_MACRO = re.compile(r"^#define NEEDS_(?:.*\\\n)*.*", re.MULTILINE)


def offences(text):
    """The strings that hold a framework's name, but for help texts, and any test of which framework a trace has."""
    tokens = [token for token in TOKEN.findall(HELP_MACRO.sub("", text)) if not token.startswith(("//", "/*", "#inc"))]
    found, help_depth = [], 0
    for index, token in enumerate(tokens):
        if help_depth:
            help_depth += (token in ("(", "{")) - (token in (")", "}"))
        elif any(tuple(tokens[index + 1 - len(start) : index + 1]) == start for start in HELP):
            help_depth = 1
        elif token.startswith("FRAMEWORK_") or (token.startswith('"') and NAMES.search(token)):
            found.append(token)
    return found


@pytest.mark.parametrize("folder", ["model", "analyze"])
def test_no_framework_is_named(folder):
    paths = sorted((ROOT / "src" / folder).rglob("*.[ch]"))
    assert (
        paths and [f"{path.relative_to(ROOT)}: {text}" for path in paths for text in offences(path.read_text())] == []
    )


def test_names_are_found_in_code_and_not_in_help():
    text = """
        // As "aten::mm" does.
        #define COLUMNS(X) X(name, TEXT, KEY, "Such as (`aten::mm`.")
        const struct analysis a = {.table = {"a", "For JAX.", TABLE_COLUMNS(columns), .when_empty = "CUDA"}};
        bool waits = bytes_find(name, "cudaStreamSynchronize") || trace->framework == FRAMEWORK_xla;
    """
    assert offences(text) == ['"cudaStreamSynchronize"', "FRAMEWORK_xla"]
