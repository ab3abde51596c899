// Runs in every frame before the page's own scripts, and tells what the page is still waiting for.
(() => {
  "use strict";
  if (window === top && !location.host) return; // The blank page between two others.
  const TICK_MS = 4;
  const QUIET_TICKS = 3;
  const UNSEEN_WORK_MS = 1000;
  const BLANK_LENGTH = 25;
  const HIDDEN = ":root { display: none !important }";
  const now = performance.now.bind(performance);
  const later = setTimeout.bind(window);
  const cancel = clearTimeout.bind(window);
  const { apply, construct, getOwnPropertyDescriptor, defineProperty } = Reflect;
  const stopLoading = stop.bind(window);
  const Deferred = Promise;
  const entries = performance.getEntriesByType.bind(performance);
  // A late `document.write` puts a page back to "loading" for good.
  const isParsing = () =>
    document.readyState !== "complete" && !entries("navigation")[0]?.domContentLoadedEventStart;

  /** Puts a proxy in the place of a method, a class or a getter, which the page can't tell apart. */
  function intercept(owner, name, call) {
    const property = owner && getOwnPropertyDescriptor(owner, name);
    if (!property) return;
    const part = property.get ? "get" : "value";
    property[part] = new Proxy(property[part], {
      apply: (original, self, given) => call(given, (...values) => apply(original, self, values)),
      construct: (original, given, kind) =>
        call(given, (...values) => construct(original, values, kind)),
    });
    defineProperty(owner, name, property);
  }

  function onUse(owner, names, notice) {
    for (const name of names.split(" ")) {
      intercept(owner, name, (given, proceed) => (notice(), proceed(...given)));
    }
  }

  // When each timer is due, by its kind and id.
  const due = new Map();
  let isOver = false;

  function watchTimers(kind, start, stop, repeats) {
    intercept(window, start, ([callback, ...rest], proceed) => {
      const delay = (kind === "timer" && Number(rest[0])) || 0;
      function fire(...values) {
        if (isOver) return window[stop](id);
        if (repeats) due.set(kind + id, now() + delay);
        else due.delete(kind + id);
        return typeof callback === "function" ? apply(callback, this, values) : (0, eval)(callback);
      }
      const id = proceed(fire, ...rest);
      due.set(kind + id, now() + delay);
      return id;
    });
    intercept(window, stop, ([id], proceed) => (due.delete(kind + id), proceed(id)));
  }
  watchTimers("timer", "setTimeout", "clearTimeout", false);
  watchTimers("timer", "setInterval", "clearInterval", true);
  watchTimers("frame", "requestAnimationFrame", "cancelAnimationFrame", false);
  watchTimers("idle", "requestIdleCallback", "cancelIdleCallback", false);

  // Nothing tells when these are done, so each use counts as a timer.
  let unseenWork;
  function allowTime() {
    cancel(unseenWork);
    due.set("unseen", now() + UNSEEN_WORK_MS);
    unseenWork = later(() => due.delete("unseen"), UNSEEN_WORK_MS);
  }
  onUse(window, "WebSocket Worker", allowTime);
  onUse(window.Worker?.prototype, "postMessage", allowTime);
  onUse(window.IDBFactory?.prototype, "open", allowTime);
  onUse(window.WebAssembly, "compile instantiate compileStreaming instantiateStreaming", allowTime);
  onUse(window.SubtleCrypto?.prototype, "digest decrypt deriveKey deriveBits", allowTime);

  // Layout is half the cost of a page, so it is put off until a script could see the difference.
  const veil = new CSSStyleSheet();
  veil.replaceSync(HIDDEN);
  if (window === top) document.adoptedStyleSheets = [veil];
  let isLaidOut = false;
  function layOut() {
    if (!isLaidOut) veil.replaceSync(":root { opacity: 0 !important }"); // Still nothing to paint.
    isLaidOut = true;
  }
  function awaitFrames() {
    layOut();
    requestAnimationFrame(() => requestAnimationFrame(() => {}));
  }
  const BOXES = "getBoundingClientRect getClientRects";
  onUse(window, "getComputedStyle scroll scrollTo scrollBy getSelection", layOut);
  onUse(Document.prototype, "elementFromPoint elementsFromPoint getAnimations", layOut);
  onUse(Range.prototype, BOXES, layOut);
  onUse(SVGGraphicsElement.prototype, "getBBox getCTM getScreenCTM", layOut);
  onUse(SVGTextContentElement.prototype, "getComputedTextLength getSubStringLength", layOut);
  onUse(HTMLElement.prototype, "offsetWidth offsetHeight offsetTop offsetLeft offsetParent", layOut);
  onUse(HTMLElement.prototype, "innerText outerText focus", layOut);
  onUse(Element.prototype, "clientWidth clientHeight scrollWidth scrollHeight scrollTop", layOut);
  onUse(Element.prototype, `${BOXES} checkVisibility computedStyleMap scrollIntoView`, layOut);
  onUse(IntersectionObserver.prototype, "observe", awaitFrames);
  onUse(ResizeObserver.prototype, "observe", awaitFrames);

  let hasChanged = true;
  const observer = new MutationObserver(() => {
    hasChanged = true;
    if (frames.length) layOut(); // A frame takes its size from its parent's layout.
  });
  const roots = [];
  function watchRoot(root) {
    roots.push(root);
    observer.observe(root, { childList: true, characterData: true, subtree: true });
    return root;
  }
  watchRoot(document);
  // Frameworks such as React work in slices joined by messages, and change the DOM only at the end.
  const noteWork = () => (hasChanged = true);
  onUse(MessagePort.prototype, "postMessage", noteWork);
  onUse(window.Scheduler?.prototype, "postTask yield", noteWork);
  addEventListener("message", noteWork, true);
  intercept(Element.prototype, "attachShadow", (given, proceed) => watchRoot(proceed(...given)));

  // A service worker would outlive the page, and answer for the next one.
  intercept(window.ServiceWorkerContainer?.prototype, "register", () => new Deferred(() => {}));
  intercept(window, "open", () => null);
  intercept(window, "close", () => {});
  // Behind the page lie those that the tab showed before, and a blank page is no result.
  for (const name of ["back", "go"]) intercept(History.prototype, name, () => {});
  if (window === top) {
    window.navigation?.addEventListener("navigate", (event) => {
      if (!event.destination.url.startsWith("http")) event.preventDefault();
    });
  }
  // Every message would be sent down the pipe.
  for (const name of ["log", "debug", "info", "warn", "error", "trace", "dir", "table"]) {
    intercept(console, name, () => {});
  }

  /** Also where a selector leads from outside a shadow root into it, as it does in the result. */
  function hasMatch(selector) {
    if (roots.some((root) => root.querySelector(selector))) return true;
    if (![...document.querySelectorAll("*")].some((element) => element.shadowRoot)) return false;
    const inert = document.implementation.createHTMLDocument("");
    const flat = inert.createDocumentFragment();
    const unfilled = [[flat, document.documentElement]];
    for (const [parent, element] of unfilled) {
      const copy = parent.appendChild(inert.importNode(element));
      for (const holder of [element.shadowRoot, element]) {
        for (const child of holder?.children ?? []) unfilled.push([copy, child]);
      }
    }
    return !!flat.querySelector(selector);
  }

  /** Whether it shows no more than a word or two, such as "Loading". */
  function isBlank() {
    let length = 0;
    const texts = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
    while (length < BLANK_LENGTH && texts.nextNode()) {
      const { data, parentNode } = texts.currentNode;
      if (!/^(script|style|noscript)$/.test(parentNode.localName)) length += data.trim().length;
    }
    return length < BLANK_LENGTH;
  }

  function report(selector) {
    let nextTimer = null;
    due.forEach((time) => (nextTimer = Math.min(nextTimer ?? time, time)));
    let textLength = 0;
    roots.forEach((root) => (textLength += (root.documentElement ?? root).textContent?.length ?? 0));
    return {
      isParsing: isParsing(),
      nextTimer: nextTimer === null ? null : (nextTimer - now()) / 1000,
      refresh: document.querySelector('meta[http-equiv="refresh" i]')?.content ?? "",
      textLength,
      isBlank: isBlank(),
      hasMatch: !selector || hasMatch(selector),
    };
  }

  /** Reports once the document has been still for a few ticks, or has changed for many. */
  function reportWhenStill(selector) {
    return new Deferred((resolve) => {
      let quiet = 0;
      let ticks = 0;
      (function tick() {
        quiet = hasChanged && ticks ? 0 : quiet + 1;
        hasChanged = false;
        const isStill = quiet > QUIET_TICKS && document.readyState !== "interactive" && !isParsing();
        if (quiet <= QUIET_TICKS && ++ticks < 10 * QUIET_TICKS) later(tick, TICK_MS);
        else resolve({ ...report(selector), isStill });
      })();
    });
  }

  // These listeners come first, so a page that is over does not learn that it is being left.
  for (const name of ["beforeunload", "pagehide", "unload", "visibilitychange"]) {
    addEventListener(name, (event) => isOver && event.stopImmediatePropagation(), true);
  }

  /** Stops the page, and clears what the browser can't from outside. False if a part may go on. */
  function end() {
    isOver = true;
    stopLoading();
    veil.replaceSync(HIDDEN);
    window.name = "";
    sessionStorage.clear();
    return unseenWork === undefined;
  }

  defineProperty(window, "__fetchonce", { value: Object.freeze({ report, reportWhenStill, end }) });
})();
