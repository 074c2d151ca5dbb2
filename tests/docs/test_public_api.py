"""Every name of `evaluation` that the manual shows is in its module's `__all__`."""

import ast
import re
from importlib import import_module

from tests.docs.manual import PAGES, ROOT, list_blocks, list_code_spans


def get_public_names(module_name):
    module = import_module(module_name)
    return {name for name in getattr(module, "__all__", ()) if hasattr(module, name)}


def assert_public(dotted_names):
    assert dotted_names
    pairs = [dotted_name.rsplit(".", 1) for dotted_name in dotted_names]
    assert [(module, name) for module, name in pairs if name not in get_public_names(module)] == []


def test_imported_names_are_public():
    sources = [
        block.text for page in PAGES for block in list_blocks(page) if block.language == "python"
    ]
    imports = [
        node
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("evaluation")
    ]
    assert_public([f"{node.module}.{alias.name}" for node in imports for alias in node.names])


def test_calls_in_sentences_are_public():
    text = "\n".join(span for page in PAGES for span in list_code_spans(page))
    assert_public(re.findall(r"^(evaluation\.[\w.]+)\(", text, re.MULTILINE))


def test_calls_in_the_table_of_pack_functions_are_public():
    page = (ROOT / "docs/packs.md").read_text(encoding="utf-8")
    table = page.split("call, in `evaluation.domains`")[1].split("\n\n")[0]
    assert_public([f"evaluation.domains.{name}" for name in re.findall(r"`(\w+\.\w+)\(", table)])


def test_functions_in_the_table_of_modules_are_public():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*) \| (.*) \|$", page, re.MULTILINE)
    assert rows
    for modules, functions in rows:
        module_names = [f"evaluation.{name}" for name in re.findall(r"`([\w.]+)`", modules)]
        public_names = {*get_public_names(name) for name in module_names}
        assert set(re.findall(r"`(\w+)`", functions)) <= public_names
