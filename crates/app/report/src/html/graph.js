// Draws the order of the plan's steps, or as many as stay readable. The search narrows it.
/* global layOut */

/** With more steps than this, the instances of a block share a box. */
const MOST_UNFOLDED = 24;
const MOST_BOXES = 40;
const LONGEST_LABEL = 28;
/** In pixels. */
const [BOX_WIDTH, LINE, HEAD] = [196, 15, 7];

/**
 * A node without an address is a barrier, which only joins other nodes, or is `idle`, which means
 * an unchanged resource. Each element of `after` holds the position of a node that it waits for,
 * followed by the position of the rule if the edge is inferred.
 * @typedef {{ after: number[][], idle?: boolean,
 *   verb?: string, block?: string, address?: string }} StepNode
 * @typedef {{ from: number, to: number, kind: string, rule?: number, isTurned?: boolean }} Arrow
 * @typedef {{ verb: string, name: string, members: number[] }} Box
 */

/** @type {{ nodes: StepNode[], rules: string[], unmet: Arrow[] }} */
const { nodes, rules, unmet } = JSON.parse(document.getElementById("steps")?.textContent ?? "");
const steps = [...nodes.keys()].filter((at) => nodes[at].address !== undefined);
const earlier = nodes.map((node) => node.after);
/** @type {number[][][]} */
const later = nodes.map(() => []);
earlier.forEach((edges, to) => edges.forEach(([from, rule]) => later[from].push([to, rule])));

/**
 * The nearest steps that `isWanted` accepts, each with the rule that leads straight to it, if any.
 * @param {number[]} starts @param {number[][][]} edges @param {(at: number) => boolean} isWanted
 */
function nearest(starts, edges, isWanted) {
  /** @type {Map<number, number | undefined>} */
  const found = new Map();
  const seen = new Set();
  /** @type {{ at: number, rule?: number, isStraight: boolean }[]} */
  const pending = starts.map((at) => ({ at, isStraight: true }));
  for (const { at, rule, isStraight } of pending) {
    for (const [next, own] of edges[at]) {
      const by = isStraight ? (rule ?? own) : undefined;
      const isBarrier = !nodes[next].idle && nodes[next].address === undefined;
      const visit = isBarrier ? { at: next, rule: by, isStraight } : { at: next, isStraight: false };
      const key = `${next} ${visit.rule} ${visit.isStraight}`;
      if (isWanted(next)) found.set(next, found.get(next) ?? by);
      else if (!seen.has(key)) pending.push(visit);
      seen.add(key);
    }
  }
  return found;
}

/**
 * @param {number[]} chosen
 * @param {(at: number) => boolean} isFolded
 * @returns {Box[]}
 */
function boxesOf(chosen, isFolded) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  for (const at of chosen) {
    const { verb = "", block = "", address = "" } = nodes[at];
    const key = isFolded(at) ? `${verb} ${block}` : `${at}`;
    const box = boxes.get(key) ?? { verb, name: address, members: [] };
    if (box.members.push(at) > 1) box.name = block;
    boxes.set(key, box);
  }
  return [...boxes.values()];
}

/**
 * The steps just before and after these.
 * @param {number[]} starts
 */
function around(starts) {
  const isStep = (/** @type {number} */ at) => nodes[at].address !== undefined;
  return [earlier, later].flatMap((edges) => [...nearest(starts, edges, isStep).keys()]);
}

/** Picks as many steps as can be drawn, preferring steps that are connected. */
function sample() {
  /** @type {Set<number>} */
  const taken = new Set();
  for (const seed of steps) {
    const reached = new Set(taken.has(seed) ? [] : [seed]);
    for (const at of reached) {
      if (taken.add(at).size >= MOST_BOXES) return taken;
      around([at]).forEach((it) => reached.add(it));
    }
  }
  return taken;
}

/**
 * Chooses the boxes to draw: the steps that match the query and their neighbours. Without a query
 * it takes all steps, starting with those that have inferred order.
 * @param {string} query
 */
