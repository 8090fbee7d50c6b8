"use strict";

// `drawing.py` makes the data. Text from a model enters the page only as text nodes and tooltips.
const section = document.getElementById("network");
const { boxes, labels, measures, flag } = JSON.parse(section.querySelector("script").textContent);
const [viewport, extent, canvas, aside, legend] = [".viewport", ".extent", ".canvas", "aside", ".legend"].map(
  (selector) => section.querySelector(selector),
);

const SVG = "http://www.w3.org/2000/svg";
const SIZES = { layer: [252, 44], block: [252, 52], input: [200, 40], output: [200, 40] };
// Around the parts of an unfolded block, and the height of its heading.
const MARGIN = 12;
const HEADING = 28;
// Between two rows of boxes.
const GAP = 24;
// A network of up to so many layers starts unfolded, and a larger one with up to so many boxes, if it is not too wide.
const FEW_LAYERS = 48;
const FIRST_BOXES = 18;
const LEAST_FIRST_ZOOM = 0.75;
const STRIP_CELLS = 60;
const MOST_LISTED = 12;

const root = boxes.at(-1);
let measure = 0;
let zoom = 1;
let chosen = null;

boxes.forEach((box, id) => Object.assign(box, { id, readers: [] }));
for (const box of boxes) {
  box.reads = box.reads?.map((id) => boxes[id]) ?? [];
  box.parts = box.parts?.map((id) => boxes[id]);
  for (const maker of box.reads) maker.readers.push(box);
  for (const part of box.parts ?? []) part.parent = box;
  box.leaves = box.parts?.flatMap((part) => part.leaves) ?? [box];
}
root.isOpen = true;
const drawnLayers = boxes.filter((box) => box.kind === "layer");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(className, action, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: action });
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The blocks around a box, from the root inwards, and then the box. */
function pathTo(box) {
  return (box.path ??= box.parent ? [...pathTo(box.parent), box] : [box]);
}

/** The box itself, or the folded block that hides it. */
function shownFor(box) {
  return pathTo(box).find((each) => !each.isOpen);
}

// Layout. Each unfolded block is laid out alone, so that the work grows no faster than the network.

/** Cuts each edge into one segment for each block that it runs in. A missing end is that block's border. */
function segmentsByBlock() {
  const segments = new Map();
  function add(block, from, to, source, target) {
    if (!segments.has(block)) segments.set(block, new Map());
    const [known, key] = [segments.get(block), `${from?.id} ${to?.id} ${source.id}`];
    if (!known.has(key)) known.set(key, { from, to, source, targets: new Set() });
    known.get(key).targets.add(target);
  }
  for (const leaf of root.leaves) {
    const target = shownFor(leaf);
    for (const source of leaf.reads.map(shownFor).filter((source) => source !== target)) {
      const [up, down] = [pathTo(source), pathTo(target)];
      const fork = up.findIndex((box, depth) => box !== down[depth]);
      add(up[fork - 1], up[fork], down[fork], source, target);
      for (let depth = fork; depth < up.length - 1; depth++) add(up[depth], up[depth + 1], null, source, target);
      for (let depth = fork; depth < down.length - 1; depth++) add(down[depth], null, down[depth + 1], source, target);
    }
  }
  return segments;
}

const layouts = new Map();

/** Places boxes of these sizes. In an edge, "top" and "bottom" stand for the border. Copies of a block share one. */
function arranged(sizes, edges) {
  const key = JSON.stringify([sizes, edges]);
  if (layouts.has(key)) return layouts.get(key);
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ ranksep: GAP, nodesep: 18, edgesep: 12 });
  sizes.forEach(([width, height], index) => graph.setNode(index, { width, height }));
  for (const border of ["top", "bottom"]) {
    if (edges.some((ends) => ends.includes(border))) graph.setNode(border, { width: 1, height: 1 });
  }
  edges.forEach(([from, to], index) => graph.setEdge(from, to, {}, `edge ${index}`));
  // Nothing may lie beyond a border.
  sizes.forEach((_, index) => {
    if (graph.hasNode("top") && !graph.inEdges(index).length) graph.setEdge("top", index, {}, "unseen");
    if (graph.hasNode("bottom") && !graph.outEdges(index).length) graph.setEdge(index, "bottom", {}, "unseen");
  });
  dagre.layout(graph);

  const places = sizes.map((_, index) => graph.node(index));
  const bends = edges.map(([from, to], index) => graph.edge(from, to, `edge ${index}`).points.slice(1, -1));
  const [left, right] = span([...places, ...bends.flat()], "x", "width");
  const [top, bottom] = span([...places, ...bends.flat()], "y", "height");
  const moved = (point) => ({ ...point, x: point.x - left, y: point.y - top });
  const [width, height] = [right - left, bottom - top];
  layouts.set(key, { width, height, places: places.map(moved), bends: bends.map((points) => points.map(moved)) });
  return layouts.get(key);
}

