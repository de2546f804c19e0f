"""A self-contained HTML page, with no script and nothing to fetch."""

from beliefnet.draw.markup import Markup, tag

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2733; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: 0.2rem; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 0.3rem; }
p { color: #55626f; margin: 0.3rem 0 0.7rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1rem; }
th, td { text-align: left; padding: 0.3rem 1.4rem 0.3rem 0; border-bottom: 1px solid #e1e7ed; }
th { color: #55626f; font-weight: 600; }
summary { cursor: pointer; padding: 0.15rem 0; }
svg { display: block; max-width: 100%; height: auto; }
"""
_HEAD = """<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def page(title: str, *content: Markup) -> str:
    head = tag("head", Markup(_HEAD), tag("title", title), tag("style", Markup(_STYLE)))
    body = tag("body", tag("h1", title), *content)
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def section(heading: str, explanation: str, *content: Markup) -> Markup:
    return tag("section", tag("h2", heading), tag("p", explanation), *content)