function choose(query) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const text = (/** @type {number} */ at) => `${nodes[at].verb} ${nodes[at].address}`.toLowerCase();
  const matches = steps.filter((at) => terms.every((term) => text(at).includes(term)));
  const waiting = steps.filter((at) => earlier[at].some(([, rule]) => rule !== undefined));
  const wanted = terms.length
    ? [...matches, ...around(matches)]
    : [waiting.slice(0, MOST_BOXES).map((at) => [at, ...around([at])]), ...sample(), steps].flat(2);
  const chosen = [...new Set(wanted)];
  const matched = new Set(terms.length ? matches : []);
  const standsAlone = (/** @type {number} */ at) =>
    matched.has(at) && matched.size <= MOST_UNFOLDED;
  const boxes = boxesOf(chosen, (at) => chosen.length > MOST_UNFOLDED && !standsAlone(at));
  return { boxes: boxes.slice(0, MOST_BOXES), matched };
}

/**
 * @param {Arrow[]} arrows
 * @param {number} from
 * @param {number} to
 */
function leads(arrows, from, to) {
  const reached = new Set([from]);
  for (const at of reached) arrows.forEach((it) => it.from === at && reached.add(it.to));
  return reached.has(to);
}

/**
 * The arrows between boxes, without those that other arrows imply. An arrow that would form a
 * cycle is reversed for the layout, and marked `isTurned`.
 * @param {Box[]} boxes
 */
function arrowsOf(boxes) {
  const boxOf = new Map(boxes.flatMap((box, at) => box.members.map((step) => [step, at])));
  /** @type {Map<string, Arrow>} */
  const distinct = new Map();
  const note = (/** @type {Arrow} */ { from, to, kind, rule }) => {
    const [start, end] = [boxOf.get(from), boxOf.get(to)];
    if (start === undefined || end === undefined || start === end) return;
    distinct.set(`${start} ${end} ${kind} ${rule}`, { from: start, to: end, kind, rule });
  };
  for (const { members } of boxes) {
    for (const [from, rule] of nearest(members, earlier, (at) => boxOf.has(at))) {
      note({ from, to: members[0], rule, kind: rule === undefined ? "plain" : "inferred" });
    }
  }
  unmet.forEach(note);
  /** @type {Arrow[]} */
  const arrows = [];
  // Cut and dropped arrows point backwards, as may arrows between boxes of several instances.
  for (const arrow of distinct.values()) {
    const isTurned = leads(arrows, arrow.to, arrow.from);
    arrows.push(isTurned ? { ...arrow, from: arrow.to, to: arrow.from, isTurned } : arrow);
  }
  const binding = new Set(arrows.filter((it) => !it.isTurned && /plain|inferred/.test(it.kind)));
  return arrows.filter((arrow) => {
    if (arrow.kind !== "plain" || !binding.delete(arrow)) return true;
    const isImplied = leads([...binding], arrow.from, arrow.to);
    if (!isImplied) binding.add(arrow);
    return !isImplied;
  });
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, `${value}`));
  element.append(...children);
  return element;
}

/**
 * @param {Arrow} arrow
 * @param {{ x: number, y: number }[]} route
 */
function drawArrow({ kind, rule, isTurned }, route) {
  // A reversed arrow attaches to its boxes lower down than the other arrows.
  const drop = isTurned ? 14 : 0;
  const start = { x: route[0].x + BOX_WIDTH, y: route[0].y + drop };
  const end = { x: route[route.length - 1].x, y: route[route.length - 1].y + drop };
  const lanes = route.slice(1, -1);
  let [path, { x, y }] = [`M${start.x + (isTurned ? HEAD : 0)} ${start.y}`, start];
  for (const next of [...lanes, { ...end, x: end.x - (isTurned ? 0 : HEAD) }]) {
    path += `C${x + 26} ${y} ${next.x - 26} ${next.y} ${next.x} ${next.y}`;
    [x, y] = [next.x + BOX_WIDTH, next.y];
    if (lanes.includes(next)) path += `H${x}`;
  }
  const [tip, back] = isTurned ? [start, HEAD] : [end, -HEAD];
  const head = svg("path", { class: "head", d: `M${tip.x} ${tip.y}l${back} -4.5v9z` });
  const title = svg("title", {}, rule === undefined ? `${kind} order` : rules[rule]);
  const drawn = svg("g", { class: `arrow ${kind}` }, title, svg("path", { d: path }), head);
  if (rule !== undefined) {
    const lane = lanes.at(-1);
    const cx = lane ? lane.x + BOX_WIDTH / 2 : (start.x + end.x - HEAD) / 2;
    const cy = lane ? lane.y : (start.y + end.y) / 2;
    drawn.append(svg("circle", { cx, cy, r: 9 }), svg("text", { x: cx, y: cy + 4 }, `${rule + 1}`));
  }
  return drawn;
}

