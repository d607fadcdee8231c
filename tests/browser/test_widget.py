"""The widget, on a page from another origin."""

import gzip

import pytest
from playwright.sync_api import expect
from werkzeug import Response

from tests.support.processes import ROOT, create_synrank_server
from tests.support.shim import serve_handler

XSS_TITLE = '地铁 <img src=x onerror="alert(1)"><script>alert(2)</script>'
DOCUMENTS = [
    {"id": "source", "title": "地铁新线开通"},
    {"id": "good", "title": "地铁新线票价", "url": "https://example.com/good"},
    {"id": "hostile", "title": XSS_TITLE, "url": " JaVa\nScript:alert(3)"},
    {"id": "data", "title": "地铁末班车时间", "url": "data:text/html,<script>alert(4)</script>"},
    {"id": "lonely", "title": "红烧肉"},
]


@pytest.fixture(scope="module")
def open_widget(embedded, home, tmp_path_factory):
    """Yield a function that loads the widget with `attributes` under a strict Content-Security-Policy."""
    embedded.index("widget").add(DOCUMENTS)
    markup = []

    def render_page(_):
        html = (
            f'<!doctype html><link rel="icon" href="data:,"><script src="{server.url}/widget.js"></script>{markup[-1]}'
        )
        return Response(
            html,
            headers={"Content-Security-Policy": f"default-src {server.url} data:"},
            content_type="text/html; charset=utf-8",
        )

    with serve_handler(render_page) as origin:
        keys_path = tmp_path_factory.mktemp("widget") / "keys.toml"
        keys_path.write_text(
            f'[[keys]]\nkey = "k"\nindexes = ["widget"]\nfields = ["title", "url"]\n'
            f'origins = ["{origin}"]\nallow_text = true'
        )
        with create_synrank_server(home, "--public-keys", keys_path, workers=1) as server:

            def load_widget(page, attributes, url=origin):
                markup.append(f'<synrank-similar index="widget" key="k" {attributes}></synrank-similar>')
                page.goto(url)
                return page.locator("synrank-similar")

            load_widget.origin = origin
            yield load_widget


def test_unsafe_titles_and_links_render_as_text(page, open_widget):
    widget = open_widget(page, 'doc-id="source"')
    expect(widget.get_by_role("listitem")).to_have_count(3)
    expect(widget.get_by_text(XSS_TITLE)).to_be_visible()
    expect(widget.get_by_role("link")).to_have_attribute("href", "https://example.com/good")
    assert (widget.locator("img, script").count(), page.errors) == (0, [])


def test_keyboard_and_screen_reader(page, open_widget):
    widget = open_widget(page, 'text="新线的票价是多少钱" size="1" url-template="/read/{id}"')
    expect(widget.get_by_role("status")).to_have_text("1 related items")
    expect(widget.get_by_role("region", name="Related")).to_be_visible()
    page.keyboard.press("Tab")
    expect(widget.get_by_role("link")).to_be_focused()
    expect(widget.get_by_role("link")).to_have_attribute("href", f"{open_widget.origin}/read/good")


def test_loading_error_and_empty_states_in_chinese(page, open_widget):
    pending_routes = []
    page.route("**/similar?*", lambda route: pending_routes.append(route), times=1)
    widget = open_widget(page, 'doc-id="lonely" lang="zh-CN"')
    expect(widget.get_by_role("status")).to_have_text("正在加载…")
    while not pending_routes:
        page.wait_for_timeout(10)
    pending_routes[0].abort()
    widget.get_by_role("button", name="重试").press("Enter")
    expect(widget.get_by_role("status")).to_have_text("暂无相关内容。")
    widget.evaluate("element => element.setAttribute('doc-id', 'source')")
    expect(widget).to_have_attribute("state", "loaded")


def test_unlisted_origin_shows_error_state(page, open_widget):
    widget = open_widget(page, 'doc-id="source"', open_widget.origin.replace("127.0.0.1", "localhost"))
    expect(widget).to_have_attribute("state", "error")


def test_dark_mode_and_css_variables(page, open_widget):
    page.emulate_media(color_scheme="dark")
    widget = open_widget(page, 'doc-id="source"')
    expect(widget.locator("section")).to_have_css("background-color", "rgb(24, 28, 36)")
    widget.evaluate("element => element.style.setProperty('--synrank-accent', 'rgb(1, 2, 3)')")
    expect(widget.get_by_role("link")).to_have_css("color", "rgb(1, 2, 3)")


def test_gzipped_widget_size_limit():
    assert len(gzip.compress((ROOT / "synrank/api/static/widget.js").read_bytes())) <= 5_000
