"""Each command's first sentence, read from its source. An import would load the whole desk."""

import ast
from pathlib import Path


def summaries() -> dict[str, str]:
    files = sorted(Path(__file__).with_name("commands").glob("[!_]*.py"))
    return {file.stem: _help_in(file).split(". ")[0].rstrip(".") for file in files}


def _help_in(file: Path) -> str:
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Assign([ast.Name("help")], value):
                texts = (part for part in ast.walk(value) if isinstance(part, ast.Constant))
                return str(next(texts).value)
    return ""