function span(things, centre, size) {
  const edge = (side) => things.map((thing) => thing[centre] + (side * (thing[size] ?? 0)) / 2);
  return [edge(-1).reduce((a, b) => Math.min(a, b)), edge(1).reduce((a, b) => Math.max(a, b))];
}

/** Gives a box its size, and an unfolded one its parts' places and its edges' routes, from its own corner. */
function layOut(box, segments) {
  if (!box.isOpen) {
    [box.width, box.height] = SIZES[box.kind];
    return;
  }
  for (const part of box.parts) layOut(part, segments);
  const own = Array.from(segments.get(box)?.values() ?? []);
  const end = (part, border) => (part ? box.parts.indexOf(part) : border);
  const { width, height, places, bends } = arranged(
    box.parts.map((part) => [part.width, part.height]),
    own.map(({ from, to }) => [end(from, "top"), end(to, "bottom")]),
  );
  const top = box === root ? MARGIN : HEADING + 4;
  [box.width, box.height] = [width + 2 * MARGIN, height + top + MARGIN / 2];
  box.parts.forEach((part, index) => {
    [part.x, part.y] = [places[index].x + MARGIN - part.width / 2, places[index].y + top - part.height / 2];
  });
  // Where each source's edge crosses the upper and the lower border.
  [box.entries, box.exits] = [new Map(), new Map()];
  box.routes = own.map((segment, index) => {
    const middle = bends[index].map(({ x, y }) => ({ x: x + MARGIN, y: y + top }));
    return { ...segment, points: routed(box, segment, middle) };
  });
}

function routed(block, { from, to, source }, middle) {
  const inside = (part, x) => Math.min(Math.max(x, part.x + 24), part.x + part.width - 24);
  const exit = from?.isOpen ? from.x + from.exits.get(source) : undefined;
  const entry = to?.isOpen ? to.x + to.entries.get(source) : undefined;
  // `middle` has a point in each gap between two rows, and one in each row that the edge passes.
  const lanes = middle.filter((_, index) => index % 2).map((point) => point.x);
  const aim = entry ?? exit ?? middle[0].x;
  let start = from && (exit ?? inside(from, lanes[0] ?? aim));
  let finish = to && (entry ?? inside(to, lanes.at(-1) ?? start ?? aim));
  if (!from && !block.entries.has(source)) block.entries.set(source, lanes[0] ?? finish);
  if (!to && !block.exits.has(source)) block.exits.set(source, lanes.at(-1) ?? start);
  start ??= block.entries.get(source);
  finish ??= block.exits.get(source);

  // It runs straight down through the rows, and moves sideways only in the gaps.
  const [top, bottom] = [from ? from.y + from.height : HEADING, to ? to.y : block.height];
  if (bottom < top) return roundTheSide(block, { x: start, y: top }, { x: finish, y: bottom });
  const xs = [start, ...lanes, finish];
  const turns = middle
    .filter((_, index) => index % 2 === 0)
    .flatMap(({ y }, gap) => [
      { x: xs[gap], y: y - GAP / 2 },
      { x: xs[gap + 1], y: y + GAP / 2 },
    ]);
  const within = ({ x, y }) => ({ x, y: Math.min(Math.max(y, top), bottom) });
  return [{ x: start, y: top }, ...turns.map(within), { x: finish, y: bottom }];
}

/** The route of an edge that closes a cycle, and so leads upwards. */
function roundTheSide(block, start, finish) {
  const passed = block.parts.filter((part) => part.y < start.y && part.y + part.height > finish.y);
  const x = Math.max(...passed.map((part) => part.x + part.width)) + MARGIN / 2;
  const [low, high] = [start.y + 4, finish.y - 9];
  return [start, { ...start, y: low }, { x, y: low }, { x, y: high }, { ...finish, y: high }, finish];
}

// Drawing.

