"""The dashboard in headless Chromium. `make test-dashboard` runs this."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import Page, expect, sync_playwright

from bench.harness.servers import WAIT_SECONDS, SlowStore
from tests.operations.tools import await_writes, control, kill, stats_url, write_table
from tests.support import StartDaemon, eventually, http_scan, read_stream

TABLE = "s3://lake/t.parquet"


@pytest.fixture
def page() -> Iterator[Page]:
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert browser, "install Chromium, so that it is on the PATH"
    expect.set_options(timeout=WAIT_SECONDS * 1000)
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        opened = playwright.chromium.launch(executable_path=browser, args=[loopback_only]).new_page()
        errors: list[object] = []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("console", lambda line: errors.append(line.text) if "Security Policy" in line.text else None)
        yield opened
        assert errors == []


def expect_map(page: Page, *states: str) -> None:
    """Wait for the map's cells to have these classes, row by row."""
    expect(page.locator("#map i")).to_have_class(list(states))


def test_figures_during_a_scan(
    page: Page, lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    table = write_table(lake / "t.parquet", groups=16)
    daemon = start_daemon("--stats=127.0.0.1:0", "--memory=64MiB", f"--disk-dir={tmp_path / 'disk'}", "--disk=1GiB")
    url, requested = stats_url(daemon), []
    page.on("request", lambda request: requested.append(request.url))
    http_scan(daemon, uri=TABLE, columns=["a"])

    # The scan stays in flight for as long as nobody reads its rows.
    with daemon.http("/v1/scan", {"uri": TABLE, "columns": ["a", "b"]}) as unread:
        eventually(lambda: daemon.stats()["tiers"]["decoded"]["entries"] == 32)
        await_writes(daemon)
        page.goto(url)
        expect(page.locator("#in-flight")).to_have_text("1")
        expect(page.locator("#health")).to_have_text("ok")
        counts, on_disk = store.counts(), daemon.stats()["tiers"]["disk"]["bytes"]
        expect(page.locator("#store-requests")).to_have_text(f"{counts['requests']} requests")
        expect(page.locator("#store-bytes")).to_have_text(f"{counts['bytes'] / 2**20:.1f} MiB")
        # Column a and the footer were hit. Columns a and b, the footer and the file's tail were missed.
        expect(page.locator("#reads")).to_have_text("17 hits, 34 misses")
        expect(page.locator("#hit-rate")).to_have_text("33.3%")
        expect(page.locator("#saved-bytes")).to_have_text("2.0 MiB")
        expect(page.locator("#memory-fill")).to_contain_text("of 64 MiB")
        expect(page.locator("#disk-fill")).to_have_text(f"{on_disk / 2**20:.1f} MiB of 1.0 GiB")
        expect(page.locator("#tables td").last).to_have_text("34 never seen")
        expect_map(page, *["decoded"] * 32, *["absent"] * 16)
        assert read_stream(unread).equals(table.select(["a", "b"]))

    expect(page.locator("#in-flight")).to_have_text("0")
    for line in "#hit-chart path", "#throughput-chart path.store":
        expect(page.locator(f"{line}[d^='M']")).to_have_count(1)
    control(daemon, "evict", TABLE, "--columns=a")
    control(daemon, "pin", TABLE, "--columns=c")
    expect_map(page, *["absent"] * 16, *["decoded"] * 16, *["decoded pinned"] * 16)
    assert all(address.startswith(f"{url}/") for address in requested)
    kill(daemon)
    expect(page.locator("#health")).to_contain_text("no answer")


def test_names_stay_text_behind_a_token(page: Page, lake: Path, start_daemon: StartDaemon, tmp_path: Path) -> None:
    name = "<img src=x onerror=alert(1)>&amp;\"'#"
    (lake / name).mkdir()
    for file in "0", f"<b>{name}":
        pq.write_table(pa.table({name: [1], f"of {file}": [2]}), lake / name / f"{file}.parquet")
    write_table(lake / "t.parquet")
    (tmp_path / "token").write_text("secret")
    daemon = start_daemon("--stats=127.0.0.1:0", f"--token-file={tmp_path / 'token'}")
    http_scan(daemon, uri=TABLE)
    http_scan(daemon, uri=str(lake / name))

    page.goto(stats_url(daemon).replace("://", "://anyone:secret@"))
    page.get_by_role("button", name=str(lake / name), exact=True).click()
    page.locator("#file").select_option(label=f"<b>{name}.parquet")
    expect(page.locator("#map > span[title]")).to_have_text([name, f"of <b>{name}", "of 0"])
    expect(page.locator("main img, #map b, #tables b")).to_have_count(0)
