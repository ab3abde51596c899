"""Small websites for word crawls."""

from support.origin import Answer

HTML = {"Content-Type": "text/html; charset=utf-8"}


def word(number):
    """A different word for each number, since words have no digits."""
    return "w" + "".join(chr(ord("a") + int(digit)) for digit in str(number)) + "x"


def page(text="", *links, head=""):
    anchors = "".join(f'<a href="{link}"></a>' for link in links)
    return f"<!doctype html><html><head>{head}</head><body><p>{text}</p>{anchors}</body></html>"


def html(body, status=200):
    return Answer(body, status, HTML)


class Website:
    def __init__(self, origin, pages, host):
        """`pages` has markup, an `Answer` or a handler for each path."""
        self.origin, self.host = origin, host
        self.home = self.url("/")
        self.add(pages)

    def add(self, pages):
        for path, content in pages.items():
            answer = html(content) if isinstance(content, str | bytes) else content
            self.origin.route(path, answer if callable(answer) else lambda _, fixed=answer: fixed)

    def url(self, path, host=None):
        return self.origin.url(path, host or self.host)

    @property
    def visited(self):
        """The targets of the requests for pages."""
        others = ("/robots.txt", "/sitemap.xml", "/favicon.ico")
        return [target for target in self.origin.targets if target not in others]


def outcomes(result):
    """Each page's outcome, by its path and query."""
    return {"/" + page.url.split("/", 3)[3]: page.outcome for page in result.pages}
