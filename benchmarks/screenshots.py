"""Takes the manual's pictures of a sweep's report and of its runs in MLflow. It needs chromium."""

import argparse
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import FloatRect, Page, sync_playwright

DOCS = Path(__file__).parent.parent / "docs"
_BESIDE_THE_ASSISTANT: FloatRect = {"x": 0, "y": 0, "width": 1420, "height": 1000}


def of_the_report(page: Page, sweep: Path) -> None:
    page.goto((sweep / "report.html").resolve().as_uri())
    page.get_by_role("heading", name="By the answer's position", exact=True).evaluate("top => top.scrollIntoView()")
    page.screenshot(path=DOCS / "report.png")


def of_mlflow(page: Page, sweep: Path) -> None:
    command = [str(Path(sys.executable).with_name("raybias")), "ui", str(sweep)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert ui.stdout
            page.goto(next(found[1] for line in ui.stdout if (found := re.search(r"MLflow: (http\S+)", line))))
            page.locator(".scatterlayer .point").first.wait_for(state="attached", timeout=120_000)
            page.wait_for_timeout(5000)  # for the other charts, since the page never stops polling
            page.screenshot(path=DOCS / "mlflow.png", clip=_BESIDE_THE_ASSISTANT)
        finally:
            ui.send_signal(signal.SIGINT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the finished sweep on the films")
    sweep = parser.parse_args().sweep
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        of_the_report(browser.new_page(viewport={"width": 1040, "height": 950}), sweep)
        of_mlflow(browser.new_page(viewport={"width": 1900, "height": 1000}), sweep)