/**
 * Shortens `text` in the middle, so that it fits on one line with `beside`.
 * @param {string} text
 */
function fitted(text, beside = "") {
  const [letters, room] = [[...text], Math.max(LONGEST_LABEL - beside.length, 8)];
  if (letters.length <= room) return text;
  return `${letters.slice(0, 4).join("")}…${letters.slice(5 - room).join("")}`;
}

/**
 * @param {Box} box
 * @param {{ x: number, y: number, height: number }} slot
 */
function drawBox({ verb, name, members }, { x, y, height }) {
  const { block = "", address = "" } = nodes[members[0]];
  const [type, own] = block.split(".").slice(-2);
  const split = name.lastIndexOf(`${type}.${own}`);
  const count = members.length > 1 ? ` ×${members.length}` : "";
  const label = `${verb} ${name}${count}`;
  const quiet = [
    name.slice(0, Math.max(split - 1, 0)).replaceAll("module.", ""),
    type.length > LONGEST_LABEL ? type.replace(/^[^_]*_/, "") : type,
  ].filter(Boolean);
  const top = (height - quiet.length * LINE) / 2 + 4;
  const last = fitted(name.slice(split + type.length + 1), `${verb}    ${count}`) + count;
  const drawn = svg(
    "g",
    { class: "box", "data-label": verb, transform: `translate(${x} ${y - height / 2})` },
    svg("title", {}, label),
    svg("rect", { width: BOX_WIDTH, height, rx: 7 }),
    ...quiet.map((it, at) => svg("text", { x: 10, y: top + at * LINE, class: "type" }, fitted(it))),
    svg("text", { x: 10, y: top + quiet.length * LINE }, svg("tspan", {}, `${verb} `), last),
  );
  Object.assign(drawn, { tabIndex: 0, role: "link", ariaLabel: label });
  const reveal = () => document.dispatchEvent(new CustomEvent("reveal", { detail: address }));
  drawn.addEventListener("click", reveal);
  drawn.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    reveal();
  });
  return drawn;
}

/** @param {string} query */
function draw(query) {
  const { boxes, matched } = choose(query);
  const drawn = boxes.reduce((sum, box) => sum + box.members.length, 0);
  const all = `${steps.length} ${steps.length === 1 ? "step" : "steps"}`;
  const extent = query.trim()
    ? `${drawn} of ${all}: those whose address matches, and their neighbours.`
    : drawn < steps.length
      ? `${drawn} of ${all}. Search for an address to see the others.`
      : `${all}. An arrow leads to the step that waits.`;
  document.getElementById("extent")?.replaceChildren(extent);
  const frame = document.getElementById("drawing");
  frame?.replaceChildren();
  if (boxes.length === 0) return;
  const arrows = arrowsOf(boxes);
  const lines = boxes.some((box) => box.name.startsWith("module.")) ? 3 : 2;
  const size = { width: BOX_WIDTH, height: (lines + 1) * LINE };
  const { boxes: slots, routes, width, height } = layOut(boxes.length, arrows, size);
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": "The order of steps" },
    ...arrows.map((arrow, at) => drawArrow(arrow, routes[at])),
  );
  // The drawing shrinks to fit, but scrolls before its text gets too small to read.
  drawing.style.minWidth = `${width * 0.75}px`;
  boxes.forEach((box, at) => {
    const element = drawing.appendChild(drawBox(box, slots[at]));
    element.classList.toggle("match", box.members.some((step) => matched.has(step)));
  });
  frame?.append(drawing);
  frame?.scrollTo(0, (slots[0].y / height) * frame.scrollHeight - frame.clientHeight / 2);
}

const figure = document.getElementById("figure");
const field = document.getElementById("search");
if (figure && field instanceof HTMLInputElement && steps.length > 0) {
  figure.hidden = false;
  field.addEventListener("input", () => draw(field.value));
  draw(field.value);
}
