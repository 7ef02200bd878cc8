"""The manual names only what exists, and its reference leaves nothing out."""

import json
import re
import tomllib
from argparse import ArgumentParser
from importlib import import_module

import msgspec
import pytest

from evallock.cli import COMMANDS
from evallock.project.schema import Case, Settings
from tests.docs.test_links import PAGES, README, tokens
from tests.support import CHECKOUT

# The converter needs a package that its own instructions install.
BENCHMARKS = sorted({path.stem for path in (CHECKOUT / "bench").glob("*.py")} - {"smollm_gguf"})


def options_of(command):
    parser = ArgumentParser()
    module = import_module(f"evallock.cli.{'import_' if command == 'import' else command}")
    module.add_arguments(parser)
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", parser.format_help()))


def fences(language):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info == language
    ]


def code_lines(page):
    for block in tokens(page):
        if block.type == "fence" and block.info in ("sh", "yaml"):
            yield from block.content.splitlines()
        yield from (x.content for x in block.children or [] if x.type == "code_inline")


def keys_of(schema):
    document = json.loads((CHECKOUT / "schemas" / schema).read_text())
    parts = [document, *document.get("$defs", {}).values()]
    return {key for part in parts for key in part.get("properties", {})}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_the_commands_and_options_exist(page):
    for line in code_lines(page):
        if used := re.match(r"\s*(?:- run: )?(?:evallock )([a-z]+)([^|#;&]*)", line):
            assert used[1] in COMMANDS, line
            assert set(re.findall(r"(?<= )--?[a-z][\w-]*", used[2])) <= options_of(used[1]), line


@pytest.mark.parametrize("text", fences("toml"))
def test_the_examples_of_settings_are_valid(text):
    example = tomllib.loads(text)
    if "language-server" not in example:
        msgspec.convert(example, Settings)
        assert example.keys() <= set(Settings.__struct_fields__)


@pytest.mark.parametrize("text", [x for x in fences("json") if '"sources"' in x.values[0]])
def test_the_examples_of_cases_are_valid(text):
    msgspec.json.decode(text, type=Case)
    assert json.loads(text).keys() <= keys_of("case.schema.json")


@pytest.mark.parametrize(
    ("schema", "pages"),
    [("settings.schema.json", ["settings"]), ("case.schema.json", ["cases", "repository-cases"])],
)
def test_the_reference_names_every_key(schema, pages):
    texts = [(CHECKOUT / f"docs/reference/{page}.md").read_text() for page in [*pages, "settings"]]
    code = " ".join(re.findall(r"`[^`\n]+`|^## \[.*", "\n".join(texts), re.M))
    assert keys_of(schema) - set(re.findall(r"\w+", code)) == set()


def test_the_readme_names_every_command():
    assert set(COMMANDS) - set(code_lines(README)) == set()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_still_fits_the_code(name):
    assert import_module(f"bench.{name}").__doc__
