"use strict";
// All text from the web goes into the page as text nodes, never as markup.

const ROWS_PER_PAGE = 20;
const LANGUAGES_SHOWN = 8;

const byId = (id) => document.getElementById(id);
const { outcomes, sites } = JSON.parse(byId("data").textContent);
const state = { outcome: null, language: null, page: 0, chosen: null, matching: [] };

const numbers = new Intl.NumberFormat("en");
const languageNames = new Intl.DisplayNames("en", { type: "language" });
const languageName = (code) => (code === "und" ? "Unknown" : languageNames.of(code));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const counted = (number, noun) => `${numbers.format(number)} ${noun}${number === 1 ? "" : "s"}`;
const folded = (text) => text.normalize("NFC").toLowerCase();

for (const site of sites) {
  const words = [...site.frequent, ...site.distinctive].map(([word]) => word);
  const remark = site.needsBrowser ? "needs a browser" : "";
  site.language = Object.keys(site.languages)[0] ?? null;
  site.pagesRead = sum(Object.values(site.languages));
  site.name = site.website.replace(/^https?:\/\//i, "").replace(/\/$/, "") || "(empty)";
  site.text = folded([site.website, site.url, site.outcome, site.cause, remark, ...words].join(" "));
}

const ORDERS = {
  listed: () => 0,
  words: (a, b) => b.words - a.words,
  pages: (a, b) => b.pagesRead - a.pagesRead,
  name: ((collator) => (a, b) => collator.compare(a.name, b.name))(new Intl.Collator("en")),
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** `entries` are [label, value]. With `onClick`, each bar is a button. */
function bars(entries, onClick) {
  const largest = Math.max(...entries.map(([, value]) => value));
  return entries.map(([label, value], index) => {
    const fill = element("span", "fill");
    fill.style.width = `${(100 * value) / largest}%`;
    const figure = element("span", "number", numbers.format(value));
    const bar = element(onClick ? "button" : "div", "bar", element("bdi", "", label), fill, figure);
    bar.title = label;
    if (onClick) bar.addEventListener("click", () => onClick(index));
    return bar;
  });
}

function countsOf(field) {
  const counts = new Map();
  for (const site of sites) {
    if (site[field] !== null) counts.set(site[field], (counts.get(site[field]) ?? 0) + 1);
  }
  return counts;
}

/** A chart whose bars filter the list. Each group is { label, values, count }. */
function drawFilter(id, field, groups) {
  const drawn = bars(groups.map((group) => [group.label, group.count]), (index) => {
    state[field] = state[field] === groups[index].values ? null : groups[index].values;
    drawn.forEach((bar, at) => bar.setAttribute("aria-pressed", state[field] === groups[at].values));
    filter();
  });
  for (const bar of drawn) bar.setAttribute("aria-pressed", false);
  byId(id).append(...(drawn.length ? drawn : [element("p", "quiet", "None")]));
  return drawn;
}

function drawOverview() {
  const read = sites.filter((site) => site.pagesRead).length;
  const pages = sum(sites.map((site) => site.pagesRead));
  byId("totals").textContent =
    `${counted(sites.length, "site")} listed, ${numbers.format(read)} read, ${counted(pages, "page")}`;

  const byOutcome = countsOf("outcome");
  const present = outcomes.filter((outcome) => byOutcome.has(outcome));
  const groups = present.map((label) => ({ label, values: [label], count: byOutcome.get(label) }));
  drawFilter("outcomes", "outcome", groups).forEach((bar, at) => (bar.dataset.outcome = present[at]));

  const ranked = [...countsOf("language")].sort((a, b) => b[1] - a[1]);
  const rest = ranked.length > LANGUAGES_SHOWN ? ranked.splice(LANGUAGES_SHOWN - 1) : [];
  const languages = ranked.map(([code, count]) => ({ label: languageName(code), values: [code], count }));
  if (rest.length) {
    const [values, count] = [rest.map(([code]) => code), sum(rest.map(([, number]) => number))];
    languages.push({ label: `${rest.length} others`, values, count });
  }
  drawFilter("languages", "language", languages);
}

function filter() {
  const terms = folded(byId("search").value).split(/\s+/).filter(Boolean);
  state.matching = sites
    .filter((site) => ["outcome", "language"].every((field) => state[field]?.includes(site[field]) ?? true))
    .filter((site) => terms.every((term) => site.text.includes(term) || String(site.id) === term))
    .sort(ORDERS[byId("order").value]);
  turnTo(0);
}

function turnTo(page) {
  const start = page * ROWS_PER_PAGE;
  const shown = state.matching.slice(start, start + ROWS_PER_PAGE);
  const total = state.matching.length;
  const rows = shown.map(siteRow);
  const choose = (index) => {
    rows.forEach((row, at) => row.classList.toggle("chosen", at === index));
    drawDetail(shown[index]);
  };
  rows.forEach((row, index) => row.addEventListener("click", () => {
    choose(index);
    byId("detail").scrollIntoView({ block: "nearest" });
  }));
  state.page = page;
  byId("sites").replaceChildren(...rows);
  byId("range").textContent = total
    ? `${numbers.format(start + 1)}–${numbers.format(start + shown.length)} of ${counted(total, "site")}`
    : "No site matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + ROWS_PER_PAGE >= total;
  const kept = shown.indexOf(state.chosen);
  choose(kept >= 0 ? kept : Math.max(shown.findIndex((site) => site.words), 0));
}

function outcomeOf(tag, site) {
  const made = element(tag, "outcome", site.outcome);
  made.dataset.outcome = site.outcome;
  made.title = site.cause;
  return made;
}

function siteRow(site) {
  const figures = [site.pagesRead, site.words].map((value) => element("td", "number", numbers.format(value)));
  const name = element("td", "", element("button", "", site.name));
  name.title = site.website;
  return element("tr", "", name, outcomeOf("td", site), ...figures);
}

function chart(title, unit, entries, className = "", whenEmpty = "None") {
  const heading = element("h3", "", `${title} `, element("small", "", unit));
  const body = entries.length ? element("div", "chart", ...bars(entries)) : element("p", "quiet", whenEmpty);
  return element("div", className, heading, body);
}

function drawDetail(site) {
  state.chosen = site;
  byId("detail").hidden = !site;
  if (!site) return;
  const id = element("small", "", site.id === null ? "" : ` id ${site.id}`);
  const parts = [element("h2", "", element("bdi", "", site.name), id)];
  if (/^https?:\/\//.test(site.url)) {
    const link = element("a", "", site.url);
    Object.assign(link, { href: site.url, rel: "noreferrer", target: "_blank" });
    parts.push(element("p", "", link));
  }
  parts.push(element("p", "", outcomeOf("span", site), site.cause ? `: ${site.cause}` : ""));
  if (site.needsBrowser) {
    parts.push(element("p", "", "It seems to need a browser, and was read without one."));
  }
  if (site.words) {
    const alone = "None: these are the words that set a site apart from the others in the list.";
    parts.push(element("div", "pair",
      chart("Frequent words", "times", site.frequent, "frequent"),
      chart("Distinctive words", "tf-idf", site.distinctive, "distinctive", alone)));
  }
  if (site.pagesRead) {
    const languages = Object.entries(site.languages).map(([code, pages]) => [languageName(code), pages]);
    parts.push(element("div", "pair",
      chart("Pages", "by outcome", Object.entries(site.pages)),
      chart("Languages", "pages", languages)));
  }
  byId("detail").replaceChildren(...parts);
}

byId("search").addEventListener("input", filter);
byId("order").addEventListener("change", filter);
byId("previous").addEventListener("click", () => turnTo(state.page - 1));
byId("next").addEventListener("click", () => turnTo(state.page + 1));
drawOverview();
filter();
