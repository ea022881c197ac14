"""The manual's links lead somewhere, and the flags and files that it names exist."""

import re

import pytest

from support.build import ROOT
from support.command_line import flags_of, subcommands
from support.manual import Example, Page, pages, read_page

PAGES = pages()
SOURCE_FOLDERS = ("decoder", "symbols", "src", "tests", "fixtures")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def broken_links(page):
    for link in page.links():
        if "://" in link:
            continue
        name, _, anchor = link.partition("#")
        path = page.folder / name
        if not path.exists() or anchor and anchor not in (
                read_page(path) if name else page).anchors():
            yield link


def unknown_flags(page):
    """Another program's flag is written after that program's name."""
    known = {spelling for subcommand in subcommands() for flag in flags_of(subcommand)
             for spelling in (f"-{flag.letter}", f"--{flag.name}")}
    known.update(("-tt", "-ttt", "-xx", "-yy"))
    for tool in [*ROOT.glob("tests/bench/*.py"), *ROOT.glob("tests/fuzz/*.py")]:
        known.update(re.findall(r'add_argument\("(--[\w-]+)"', tool.read_text()))
    known.update(f"-D{name}" for name in re.findall(r"option\('(\w+)'",
                                                    (ROOT / "meson_options.txt").read_text()))
    for span in page.spans():
        if span.startswith(("-", "ptflow ", *(f"{name} -" for name in subcommands()))):
            for flag in re.findall(r"(?:^| )(--?[a-zA-Z][\w-]*)", span):
                if flag not in known and not re.fullmatch(r"-j\d+", flag):
                    yield flag


def missing_files(page):
    for span in page.spans():
        if re.fullmatch(rf"({'|'.join(SOURCE_FOLDERS)})/[a-z\d_./*-]*(\.S)?", span):
            if not any(ROOT.glob(span)):
                yield span


@each_page
def test_links_flags_and_files_exist(page):
    assert [*broken_links(page), *unknown_flags(page), *missing_files(page)] == []


def test_each_kind_of_mistake_is_noticed():
    page = Page("docs/sample.md", "# A `title`\n\n[a](#a-title) [b](#b) [c](none.md) "
                "[d](viewing.md#gaps) [e](viewing.md#e) `--from f` `--form f` `show --froth` "
                "`strace -Z` `src/cli/main.c` `src/none.c`\n")
    assert list(broken_links(page)) == ["#b", "none.md", "viewing.md#e"]
    assert list(unknown_flags(page)) == ["--form", "--froth"]
    assert list(missing_files(page)) == ["src/none.c"]


def test_each_form_of_example_is_found():
    page = Page("p", "Try `ptflow -y ls`, or `ptflow -p PID`:\n\n    one \\\n      line  # why\n"
                "    two\n\n```sh\nthree\n```\n\n```\n$ four\n    out\n```\n\n"
                "```text\n\n    no\n```\n")
    assert sorted(page.examples()) == [
        Example("p", "four", "    out\n"), Example("p", "one    line"),
        Example("p", "ptflow -y ls"), Example("p", "three"), Example("p", "two")]


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in PAGES[0].links()}
    assert [page.name for page in PAGES[1:] if page.name not in linked] == []


def test_the_pages_that_the_code_names_exist():
    named = {name for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")
             if path.suffix in (".c", ".h", ".py", ".txt", ".build")
             and path.name != "test_manual.py"
             for name in re.findall(r"docs/[\w-]+\.md", path.read_text(errors="replace"))}
    assert named and named <= {page.name for page in PAGES}
