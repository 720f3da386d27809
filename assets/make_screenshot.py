"""Makes the README's picture again, from the demo: python -m assets.make_screenshot"""

import tempfile
from pathlib import Path

from tests.browser import App, chromium, served


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, served(Path(folder)) as url:
        app = App(browser, url)
        app.sees("summary", "pbmc700.h5ad")
        for method in ("CosTaL", "Specter", "Mini-batch k-means"):
            app.choose("Method", method)
            app.run()
        app.sees("caption", "UMAP. ")
        app.tab("Markers")
        app.until("markers", "true")
        app.page.mouse.move(0, 0)
        app.page.wait_for_timeout(1500)
        app.page.screenshot(path=Path(__file__).with_name("screenshot.png"))


if __name__ == "__main__":
    main()