function curve(points) {
  const steps = points.slice(1).map(({ x, y }, index) => {
    const half = (points[index].y + y) / 2;
    return `C${points[index].x} ${half} ${x} ${half} ${x} ${y}`;
  });
  return `M${points[0].x} ${points[0].y}${steps.join("")}`;
}

function edgesOf(block) {
  const svg = document.createElementNS(SVG, "svg");
  for (const route of block.routes) {
    const { x, y } = route.points.at(-1);
    const arrow = route.to && !route.to.isOpen ? `m-3.5 -5L${x} ${y}l3.5 -5` : "";
    route.path = svg.appendChild(document.createElementNS(SVG, "path"));
    route.path.setAttribute("d", curve(route.points) + arrow);
  }
  return svg;
}

/** A box's value in words and its place on the scale, or null if that is unknown. */
function readingOf(box) {
  const covering = boxes[box.partOf]?.readings[measure];
  return covering ? ["", covering[1]] : box.readings?.[measure];
}

function heatOf(box) {
  return readingOf(box)?.[1] ?? 0;
}

function colourOf(leaf) {
  return leaf.flagged ? "var(--bad)" : `color-mix(in srgb, var(--own) ${heatOf(leaf) * 100}%, transparent)`;
}

/** A folded block's layers from left to right. Where several share a cell, the most striking one shows. */
function strip(block) {
  const heat = (leaf) => (leaf.flagged ? 2 : heatOf(leaf));
  const count = Math.min(STRIP_CELLS, block.leaves.length);
  const stops = Array.from({ length: count }, (_, cell) => {
    const [low, high] = [cell, cell + 1].map((end) => Math.floor((end * block.leaves.length) / count));
    const hottest = block.leaves.slice(low, high).reduce((a, b) => (heat(b) > heat(a) ? b : a));
    return `${colourOf(hottest)} 0 ${((cell + 1) * 100) / count}%`;
  });
  const made = element("i", "strip");
  made.style.backgroundImage = `linear-gradient(to right, ${stops})`;
  return made;
}

function summaryOf(box) {
  return box.parts && box.flagged ? `${box.note}, ${counted(box.flagged, flag)}` : box.note;
}

function tooltip(box) {
  return [box.name, box.title, box.span].filter(Boolean).join("\n");
}

function drawn(box) {
  const reading = readingOf(box);
  const [title, value] = [element("b", "", box.title), element("span", "value", reading?.[0] ?? "")];
  if (box === root) {
    box.element = element("div", "", edgesOf(box), ...box.parts.map(drawn));
  } else if (box.isOpen) {
    const heading = button("heading", () => toggle(box), title, element("span", "note", summaryOf(box)));
    heading.setAttribute("aria-expanded", true);
    heading.title = tooltip(box);
    box.element = element("div", "unfolded", edgesOf(box), heading, ...box.parts.map(drawn));
  } else {
    const name = box.name === undefined ? [] : [element("span", "label", element("bdi", "", box.name))];
    const lines = [element("span", "", title, ...name), element("span", "", element("span", "note", summaryOf(box)), value)];
    box.element = button(`box ${box.kind}`, () => (box.parts ? toggle(box) : choose(box)), ...lines);
    box.element.title = tooltip(box);
    box.element.style.setProperty("--heat", heatOf(box));
    box.element.classList.toggle("implicated", Boolean(boxes[box.partOf]?.flagged));
    box.element.classList.toggle("unknown", reading === null);
    if (box.parts) box.element.setAttribute("aria-expanded", false);
    if (box.parts && box.readings) box.element.append(strip(box));
  }
  box.element.classList.toggle("flagged", Boolean(box.flagged));
  const place = { left: box.x ?? 0, top: box.y ?? 0, width: box.width, height: box.height };
  for (const [side, pixels] of Object.entries(place)) box.element.style[side] = `${pixels}px`;
  return box.element;
}

function redraw() {
  layOut(root, segmentsByBlock());
  canvas.replaceChildren(drawn(root));
  scale(zoom);
  highlight();
}

function scale(factor) {
  zoom = Math.min(2, Math.max(0.02, factor));
  canvas.style.transform = `scale(${zoom})`;
  Object.assign(extent.style, { width: `${root.width * zoom}px`, height: `${root.height * zoom}px` });
}

function highlight() {
  const shown = chosen && shownFor(chosen);
  canvas.querySelector(".chosen")?.classList.remove("chosen");
  shown?.element.classList.add("chosen");
  for (const block of boxes.filter((box) => box.isOpen && !shownFor(box))) {
    for (const { path, source, targets } of block.routes) {
      path.classList.toggle("lit", source === shown || targets.has(shown));
    }
  }
}

