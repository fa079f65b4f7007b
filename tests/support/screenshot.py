"""Takes a picture of a page of `sonde view`, for the docs.

usage: python3 -m support.screenshot PAGE FRAGMENT PICTURE
"""

import sys
from pathlib import Path

from .browser import launch

if __name__ == "__main__":
    page, fragment, picture = sys.argv[1:]
    with launch("chromium") as browser:
        browser.resize(1280, 600)
        browser.open(Path(page), fragment)
        # Bring the causes of the call into view, if they are below the fold.
        browser.evaluate("document.querySelector('[aria-current=true]')?.scrollIntoView(false)")
        Path(picture).write_bytes(browser.screenshot())
