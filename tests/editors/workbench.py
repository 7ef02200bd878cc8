"""VS Code's window, as a user works it."""

from contextlib import suppress
from urllib.parse import quote

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

_TRIES, _MS_FOR_A_TRY = 12, 10_000


class Workbench:
    def __init__(self, page, address, folder, scratch):
        self.page, self._scratch = page, scratch
        self.status = page.locator(".statusbar-item", has_text="evallock:")
        page.goto(f"{address}?folder={quote(str(folder))}")
        ready = ".explorer-item" if any(folder.iterdir()) else ".explorer-folders-view"
        expect(page.locator(ready).first).to_be_visible()

    def choose(self, typed, label):
        """Pick a file, or after `>` a command, in the palette."""
        row = self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first

        def pick():
            self.page.keyboard.press("F1")
            self.page.locator(".quick-input-box input").fill(typed, timeout=_MS_FOR_A_TRY)
            row.click(timeout=_MS_FOR_A_TRY)

        self._insist(pick)
        self.page.mouse.move(0, 0)  # Left over a tab, it would bring up a tooltip.

    def command(self, title):
        self.choose(f">{title}", title)

    def open(self, path):
        name = path.rpartition("/")[2]
        self.choose(path, name)
        expect(self.page.locator(".editor-group-container.active .tab.active")).to_contain_text(
            name
        )

    def line(self, text):
        return self.page.locator(".view-line", has_text=text).first

    def append(self, line, text):
        self.line(line).click()
        self.page.keyboard.press("End")
        self.page.keyboard.type(text)

    def quick_fix(self, title, picture=None):
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title).first

        def open_menu():
            self.page.keyboard.press("Control+.")
            row.wait_for(timeout=_MS_FOR_A_TRY)

        # VS Code may lose the light bulb in an editor that has shown another file.
        self._insist(open_menu)
        focused = self.page.locator(".action-widget .monaco-list-row.focused")
        expect(focused).to_be_visible()
        for _ in range(self.page.locator(".action-widget .monaco-list-row").count()):
            if title not in focused.inner_text():
                self.page.keyboard.press("ArrowDown")
        expect(focused).to_contain_text(title)
        if picture:
            self.picture(picture)
        self.page.keyboard.press("Enter")

    def hover(self, line, text):
        """By the keyboard, since a line that moves takes a mouse's hover away."""
        self.line(line).click()
        self.command("Show or Focus Hover")
        expect(self.page.locator(".monaco-hover:visible", has_text=text).first).to_be_visible()

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text).first

    def problem(self, text):
        return self.page.locator(".markers-panel .monaco-list-row", has_text=text).first

    def lens(self, text):
        return self.page.locator(".codelens-decoration a", has_text=text).first

    def row(self, text):
        """Of a tree in the side bar."""
        return self.page.locator(".sidebar .monaco-list-row", has_text=text).first

    def dialog(self, text):
        return self.page.locator(".monaco-dialog-box", has_text=text)

    def report(self):
        return self.page.frame_locator("iframe.webview.ready").frame_locator("#active-frame")

    def tidy(self):
        self.command("Notifications: Clear All Notifications")
        self.command("File: Save All Files")
        self.command("View: Close All Editor Groups")

    def picture(self, name):
        """For a person to look at. The extension's README and walkthrough show some."""
        self.page.screenshot(path=self._scratch / f"{name}.png")

    def _insist(self, attempt):
        """An open menu does not learn what comes later, and closes if a page takes the focus."""
        for _ in range(_TRIES - 1):
            with suppress(PlaywrightTimeout):
                return attempt()
            self.page.keyboard.press("Escape")
        return attempt()