function drawLegend() {
  const { name, ends, unknown } = measures[measure];
  const keys = [element("span", "", `${name}: ${ends[0]}`, element("i", "ramp"), ends[1])];
  if (drawnLayers.some((box) => box.flagged)) keys.push(element("span", "", element("i", "flagged"), flag));
  if (drawnLayers.some((box) => !readingOf(box))) keys.push(element("span", "", element("i", "unknown"), unknown));
  legend.replaceChildren(...keys);
  for (const choice of section.querySelectorAll("[data-measure]")) {
    choice.setAttribute("aria-pressed", Number(choice.dataset.measure) === measure);
  }
}

// The panel beside the drawing.

function whatIs(box) {
  return box.parts ? box.note : box.kind === "layer" ? box.title : box.kind;
}

function listOf(heading, members, remark = whatIs, action = reveal) {
  if (!members.length) return [];
  const entry = (box) => [element("span", "label", element("bdi", "", box.name ?? box.title)), element("span", "quiet", remark(box))];
  const items = members.slice(0, MOST_LISTED).map((box) => element("li", "", button("", () => action(box), ...entry(box))));
  items.forEach((item, index) => (item.title = tooltip(members[index])));
  if (members.length > MOST_LISTED) items.push(element("li", "quiet", `and ${members.length - MOST_LISTED} more`));
  return [element("h4", "", heading), element("ul", "", ...items)];
}

function describeNetwork() {
  const leaders = measures[measure].leaders.map((id) => boxes[id]);
  const flagged = drawnLayers.filter((box) => box.flagged);
  aside.replaceChildren(
    element("h3", "", counted(drawnLayers.length, "layer")),
    element("p", "quiet", `Click a layer to open it${root.parts.some((x) => x.parts) ? ", or a block to unfold it" : ""}.`),
    ...listOf(counted(flagged.length, flag), flagged),
    ...listOf(`${measures[measure].name}: what stands out`, leaders, (box) => box.readings[measure][0]),
  );
}

function describe(box) {
  const facts = labels.flatMap((label, index) =>
    box.facts?.[index] ? [element("dt", "", label), element("dd", "", box.facts[index])] : [],
  );
  const card = document.getElementById(`culprit-${box.id + 1}`);
  const copies = (selector) => Array.from(card?.querySelectorAll(selector) ?? [], (each) => each.cloneNode(true));
  const what = box.kind === "layer" ? `${box.title}, layer ${box.id + 1}` : `${box.kind} ${box.note}`;
  aside.replaceChildren(
    Object.assign(button("close", () => choose(null), "×"), { ariaLabel: "Close the layer" }),
    element("h3", "name", box.name ?? box.title),
    element("p", "quiet", what),
    ...copies(".cause"),
    element("dl", "", ...facts),
    ...copies(".heat-map"),
    ...copies(".histogram"),
    ...listOf("Reads", box.reads),
    ...listOf("Read by", box.readers),
    ...listOf("Inside these blocks; a click folds one", pathTo(box).slice(1, -1), whatIs, foldAndShow),
  );
  aside.scrollTop = 0;
}

// What the user does.

function choose(box) {
  chosen = box;
  if (box) describe(box);
  else describeNetwork();
  highlight();
}

/** The block stays where it is on the screen, and keeps the keyboard. */
function toggle(block) {
  const corner = () => {
    const { left, width, top } = block.element.getBoundingClientRect();
    return { x: left + width / 2, y: top };
  };
  const before = corner();
  block.isOpen = !block.isOpen;
  redraw();
  const after = corner();
  viewport.scrollBy(after.x - before.x, after.y - before.y);
  (block.element.querySelector(".heading") ?? block.element).focus({ preventScroll: true });
}

function centre(box) {
  const [place, frame] = [shownFor(box).element.getBoundingClientRect(), viewport.getBoundingClientRect()];
  viewport.scrollBy(
    place.left + place.width / 2 - frame.left - viewport.clientWidth / 2,
    place.top + place.height / 2 - frame.top - viewport.clientHeight / 2,
  );
}

function reveal(box) {
  for (const block of pathTo(box).slice(0, -1)) block.isOpen = true;
  zoom = Math.max(zoom, LEAST_FIRST_ZOOM);
  redraw();
  choose(box);
  centre(box);
}

function foldAndShow(block) {
  block.isOpen = false;
  redraw();
  centre(block);
}

