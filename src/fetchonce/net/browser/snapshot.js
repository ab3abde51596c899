// Gives a frame's document as HTML, with open shadow roots in place. After each of `owners`, the
// elements that hold frames, goes a comment with `mark` and its index, for that frame's HTML.
function snapshot(isTop, askedUrl, mark, ...owners) {
  const root = document.documentElement;
  if (!root) return "";
  // Copies live in a document without a window, where nothing loads and no script notices.
  const inert = document.implementation.createHTMLDocument("");

  function append(parent, nodes) {
    for (let index = 0; index < nodes.length; index++) {
      const node = nodes[index];
      if (node instanceof HTMLSlotElement && node.assignedNodes().length) {
        append(parent, node.assignedNodes());
        continue;
      }
      parent.appendChild(copyOf(node));
      const frame = owners.indexOf(node);
      if (frame >= 0) parent.appendChild(inert.createComment(mark + frame));
    }
    return parent;
  }

  function copyOf(node) {
    // A parser drops whatever else stands in a frameset.
    if (node instanceof HTMLFrameSetElement) {
      return append(inert.createElement(node === document.body ? "body" : "div"), node.childNodes);
    }
    if (node instanceof HTMLFrameElement) {
      const frame = inert.createElement("iframe");
      frame.setAttribute("src", node.src);
      return frame;
    }
    const copy = inert.importNode(node, node instanceof HTMLTemplateElement);
    if (node instanceof HTMLElement && node.localName === "noscript") {
      // Its markup is text here, and a document without scripts would escape it.
      rawTexts.push(node.textContent);
      copy.appendChild(inert.createComment(`${mark}raw${rawTexts.length - 1}`));
      return copy;
    }
    if (!isTop && node instanceof Element) {
      for (const name of ["href", "src"]) {
        const url = copy.hasAttribute(name) && node.localName !== "script" && node[name];
        if (typeof url === "string") copy.setAttribute(name, url);
      }
    }
    return append(copy, (node.shadowRoot ?? node).childNodes);
  }

  const rawTexts = [];
  const withRawTexts = (html) =>
    html.replace(new RegExp(`<!--${mark}raw(\\d+)-->`, "g"), (_, index) => rawTexts[index]);

  if (!isTop) {
    const frame = inert.createElement("div");
    frame.setAttribute("data-frame", document.URL);
    if (document.body) append(frame, (document.body.shadowRoot ?? document.body).childNodes);
    return frame.firstChild ? withRawTexts(frame.outerHTML) : "";
  }

  // The result is UTF-8, whatever the page came in.
  document.querySelectorAll('meta[charset]:not([charset="utf-8" i])').forEach((meta) => {
    meta.setAttribute("charset", "utf-8");
  });
  document.querySelectorAll('meta[http-equiv="content-type" i]').forEach((meta) => {
    meta.setAttribute("content", "text/html; charset=utf-8");
  });
  // After `history.pushState`, relative links no longer start from the URL that was asked for.
  if (new URL(askedUrl).pathname !== location.pathname && !document.querySelector("base[href]")) {
    const base = document.createElement("base");
    base.setAttribute("href", location.href);
    document.head?.prepend(base);
  }

  let isPlain = !owners.length && document.contentType === "text/html";
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  while (isPlain && walker.nextNode()) isPlain = !walker.currentNode.shadowRoot;
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return doctype + (isPlain ? root.outerHTML : withRawTexts(copyOf(root).outerHTML));
}
