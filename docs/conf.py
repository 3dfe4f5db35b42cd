"""The manual as a site: `make docs`.

The pages are plain Markdown that a git host shows too. So the site is built from the repository's root, where
their links start, and its navigation is kept here and not in a page.
"""

NAVIGATION = {
    "Start here": "docs/tutorial docs/concepts examples/README",
    "Guides": """
        docs/guides/failures docs/guides/outages docs/guides/resuming docs/guides/triggers
        docs/guides/kafka docs/guides/signals docs/guides/state docs/guides/secrets
        docs/guides/integrations docs/guides/files docs/guides/writing-nodes docs/guides/console
        docs/guides/editor docs/guides/revisions docs/guides/ci docs/guides/erasure
        docs/guides/operations docs/guides/backups
        docs/guides/services docs/guides/audit docs/guides/replay docs/guides/analytics
    """,
    "Reference": """
        docs/reference/workflows docs/reference/expressions docs/reference/triggers
        docs/reference/connections docs/reference/far-sides
        docs/reference/failure-kinds docs/reference/nodes docs/reference/network-nodes
        docs/reference/file-nodes docs/reference/node-interface docs/reference/cli
        docs/reference/http-api docs/reference/console docs/reference/settings docs/reference/service
        docs/reference/log-tools docs/reference/events docs/reference/projections docs/reference/postgres
        docs/reference/guarantees docs/reference/performance CHANGELOG
    """,
    "Internals": """
        docs/internals/architecture docs/internals/simulator docs/internals/chaos docs/internals/benchmarks
        CONTRIBUTING
    """,
}

project = html_title = "Mulligan"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["*.md", "docs/**.md", "examples/*.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes = False  # it would make a dash of the -- in a flag

html_theme = "furo"
html_search_scorer = "docs/ranking.js"
html_show_copyright = html_show_sourcelink = html_use_index = False


def _add_navigation(app, page, source):
    if page == root_doc:
        for caption, pages in NAVIGATION.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages.split(), "```", ""]
            source[0] += "\n".join(lines)


def setup(app):
    app.connect("source-read", _add_navigation)
