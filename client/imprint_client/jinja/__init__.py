"""Prompts in Jinja, on minijinja. Only a prompt that is in Jinja makes the client import this package.

minijinja's fuel counts instructions and the text that they make. It does not count what is done inside a
list, nor what a Python object does, and its parser has no limit on a long chain. So a text is read here
first (`lexer`, `parser`), and written again with guards (`compiler`, `guards`) that call into `sandbox`.
"""

from .compiler import MAX_TOKENS, Program, analyze, analyze_all
from .engine import faults, fuel_for, program_faults, render
from .lexer import Fault, Segment, escape, escape_last_brace, segments
from .sandbox import Budget

__all__ = [
    "MAX_TOKENS",
    "Budget",
    "Fault",
    "Program",
    "Segment",
    "analyze",
    "analyze_all",
    "escape",
    "escape_last_brace",
    "faults",
    "fuel_for",
    "program_faults",
    "render",
    "segments",
]
