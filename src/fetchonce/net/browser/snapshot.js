// Gives a frame's document as HTML, with open shadow roots in place. After each of `owners`, the
// elements that hold frames, goes a comment with `mark` and its index, for that frame's HTML.
function snapshot(isTop, askedUrl, mark, ...owners) {
  const root = document.documentElement;
  if (!root) return "";
  // Copies live in a document without a window, where nothing loads and no script notices.
  const inert = document.implementation.createHTMLDocument("");

  const rawTexts = [];

  /** The children as they are shown. */
  function childrenOf(node) {
    const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
  }

  /** A node without its children. */
  function copyOf(node) {
    // A parser drops whatever else stands in a frameset.
    if (node instanceof HTMLFrameSetElement) {
      return inert.createElement(node === document.body ? "body" : "div");
    }
    if (node instanceof HTMLFrameElement) {
      return Object.assign(inert.createElement("iframe"), { src: node.src });
    }
    if (node.parentNode?.localName === "noscript" && node instanceof Text) {
      // This text is markup, which a document without scripts would escape.
      return inert.createComment(`${mark}raw${rawTexts.push(node.data) - 1}`);
    }
    const copy = inert.importNode(node, node instanceof HTMLTemplateElement);
    if (!isTop && node instanceof HTMLElement && !(node instanceof HTMLScriptElement)) {
      for (const name of ["href", "src"]) {
        if (copy.hasAttribute(name) && node[name]) copy.setAttribute(name, node[name]);
      }
    }
    return copy;
  }

  /** The HTML of `holder`, once it is filled with a copy of all that is in `source`. */
  function filled(holder, source) {
    const unfilled = [[holder, source]];
    while (unfilled.length) {
      const [parent, original] = unfilled.pop();
      childrenOf(original).forEach((node) => {
        const copy = parent.appendChild(copyOf(node));
        if (node instanceof Element) unfilled.push([copy, node]);
        const frame = owners.indexOf(node);
        if (frame >= 0) parent.appendChild(inert.createComment(mark + frame));
      });
    }
    const rawText = new RegExp(`<!--${mark}raw(\\d+)-->`, "g");
    return holder.outerHTML.replace(rawText, (_, index) => rawTexts[index]);
  }

  if (!isTop) {
    const frame = inert.createElement("div");
    frame.setAttribute("data-frame", document.URL);
    return document.body && childrenOf(document.body).length ? filled(frame, document.body) : "";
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
  return doctype + (isPlain ? root.outerHTML : filled(copyOf(root), root));
}
