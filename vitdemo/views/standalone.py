"""A view with no server behind it: as one HTML file, or in a notebook's cell."""

from html import escape

from vitdemo.views import assets
from vitdemo.views.wire import Update, encode

UNTRUSTED = "Trust this notebook, or run this cell again, to see the picture."
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>vitdemo: {title}</title>
<style>{styles}</style>
<body>
<script type="module">
const [{{ host }}, view] = await {modules};
host(view.default, {update});
</script>
</body>
</html>
"""


def as_page(message: object) -> str:
    """A whole HTML document, which asks for no other file."""
    return page_of(assets.name_of(type(message)), Update("done", encode(message)))


def as_cell(message: object, text: str = "") -> str:
    """For `_repr_html_`. A frame keeps the notebook's styles and ours apart, and fits the view.

    JupyterLab strips the frame from a notebook that is not yet trusted, so there `text` is shown.
    """
    style = "display: block; width: 100%; height: 480px; border: 0"
    page = escape(as_page(message))
    frame = f'<iframe title="vitdemo" data-fit style="{style}" srcdoc="{page}"></iframe>'
    words = f"<pre>{escape(text)}\n{UNTRUSTED}</pre>"
    return f"{frame}{words}<style>iframe[data-fit] + pre {{ display: none }}</style>"


def page_of(name: str, update: Update) -> str:
    sheets = [*assets.stylesheets(name), assets.KIT / "standalone.css"]
    return PAGE.format(
        title=name.replace("_", " "),
        styles="\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets),
        modules=assets.imported(assets.KIT / "standalone.js", assets.module_of(name)),
        update=assets.as_script(encode(update)),
    )
