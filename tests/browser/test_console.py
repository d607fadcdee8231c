import re

import pytest
from playwright.sync_api import expect

from tests.support.processes import create_synrank_server


@pytest.fixture(scope="module")
def server(home, demo):
    with create_synrank_server(home, workers=1) as process:
        yield process


@pytest.fixture
def console(page, server):
    page.goto(server.url)
    yield page
    assert page.errors == []
    assert all(url.startswith(server.url) for url in page.requested_urls)


def test_default_query_shows_synonym_hit(console):
    new_hit = console.locator("#after .hits > li", has=console.locator(".badge.new")).first
    expect(new_hit.locator("mark.synonym").first).to_be_visible()
    expect(console.locator("#before mark.synonym")).to_have_count(0)
    new_hit.get_by_text("Why this score?").click()
    expect(new_hit.locator(".pairs")).to_contain_text(re.compile("医师 → (医生|大夫) synonym Ae15A01="))


def test_state_is_persisted_in_url(console):
    console.get_by_role("searchbox").fill("手机")
    console.get_by_role("searchbox").press("Enter")
    console.get_by_label("Method").select_option("cd_sim")
    facet_link = console.locator("#facet-cluster a").first
    hit_count = int(facet_link.locator("small").inner_text())
    facet_link.click()
    console.reload()
    expect(console.locator("#after h2")).to_contain_text(f"cd_sim{hit_count} hits")
    console.go_back()
    console.locator("#facet-label a", has_text="shopping").click()
    expect(console.locator("#facet-label a")).to_have_count(1)


def test_similar_documents_and_the_snippet(console):
    console.locator("#after").get_by_role("link", name="Similar").first.click()
    expect(console.locator("#similar mark").first).to_be_visible()
    console.get_by_role("link", name="Embed this list").click()
    expect(console.locator("synrank-similar")).to_have_attribute("state", "loaded")
    expect(console.locator("#public-ids")).to_contain_text("Ids are public")
    console.get_by_role("button", name="Copy").first.click()
    expect(console.get_by_role("button", name="Copied")).to_be_visible()
    assert '<synrank-similar index="demo" doc-id="health-' in console.evaluate("navigator.clipboard.readText()")
    console.get_by_role("navigation").get_by_role("link", name="Similar").click()
    console.get_by_role("textbox").fill("番茄炒蛋的做法")
    console.get_by_role("button", name="Similar").click()
    expect(console.locator("#category")).to_contain_text("food")


def test_compare_in_chinese(console):
    console.get_by_role("link", name="中文").click()
    console.get_by_role("link", name="比较").click()
    expect(console.locator("#scores tr")).to_have_count(13)
    expect(console.locator("#entry")).to_contain_text("A › e › 15 › A › 01")
    expect(console.locator("#entry")).to_contain_text("AnimalHuman|动物 › human|人")


@pytest.mark.parametrize("path", ["/", "/?view=similar", "/?view=compare", "/?view=widget", "/docs"])
def test_no_horizontal_overflow_on_mobile_viewport(console, server, path):
    console.set_viewport_size({"width": 360, "height": 740})
    console.goto(server.url + path)
    expect(console.locator("section").first).to_be_visible()
    expect(console.locator("[aria-busy=true]")).to_have_count(0)
    assert console.evaluate("document.documentElement.scrollWidth") <= 360


def test_document_html_is_escaped(console, server, embedded, name):
    xss_payload = '<img src=x onerror="alert(1)"> attack'
    embedded.index(name).add([{"id": xss_payload, "title": xss_payload, "text": xss_payload, "label": xss_payload}])
    console.goto(f"{server.url}/?index={name}&q=attack")
    expect(console.locator("#after h3 span").first).to_have_text(xss_payload)
    assert console.locator("main img").count() == 0


def test_matches_are_highlighted_in_every_searched_field(console, server, embedded, name):
    documents = [{"id": 1, "标题": "refund policy"}, {"id": 2, "标题": "shipping", "answer": "ask for a refund"}]
    embedded.index(name, fields={"answer": 1}).add(documents)
    console.goto(f"{server.url}/?index={name}&q=refund")
    expect(console.locator("#after .hits mark")).to_have_text(["refund", "refund"])


def test_console_prompts_for_api_key(page, home, demo):
    with create_synrank_server(home, workers=1, env={"SYNRANK_READ_KEY": "s3cret"}) as server:
        page.goto(server.url)
        page.get_by_label("This service needs a key").fill("s3cret")
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("#after .hits")).to_be_visible()
        assert "s3cret" not in page.url
