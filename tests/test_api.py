"""The API reference describes every argument, and its examples run as copied."""

import builtins
import doctest
import importlib
import inspect
import pkgutil
import re
import symtable

import pytest

from tools import api

PAGE = "".join(api.BLOCK.findall(api.PAGE.read_text("utf8")))


def test_the_plain_copy_for_jupyterlab_is_fresh():
    page = api.PAGE.read_text("utf8")
    assert api.refreshed(page) == page, "run python -m tools.api"


def documented():
    """Everything that the page shows, by name."""
    for kind, name, members in re.findall(r"auto(\w+):: ([\w.]+)\S*(\n +:members:.*)?", PAGE):
        if kind == "module":
            module = importlib.import_module(name)
            yield name, module
            for each in module.__all__:
                yield from with_methods(f"{name}.{each}", getattr(module, each), ":members:")
        else:
            yield from with_methods(name, pkgutil.resolve_name(name), members)


def with_methods(name, thing, members):
    yield name, thing
    if inspect.isclass(thing) and members:
        public = [each for each in vars(thing) if not each.startswith("_")]
        for each in re.findall(r"\w+", members)[1:] or public:
            if inspect.isroutine(member := getattr(thing, each)) or isinstance(member, property):
                yield f"{name}.{each}", member


ENTRIES = {name: thing for name, thing in documented() if inspect.getdoc(thing)}
# A class that the page names with "()" is only ever returned, and shows no arguments.
CALLED = [
    name
    for name, thing in ENTRIES.items()
    if callable(thing) and f"{name}()" not in PAGE and not name.endswith("Error")
]
EXAMPLES = [name for name, thing in ENTRIES.items() if ">>>" in inspect.getdoc(thing)]


def described(name):
    """The names that an entry's text, apart from its examples, sets as code or as a parameter."""
    parts = doctest.DocTestParser().parse(inspect.getdoc(ENTRIES[name]) if name in ENTRIES else "")
    prose = "".join(part for part in parts if isinstance(part, str))
    marked = re.findall(r"``.+?``|(?<=:param )\w+", prose, re.DOTALL)
    return set(re.findall(r"\w+", " ".join(marked)))


@pytest.mark.parametrize("name", CALLED)
def test_every_argument_is_described_by_its_entry_or_the_one_above(name):
    arguments = set(inspect.signature(ENTRIES[name]).parameters) - {"self"}
    assert arguments <= described(name) | described(name.rpartition(".")[0])


@pytest.mark.parametrize("name", CALLED)
def test_no_signature_shows_a_private_name(name):
    thing = ENTRIES[name]
    assert not [each for each in inspect.signature(thing).parameters if each.startswith("_")]
    header = re.search(
        r"def (?:__init__|[a-z]\w*)\((.*?)\) ->", inspect.getsource(thing), re.DOTALL
    )
    assert not (header and re.search(r"= _\w", header[1]))


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_imports_all_that_it_uses(name):
    """The doctests run the examples, but lend them the names of their module."""
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(ENTRIES[name]))
    top = symtable.symtable("".join(example.source for example in examples), name, "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    assert globals_of(top) <= bound | set(dir(builtins))


def globals_of(scope):
    used = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return used.union(*map(globals_of, scope.get_children()))
