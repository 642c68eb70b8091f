// Search, filters, keys and the colours of diffs. Plan text is never inserted as HTML.

/** How many rows a group shows at first, and how many more each request adds. */
const FIRST_ROWS = 12;
const MORE_ROWS = 200;
/** @type {Record<string, string>} */
const LINE_CLASSES = { "+": "add", "-": "remove", "~": "change", "#": "remark" };
const FORCING = "# forces replacement";

/** @typedef {{ element: HTMLDetailsElement, text?: string }} Row */
/**
 * @typedef {{ element: HTMLElement, rows: Row[], more: HTMLButtonElement, limit: number }} Group
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const search = /** @type {HTMLInputElement} */ (byId("search"));
const filters = [...document.querySelectorAll("header button")];
const groups = [...document.querySelectorAll("div.group")].map(adopt);

/** @param {Element} element @returns {Group} */
function adopt(element) {
  const rows = [...element.querySelectorAll("details")].map((row) => ({ element: row }));
  const more = Object.assign(document.createElement("button"), { className: "more" });
  const group = { element: /** @type {HTMLElement} */ (element), rows, more, limit: FIRST_ROWS };
  more.addEventListener("click", () => {
    const last = rows.findLastIndex((row) => !row.element.hidden);
    group.limit += MORE_ROWS;
    refresh();
    focusOn(rows.slice(last + 1).find((row) => !row.element.hidden)?.element);
  });
  element.append(more);
  return group;
}

function refresh() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const pressed = filters.filter((button) => button.ariaPressed === "true");
  const labels = pressed.map((button) => button.getAttribute("data-label"));
  const isNarrowed = terms.length > 0 || labels.length > 0;
  let total = 0;
  for (const group of groups) {
    const heading = group.element.querySelector("h3")?.textContent + " ";
    const about = group.element.querySelector(".heading p")?.textContent ?? "";
    let found = 0;
    for (const row of group.rows) {
      const has = (/** @type {string} */ term) =>
        (row.text ??= `${heading}${about} ${row.element.textContent}`.toLowerCase()).includes(term);
      const isWanted = labels.length === 0 || labels.includes(row.element.dataset.label ?? "");
      const isMatch = isWanted && terms.every(has);
      found += Number(isMatch);
      row.element.hidden = !isMatch || found > group.limit;
    }
    const left = found - group.limit;
    group.element.hidden = found === 0;
    group.more.hidden = left <= 0;
    group.more.textContent =
      left > MORE_ROWS ? `Show ${MORE_ROWS} of ${left} more` : `Show ${left} more`;
    const count = isNarrowed ? `${found} of ${group.rows.length}` : `${found}`;
    group.element.querySelector(".count")?.replaceChildren(count);
    total += found;
  }
  byId("matches").textContent = isNarrowed ? `${total} ${total === 1 ? "match" : "matches"}` : "";
}

/** @param {HTMLDetailsElement} row */
function colour(row) {
  const diff = row.querySelector("pre");
  const marks = diff?.dataset.marks;
  if (!diff || marks === undefined) return;
  delete diff.dataset.marks;
  const lines = document.createDocumentFragment();
  for (const [at, text] of (diff.textContent ?? "").split("\n").entries()) {
    const line = lines.appendChild(document.createElement("span"));
    line.className = LINE_CLASSES[marks[at]] ?? "";
    if (marks[at] !== " " && text.endsWith(FORCING)) {
      const warning = Object.assign(document.createElement("b"), { textContent: FORCING });
      line.append(text.slice(0, -FORCING.length), warning, "\n");
    } else {
      line.append(`${text}\n`);
    }
  }
  diff.replaceChildren(lines);
}

function rowsInView() {
  return groups.flatMap((group) => group.rows.map((row) => row.element)).filter((it) => !it.hidden);
}

/** @param {HTMLDetailsElement | undefined} row */
function focusOn(row) {
  row?.querySelector("summary")?.focus();
}

/** @param {number} step */
function move(step) {
  const rows = rowsInView();
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  focusOn(rows[at < 0 ? 0 : at + step]);
}

function expandOrCollapse() {
  const button = byId("expand");
  const opens = button.textContent === "Expand all";
  const rows = opens ? rowsInView() : document.querySelectorAll("details");
  rows.forEach((row) => (row.open = opens));
  button.textContent = opens ? "Collapse all" : "Expand all";
}

/** @param {string} text */
function searchFor(text) {
  search.value = text;
  search.dispatchEvent(new Event("input"));
}

/**
 * Opens the change behind a step of the graph.
 * @param {string} address
 */
function reveal(address) {
  const isIt = (/** @type {Row} */ row) =>
    row.element.querySelector("code")?.textContent === address;
  const changes = groups.filter((group) => group.element.closest("#changes"));
  const row = changes.flatMap((group) => group.rows).find(isIt)?.element;
  if (!row) return;
  Object.assign(row, { hidden: false, open: true });
  row.parentElement?.removeAttribute("hidden");
  focusOn(row);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => search.select(),
  j: () => move(1),
  k: () => move(-1),
  e: expandOrCollapse,
  Escape: () => searchFor(""),
};
/** @type {Record<string, () => void>} */
const KEYS_IN_SEARCH = { Enter: () => move(1), ArrowDown: () => move(1), Escape: KEYS.Escape };

document.addEventListener("keydown", (event) => {
  const action = (event.target === search ? KEYS_IN_SEARCH : KEYS)[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  action();
});
document.addEventListener(
  "toggle",
  ({ target }) => target instanceof HTMLDetailsElement && colour(target),
  { capture: true },
);
document.addEventListener("reveal", (event) => reveal(/** @type {CustomEvent} */ (event).detail));
search.addEventListener("input", () => {
  groups.forEach((group) => (group.limit = FIRST_ROWS));
  refresh();
});
for (const button of filters) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed !== "true");
    refresh();
  });
}
byId("expand").addEventListener("click", expandOrCollapse);
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? preferred) === "dark" ? "light" : "dark";
});
byId("tools").hidden = false;
refresh();
