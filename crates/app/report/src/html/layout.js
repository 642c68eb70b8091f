// Places boxes in columns, so that arrows lead from left to right. It shares a module with graph.js.
/* exported layOut */

const LANE = 8;
const COLUMN_GAP = 52;
const ROW_GAP = 12;
const MARGIN = 16;
const SWEEPS = 4;

/** A box, or the lane that an arrow takes past a column. */
/** @typedef {{ x: number, y: number, height: number, near: [Slot[], Slot[]] }} Slot */

/**
 * @param {number} count of boxes
 * @param {{ from: number, to: number }[]} arrows without a cycle
 * @param {{ width: number, height: number }} box
 * @returns each box, and the slots that each arrow passes through. `y` is the middle of a slot.
 */
function layOut(count, arrows, box) {
  const depths = Array(count).fill(0);
  for (let moved = true; moved; ) {
    moved = false;
    for (const { from, to } of arrows.filter((it) => depths[it.to] <= depths[it.from])) {
      depths[to] = Math.max(depths[to], depths[from] + 1);
      moved = true;
    }
  }
  /** @type {Slot[][]} */
  const columns = [];
  const add = (/** @type {number} */ depth, /** @type {number} */ height) => {
    /** @type {Slot} */
    const slot = { x: MARGIN + depth * (box.width + COLUMN_GAP), y: 0, height, near: [[], []] };
    (columns[depth] ??= []).push(slot);
    return slot;
  };
  const boxes = depths.map((depth) => add(depth, box.height));
  const routes = arrows.map(({ from, to }) => {
    const route = [boxes[from]];
    for (let depth = depths[from] + 1; depth < depths[to]; depth++) route.push(add(depth, LANE));
    route.push(boxes[to]);
    route.slice(1).forEach((slot, at) => {
      slot.near[0].push(route[at]);
      route[at].near[1].push(slot);
    });
    return route;
  });
  columns.forEach(stack);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    columns.toReversed().forEach((column) => pull(column, 1));
    columns.forEach((column) => pull(column, 0));
  }
  const slots = columns.flat();
  const top = slots.reduce((least, it) => Math.min(least, it.y - it.height / 2), Infinity);
  slots.forEach((slot) => (slot.y += MARGIN - top));
  const height = slots.reduce((most, it) => Math.max(most, it.y + it.height / 2), 0) + MARGIN;
  const width = columns.length * (box.width + COLUMN_GAP) - COLUMN_GAP + 2 * MARGIN;
  return { boxes, routes, width, height };
}

/**
 * Moves each slot towards its neighbours on one side.
 * @param {Slot[]} column
 * @param {number} side
 */
function pull(column, side) {
  for (const slot of column.filter((it) => it.near[side].length > 0)) {
    slot.y = slot.near[side].reduce((sum, it) => sum + it.y, 0) / slot.near[side].length;
  }
  stack(column.sort((a, b) => a.y - b.y));
}

/**
 * Moves overlapping slots apart, keeping each cluster centred on its own middle.
 * @param {Slot[]} column
 */
function stack(column) {
  /** @type {{ slots: Slot[], middle: number, height: number }[]} */
  const clusters = [];
  for (const slot of column) {
    let cluster = { slots: [slot], middle: slot.y, height: slot.height + ROW_GAP };
    for (let above; (above = clusters.at(-1)); clusters.pop()) {
      const height = above.height + cluster.height;
      if (cluster.middle - above.middle >= height / 2) break;
      const middle = (above.middle * above.height + cluster.middle * cluster.height) / height;
      cluster = { slots: above.slots.concat(cluster.slots), middle, height };
    }
    clusters.push(cluster);
  }
  for (const { slots, middle, height } of clusters) {
    let top = middle - height / 2;
    for (const slot of slots) {
      slot.y = top + (slot.height + ROW_GAP) / 2;
      top += slot.height + ROW_GAP;
    }
  }
}
