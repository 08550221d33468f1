"""Time a warm edit in the browser, from the click until its pictures are decoded.

python -m benchmarks.editor_latency RUN [--render RENDERER_RUN] [--map FILE [--photo FILE]]
"""

import argparse
import shutil
from statistics import median

from playwright.sync_api import Page, sync_playwright

import timmodel

INSTRUCTIONS = ("remove the nearest car", "add a person on the left", "push the car away") * 5
TIMED_EDIT = """async (count) => {
  const started = performance.now();
  [...document.querySelectorAll("button.primary")].find((b) => b.offsetParent).click();
  while (document.querySelectorAll(".history li").length < count) {
    await new Promise(requestAnimationFrame);
  }
  await Promise.all([...document.querySelectorAll(".pictures img")].map((img) => img.decode()));
  return performance.now() - started;
}"""


def upload(page: Page, button: str, file: str) -> None:
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(file)
    page.wait_for_timeout(2000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    for name in "--render", "--map", "--photo":
        parser.add_argument(name)
    options = parser.parse_args()
    with timmodel.serve(options.run, render=options.render) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.get_by_alt_text("Input").wait_for()
        for button, file in ("Upload a map", options.map), ("Add its real photo", options.photo):
            if file:
                upload(page, button, file)
        times = []
        for count, instruction in enumerate(INSTRUCTIONS, 1):
            page.get_by_placeholder("Say what to change").fill(instruction)
            times.append(page.evaluate(TIMED_EDIT, count))
            page.get_by_role("link", name="Download").first.wait_for()
    print(f"median {median(times):.0f} ms, slowest {max(times):.0f} ms, of {len(times)} edits")


if __name__ == "__main__":
    main()