function setAll(isOpen) {
  for (const box of boxes) box.isOpen = box === root || (isOpen && Boolean(box.parts));
  redraw();
  centre(chosen ?? root.leaves[0]);
}

/** Keeps the point of the drawing that is at `x` and `y` of the window in its place. */
function zoomAround(factor, x, y) {
  const frame = viewport.getBoundingClientRect();
  [x, y] = [x ?? frame.left + frame.width / 2, y ?? frame.top + frame.height / 2];
  const before = extent.getBoundingClientRect();
  scale(factor);
  const after = extent.getBoundingClientRect();
  const growth = after.width / before.width;
  viewport.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
}

function enableFinding(input, count) {
  let [matches, next] = [[], 0];
  function show() {
    count.textContent = matches.length ? `${(next % matches.length) + 1} of ${matches.length}` : input.value && "none";
    if (matches.length) reveal(matches[next++ % matches.length]);
  }
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    matches = wanted ? drawnLayers.filter((box) => `${box.name}\n${box.title}`.toLowerCase().includes(wanted)) : [];
    // A whole name comes before those that only contain it.
    matches.sort((a, b) => (b.name === input.value) - (a.name === input.value));
    next = 0;
    count.textContent = matches.length ? `${matches.length}; Enter shows each` : input.value && "none";
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && show());
}

function enablePanning() {
  let dragged = 0;
  viewport.addEventListener("pointerdown", () => (dragged = 0));
  canvas.addEventListener("keydown", () => (dragged = 0));
  viewport.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged += Math.hypot(event.movementX, event.movementY);
    viewport.scrollBy(-event.movementX, -event.movementY);
  });
  // A drag that began on a box is no click on it.
  viewport.addEventListener("click", (event) => dragged > 6 && event.stopPropagation(), { capture: true });
  const pinch = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomAround(zoom * Math.exp(-event.deltaY / 400), event.clientX, event.clientY);
  };
  viewport.addEventListener("wheel", pinch, { passive: false });
}

function followLink(address) {
  const box = drawnLayers[address?.match(/^#layer-(\d+)$/)?.[1] - 1];
  if (!box) return;
  reveal(box);
  section.scrollIntoView();
}

/** The largest first, and those of like size together: one unfolded block among its folded copies would mislead. */
function unfoldWhatFits() {
  for (let shown = root.parts; shown.some((box) => box.span); ) {
    const largest = Math.max(...shown.map((box) => box.leaves.length * Boolean(box.span)));
    const blocks = shown.filter((box) => box.span && box.leaves.length > largest / 2);
    shown = shown.flatMap((box) => (blocks.includes(box) ? box.parts : [box]));
    if (shown.length > FIRST_BOXES && drawnLayers.length > FEW_LAYERS) return;
    for (const block of blocks) block.isOpen = true;
    layOut(root, segmentsByBlock());
    if (root.width * LEAST_FIRST_ZOOM > viewport.clientWidth) {
      for (const block of blocks) block.isOpen = false;
      return;
    }
  }
}

const actions = {
  fold: () => setAll(false),
  unfold: () => setAll(true),
  smaller: () => zoomAround(zoom / 1.25),
  larger: () => zoomAround(zoom * 1.25),
  fit: () => scale(Math.min(1, viewport.clientWidth / root.width, viewport.clientHeight / root.height)),
};
for (const [id, action] of Object.entries(actions)) document.getElementById(id).onclick = action;
for (const choice of section.querySelectorAll("[data-measure]")) {
  choice.onclick = () => {
    measure = Number(choice.dataset.measure);
    drawLegend();
    redraw();
    choose(chosen);
  };
}
document.getElementById("fold").parentElement.hidden = !root.parts.some((box) => box.parts);
// A link that is followed twice changes no address.
document.addEventListener("click", (event) => followLink(event.target.closest("a")?.getAttribute("href")));
addEventListener("hashchange", () => followLink(location.hash));
enableFinding(document.getElementById("find"), document.getElementById("found"));
enablePanning();

section.hidden = false;
drawLegend();
unfoldWhatFits();
redraw();
scale(Math.max(LEAST_FIRST_ZOOM, Math.min(1, viewport.clientWidth / root.width)));
const firstFlagged = drawnLayers.find((box) => box.flagged);
if (firstFlagged) {
  reveal(firstFlagged);
} else {
  choose(null);
  centre(root.leaves[0]);
}
followLink(location.hash);
